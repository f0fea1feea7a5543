#include "shardplan/cost/evaluate.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/cost/memory.h"
#include "shardplan/cost/overlap.h"
#include "shardplan/cost/price.h"
#include "shardplan/plan/body.h"
#include "shardplan/plan/validate.h"

static struct steps shared_among_micro_batches(struct arena *arena, const struct setup *setup,
                                               const struct instr *instr, struct steps steps)
{
    double share =
        steps.count && instr->result_count ? communication_share(setup, value_origin(instr->results)) : 1;
    if (share == 1)
        return steps;
    struct step *shared = COPY(arena, struct step, steps.at, steps.count);
    for (int i = 0; i < steps.count; i++)
        shared[i].seconds *= share;
    return (struct steps){shared, steps.count};
}

static int64_t copied_bytes(const struct setup *setup, const struct instr *instr,
                            const struct strategy *strategy)
{
    if (!setup->target->copied_bytes || !strategy->steps.count || instr->result_count != 1)
        return 0;
    spec from = instr->op == OP_RESHARD ? strategy->operands[0]
                                        : spec_without(strategy->results[0], strategy->scattered);
    return setup->target->copied_bytes(setup->mesh, instr->results[0].shape, from, strategy->steps.at);
}

static struct instr_cost price_instr(struct arena *arena, const struct setup *setup,
                                     const struct instr *instr, const struct strategy *strategy)
{
    struct instr_cost cost = {0};
    if (instr->op == OP_MANUAL)
        return body_cost(arena, setup, instr->origin);
    if (!strategy || (setup->is_per_device && written_collective(arena, setup->mesh, instr, &cost.steps)))
        return cost;
    cost.steps = shared_among_micro_batches(arena, setup, instr, strategy->steps);
    if (instr->op != OP_RESHARD) {
        cost.compute_seconds = compute_seconds(setup, instr->origin, strategy);
        cost.flops = strategy->flops;
        cost.scratch_bytes = scratch_bytes(strategy);
    }
    cost.scratch_bytes += copied_bytes(setup, instr, strategy);
    return cost;
}

double instr_seconds(const struct instr_cost *cost)
{
    double seconds = cost->compute_seconds - cost->saved_seconds;
    EACH (step, cost->steps)
        seconds += step->seconds;
    return seconds;
}

/* The time of a region over all its trips. It leaves `counted` set in the costliest branches alone. */
static double find_costliest_branches(const struct plan *plan, const struct region *region,
                                      struct instr_cost *costs)
{
    double trips = (double)plan->setup->trips[plan->region_origin[region->id]->id], seconds = 0;
    EACH (at, region->instrs) {
        const struct instr *instr = *at;
        costs[instr->id].counted = true;
        seconds += trips * instr_seconds(&costs[instr->id]);
        double within = 0;
        const struct region *costliest = NULL;
        for (int i = 0; i < instr->region_count; i++) {
            double part = find_costliest_branches(plan, instr->regions[i], costs);
            if (instr->op == OP_CONDITIONAL && (!costliest || part > within))
                costliest = instr->regions[i];
            within = instr->op == OP_WHILE ? within + part : MAX(within, part);
        }
        for (int id = instr->id + 1; costliest && id <= last_id_within(instr); id++)
            costs[id].counted &= id >= costliest->instrs.at[0]->id && id <= region_return(costliest)->id;
        seconds += within;
    }
    return seconds;
}

static void add_step(struct cost *total, const struct step *step, int64_t trips)
{
    struct collective_total *kind = &total->collectives[step->collective];
    kind->count += trips;
    kind->payload_bytes += (double)trips * (double)step->payload;
    kind->seconds += (double)trips * step->seconds;
    total->communication_seconds += (double)trips * step->seconds;
}

static struct cost add_up(const struct plan *plan, const struct schedule *schedule,
                          const struct instr_cost *costs)
{
    struct cost total = {0};
    for (int time = 0; time < schedule->duration; time++) {
        struct schedule_entry entry = schedule->entries[time];
        const struct instr_cost *cost = &costs[entry.instr->id];
        int region = plan->region_origin[entry.instr->region->id]->id;
        int64_t trips = cost->counted ? plan->setup->trips[region] : 0;
        total.objective_seconds +=
            plan->setup->weight[region] * (entry.step ? entry.step->seconds : cost->compute_seconds);
        if (time == schedule->starts[entry.instr->id]) {
            total.objective_seconds -= plan->setup->weight[region] * cost->saved_seconds;
            total.saved_seconds += (double)trips * cost->saved_seconds;
            total.most_saved_seconds += (double)trips * cost->most_saved_seconds;
        }
        if (entry.step) {
            add_step(&total, entry.step, trips);
        } else {
            total.compute_seconds += (double)trips * cost->compute_seconds;
            total.flops += (double)trips * cost->flops;
        }
    }
    return total;
}

bool plan_evaluate(struct arena *arena, const struct plan *plan, struct evaluation *evaluation,
                   struct diag *diag)
{
    const struct graph *graph = plan->graph;
    const struct strategy **strategies = plan_validate(arena, plan, diag);
    if (!strategies)
        return false;
    struct instr_cost *costs = NEW(arena, struct instr_cost, graph->instrs.count);
    struct steps *steps = NEW(arena, struct steps, graph->instrs.count);
    for (int id = 0; id < graph->instrs.count; id++) {
        costs[id] = price_instr(arena, plan->setup, graph->instrs.at[id], strategies[id]);
        steps[id] = costs[id].steps;
    }
    *evaluation = (struct evaluation){.instrs = costs, .schedule = schedule_new(arena, graph, steps)};
    measure_memory(arena, plan, evaluation);
    overlap_collectives(arena, plan, evaluation, costs);
    find_costliest_branches(plan, graph->entry, costs);
    evaluation->cost = add_up(plan, &evaluation->schedule, costs);
    return true;
}
