#include "shardplan/cost/memory.h"

#include <stdlib.h>

#include "shardplan/analysis/yields.h"
#include "shardplan/cost/accumulator.h"

static struct liveness find_buffers(struct arena *arena, const struct plan *plan,
                                    const struct instr_cost *costs)
{
    const struct graph *graph = plan->graph;
    bool *communicates = NEW(arena, bool, graph->instrs.count);
    for (int id = 0; id < graph->instrs.count; id++) {
        enum collective first = costs[id].steps.count ? costs[id].steps.at[0].collective : COLLECTIVE_SLICE;
        /* The readers of a slice or a pad take its halos from where they arrived, and the rest from its
         * operand. */
        bool takes_halos = first == COLLECTIVE_PERMUTE && instr_has(graph->instrs.at[id], TRAIT_MOVES);
        communicates[id] = first != COLLECTIVE_SLICE && !takes_halos;
    }
    enum fusing fuses = plan->setup->target->fuses;
    return liveness_analyse(arena, graph,
                            fusion_analyse(arena, graph, plan->setup->cloning, communicates, fuses).storage,
                            fuses, NULL);
}

/* An op holds its operands and results through all of its entries. */
static struct liveness on_schedule(struct arena *arena, const struct plan *plan,
                                   const struct schedule *schedule, struct liveness liveness)
{
    struct lifetime *lifetimes = NEW(arena, struct lifetime, plan->graph->values.count);
    for (int id = 0; id < plan->graph->values.count; id++)
        lifetimes[id] = schedule_times(schedule, liveness.lifetime[id]);
    return (struct liveness){schedule->duration, liveness.owner, .lifetime = lifetimes};
}

void measure_memory(struct arena *arena, const struct plan *plan, struct evaluation *evaluation)
{
    const struct schedule *schedule = &evaluation->schedule;
    const struct liveness *liveness = &evaluation->liveness;
    struct liveness by_id = find_buffers(arena, plan, evaluation->instrs);
    struct yields yields = yields_of(arena, plan->graph);
    int *copies = NEW(arena, int, plan->graph->values.count);
    evaluation->liveness = on_schedule(arena, plan, schedule, by_id);
    evaluation->copies = copies;
    int64_t *memory = NEW(arena, int64_t, schedule->duration + 1);
    int64_t live = accumulator_bytes(plan, evaluation->instrs);
    EACH (value, plan->graph->values) {
        if (liveness->owner[(*value)->id] == *value) {
            int id = (*value)->id;
            copies[id] = buffer_copies(yields, by_id.lifetime[id]);
            memory[liveness->lifetime[id].start] += copies[id] * value_bytes(plan, *value);
            memory[liveness->lifetime[id].end] -= copies[id] * value_bytes(plan, *value);
        }
    }
    for (int time = 0; time < schedule->duration; time++) {
        live += memory[time];
        memory[time] = live + evaluation->instrs[schedule->entries[time].instr->id].scratch_bytes;
        if (memory[time] > memory[evaluation->peak_time])
            evaluation->peak_time = time;
    }
    int64_t budget = plan->setup->options->budget;
    evaluation->memory = memory;
    evaluation->peak_bytes = memory[evaluation->peak_time];
    evaluation->fits = budget == NO_BUDGET || evaluation->peak_bytes <= budget;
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
