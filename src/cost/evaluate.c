#include "shardplan/cost/evaluate.h"

#include <stdlib.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/cost/manual.h"
#include "shardplan/cost/price.h"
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

static bool price_instr(struct arena *arena, const struct plan *plan, struct instr *instr,
                        struct instr_cost *cost, struct diag *diag)
{
    const struct setup *setup = plan->setup;
    if (instr->op == OP_RESHARD) {
        struct step *step = NEW(arena, struct step, 1);
        if (!validate_step(arena, plan, instr, step, diag))
            return false;
        cost->steps = shared_among_micro_batches(arena, setup, instr, (struct steps){step, 1});
        return true;
    }
    if (!validate_specs(arena, plan, instr, diag))
        return false;
    if (instr->op == OP_MANUAL)
        *cost = manual_cost(arena, setup->mesh, instr);
    if (is_flow(instr) || instr->op == OP_PARAMETER || instr->op == OP_MANUAL)
        return true;
    const struct strategy *strategy = validate_strategy(arena, plan, instr, diag);
    if (strategy)
        *cost = (struct instr_cost){.compute_seconds = compute_seconds(setup, instr->origin, strategy),
                                    .flops = strategy->flops,
                                    .steps = shared_among_micro_batches(arena, setup, instr, strategy->steps),
                                    .scratch_bytes = scratch_bytes(strategy)};
    return strategy != NULL;
}

double instr_seconds(const struct instr_cost *cost)
{
    double seconds = cost->compute_seconds;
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

static void add_steps(struct cost *total, struct steps steps, int64_t trips)
{
    EACH (step, steps) {
        struct collective_total *kind = &total->collectives[step->collective];
        kind->count += trips;
        kind->payload_bytes += (double)trips * (double)step->payload;
        kind->seconds += (double)trips * step->seconds;
        total->communication_seconds += (double)trips * step->seconds;
    }
}

static struct cost add_up(const struct plan *plan, const struct instr_cost *costs)
{
    struct cost total = {0};
    EACH (instr, plan->graph->instrs) {
        const struct instr_cost *cost = &costs[(*instr)->id];
        int region = plan->region_origin[(*instr)->region->id]->id;
        int64_t trips = cost->counted ? plan->setup->trips[region] : 0;
        total.objective_seconds += plan->setup->weight[region] * instr_seconds(cost);
        total.compute_seconds += (double)trips * cost->compute_seconds;
        total.flops += (double)trips * cost->flops;
        add_steps(&total, cost->steps, trips);
    }
    return total;
}

static struct liveness find_buffers(struct arena *arena, const struct plan *plan,
                                    const struct instr_cost *costs)
{
    const struct graph *graph = plan->graph;
    bool *communicates = NEW(arena, bool, graph->instrs.count);
    for (int id = 0; id < graph->instrs.count; id++)
        communicates[id] = costs[id].steps.count > 0 && costs[id].steps.at[0].collective != COLLECTIVE_SLICE;
    return liveness_analyse(
        arena, graph,
        fusion_analyse(arena, graph, plan->setup->cloning, communicates, plan->setup->target->fuses).storage);
}

static void measure_memory(struct arena *arena, const struct plan *plan, struct evaluation *evaluation)
{
    const struct liveness *liveness = &evaluation->liveness;
    int64_t *memory = NEW(arena, int64_t, liveness->duration + 1), live = 0;
    EACH (value, plan->graph->values) {
        if (liveness->owner[(*value)->id] == *value) {
            memory[liveness->lifetime[(*value)->id].start] += value_bytes(plan, *value);
            memory[liveness->lifetime[(*value)->id].end] -= value_bytes(plan, *value);
        }
    }
    for (int time = 0; time < liveness->duration; time++) {
        live += memory[time];
        memory[time] = live + evaluation->instrs[time].scratch_bytes;
        if (memory[time] > memory[evaluation->peak_time])
            evaluation->peak_time = time;
    }
    int64_t budget = plan->setup->options->budget;
    evaluation->memory = memory;
    evaluation->peak_bytes = memory[evaluation->peak_time];
    evaluation->fits = budget == NO_BUDGET || evaluation->peak_bytes <= budget;
}

bool plan_evaluate(struct arena *arena, const struct plan *plan, struct evaluation *evaluation,
                   struct diag *diag)
{
    struct instr_cost *costs = NEW(arena, struct instr_cost, plan->graph->instrs.count);
    EACH (instr, plan->graph->instrs)
        if (!price_instr(arena, plan, *instr, &costs[(*instr)->id], diag))
            return false;
    find_costliest_branches(plan, plan->graph->entry, costs);
    *evaluation = (struct evaluation){
        .cost = add_up(plan, costs), .instrs = costs, .liveness = find_buffers(arena, plan, costs)};
    measure_memory(arena, plan, evaluation);
    return true;
}

struct sized_value {
    int64_t bytes;
    const struct value *value;
};

static int larger_first(const void *left, const void *right)
{
    const struct sized_value *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : a->value->id - b->value->id;
}

int peak_buffers(struct arena *arena, const struct plan *plan, const struct evaluation *evaluation,
                 const struct value ***buffers)
{
    struct sized_value *live = NEW(arena, struct sized_value, plan->graph->values.count);
    int count = 0, time = evaluation->peak_time;
    EACH (value, plan->graph->values) {
        struct lifetime lifetime = evaluation->liveness.lifetime[(*value)->id];
        if (evaluation->liveness.owner[(*value)->id] == *value && lifetime.start <= time &&
            time < lifetime.end)
            live[count++] = (struct sized_value){value_bytes(plan, *value), *value};
    }
    qsort(live, (size_t)count, sizeof *live, larger_first);
    *buffers = NEW(arena, const struct value *, count);
    for (int i = 0; i < count; i++)
        (*buffers)[i] = live[i].value;
    return count;
}
