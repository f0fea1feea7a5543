/* Sums up the evaluation of a shard_map's body as the cost of one instruction. */
#include <assert.h>
#include <math.h>

#include "shardplan/cost/evaluate.h"

/* The body's parameters and results are buffers of the plan around it. */
static int64_t inner_peak(const struct plan *plan, const struct evaluation *evaluation)
{
    const struct graph *graph = plan->graph;
    int64_t outer = evaluation->memory[evaluation->schedule.starts[region_return(graph->entry)->id]];
    return MAX(0, evaluation->peak_bytes - outer);
}

struct instr_cost body_cost(struct arena *arena, const struct setup *setup, const struct instr *manual)
{
    const struct plan *plan = setup->bodies[manual->id];
    struct evaluation evaluation;
    bool valid = plan_evaluate(arena, plan, &evaluation, &(struct diag){.arena = arena});
    assert(valid);
    (void)valid;
    struct instr_cost cost = {.scratch_bytes = inner_peak(plan, &evaluation)};
    VEC(struct step) steps = {0};
    for (int time = 0; time < evaluation.schedule.duration; time++) {
        struct schedule_entry entry = evaluation.schedule.entries[time];
        int region = plan->region_origin[entry.instr->region->id]->id;
        double trips = evaluation.instrs[entry.instr->id].counted ? (double)plan->setup->trips[region] : 0;
        if (entry.step) {
            double payload = fmin(trips * (double)entry.step->payload, (double)MAX_ARRAY_BYTES);
            PUSH(arena, steps,
                 (struct step){.collective = entry.step->collective,
                               .axes = entry.step->axes,
                               .payload = (int64_t)payload,
                               .seconds = trips * entry.step->seconds});
        } else {
            cost.compute_seconds += trips * evaluation.instrs[entry.instr->id].compute_seconds;
            cost.flops += trips * evaluation.instrs[entry.instr->id].flops;
        }
    }
    cost.steps = (struct steps){steps.at, steps.count};
    return cost;
}
