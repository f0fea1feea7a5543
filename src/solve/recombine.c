/* Recombination: connected variables on which some labelings agree in the same pattern become one choice. */
#include <string.h>

#include "shardplan/solve/ilp.h"
#include "shardplan/solve/presolve.h"
#include "shardplan/solve/worker.h"

enum { MOST_ILP_COLUMNS = 8000, MOST_NODES = 300 };
/* GLPK may take this many times the work of a sweep, or the floor. */
#define SWEEPS_OF_WORK 30
#define LEAST_WORK 20000000

/* Numbers a variable's distinct labels among the parents, and returns those numbers packed in a word. */
static unsigned find_pattern(const int *const *parents, int count, int variable, int *labels,
                             int *label_count)
{
    unsigned pattern = 0;
    *label_count = 0;
    for (int p = 0; p < count; p++) {
        int at = 0;
        while (at < *label_count && labels[at] != parents[p][variable])
            at++;
        labels[at] = parents[p][variable];
        *label_count = MAX(*label_count, at + 1);
        pattern = pattern * MOST_PARENTS + (unsigned)at;
    }
    return pattern;
}

/* The first parent is label 0 of every choice. */
static struct mapping map_to_choices(struct arena *arena, const struct solver_model *model,
                                     const int *const *parents, int count)
{
    struct mapping mapping = mapping_new(arena, model);
    unsigned *patterns = NEW(arena, unsigned, model->variable_count);
    int *label_counts = NEW(arena, int, model->variable_count),
        *stack = NEW(arena, int, model->variable_count);
    for (int g = 0; g < model->variable_count; g++) {
        int *labels = NEW(arena, int, count);
        patterns[g] = find_pattern(parents, count, g, labels, &label_counts[g]);
        mapping.images[g] = (struct image){.variable = FIXED, .label_of = labels};
    }
    for (int first = 0; first < model->variable_count; first++) {
        if (label_counts[first] == 1 || mapping.images[first].variable != FIXED)
            continue;
        int choice = mapping.images[first].variable =
                mapping_add_variable(arena, &mapping, label_counts[first]),
            depth = 0;
        for (stack[depth++] = first; depth;) {
            const struct variable *variable = &model->variables[stack[--depth]];
            EACH (arc, variable->arcs) {
                if (patterns[arc->other] != patterns[first] || mapping.images[arc->other].variable != FIXED)
                    continue;
                mapping.images[arc->other].variable = choice;
                stack[depth++] = arc->other;
            }
        }
    }
    return mapping;
}

/* False if the program would be too large. */
static bool try_parents(struct worker *worker, const int *const *parents, int count, struct arena *scratch)
{
    const struct solver_model *model = worker->model;
    struct store store = store_new(scratch);
    struct reduction reduction = {.store = &store, .model = model};
    struct mapping mapping = map_to_choices(scratch, model, parents, count);
    reduction_apply(&reduction, &mapping);
    worker->meter.work +=
        20000 + 100 * (int64_t)(model->variable_count + model->couplings.count + model->loads.count) +
        2000 * (int64_t)(reduction.model->variable_count + reduction.model->couplings.count);
    if (labeling_fits(&worker->best))
        reduction.start = NEW(scratch, int, reduction.model->variable_count);
    if (!presolve(&reduction, KEEP_LEAST_COST, &worker->meter))
        return true;
    if (ilp_size(reduction.model) > MOST_ILP_COLUMNS)
        return false;
    const int *labels = NEW(scratch, int, 0);
    if (reduction.model->variable_count) {
        struct meter meter = worker->meter;
        meter.limit = MIN(meter.limit, meter.work + MAX(LEAST_WORK, SWEEPS_OF_WORK * sweep_work(model)));
        struct ilp_request request = {reduction.start, worker->gap / 10, MOST_NODES, .cautious = true};
        labels = ilp_solve(scratch, reduction.model, &request, &meter).labels;
        worker->meter.work = meter.work;
    }
    if (labels)
        worker_offer(worker, reduction_expand(scratch, &reduction, labels));
    return true;
}

void recombine(struct worker *worker, const int *const *others, int count)
{
    if (worker->best.cost >= COST_FORBIDDEN)
        return;
    const int *parents[MOST_PARENTS] = {worker->best.labels};
    count = MIN(count + 1, MOST_PARENTS);
    memcpy(parents + 1, others, (size_t)(count - 1) * sizeof *others);
    for (bool done = false; !done && count > 1 && !meter_spent(&worker->meter); count = count * 2 / 3) {
        struct arena *scratch = arena_new();
        done = try_parents(worker, parents, count, scratch);
        arena_free(scratch);
    }
}
