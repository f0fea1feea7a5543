/* When nothing fits: bisects on how much larger every capacity would have to be. */
#include "shardplan/solve/minimise.h"

enum { SQUEEZE_ROUNDS = 16, MOST_STEPS = 64, SHARES = 6 };

struct bisection {
    struct arena *arena;
    const struct solver_model *model; /* without costs */
    struct solve_settings settings;
    struct meter *meter;
    struct labeling best;
    int64_t *excess;
};

/* Looks for labels that overflow by no more than `allowed`. */
static void try_overflow(struct bisection *bisection, int64_t allowed)
{
    struct arena *scratch = arena_new();
    struct store store = store_new(scratch);
    struct solver_model raised = *bisection->model;
    raised.capacity = NEW(scratch, int64_t, raised.row_count);
    for (int row = 0; row < raised.row_count; row++)
        raised.capacity[row] = bisection->model->capacity[row] + allowed;
    raised.memory_scale += allowed;
    struct reduction reduction = {.store = &store, .model = &raised};
    struct meter meter = *bisection->meter;
    meter.limit = meter.work + MAX(0, meter.limit - meter.work) / (bisection->best.labels ? SHARES : 1);
    struct labeling found = minimise(&reduction, &bisection->settings, &meter).best;
    bisection->meter->work = meter.work + 10 * sweep_work(&raised);
    if (found.cost < COST_FORBIDDEN) {
        found.overflow = model_excess(bisection->model, found.labels, bisection->excess);
        found.labels = COPY(bisection->arena, int, found.labels, raised.variable_count);
        if (!bisection->best.labels || found.overflow < bisection->best.overflow)
            bisection->best = found;
    }
    arena_free(scratch);
}

/* Finds the first labels, and returns an overflow that none can be under. */
static int64_t squeeze_first(struct bisection *bisection, double close_enough)
{
    struct worker *worker = worker_new(bisection->model, 0, 0);
    worker->meter = *bisection->meter;
    int64_t least =
        domains_propagate(&worker->domains) ? squeeze(worker, SQUEEZE_ROUNDS, close_enough) : COST_FORBIDDEN;
    *bisection->meter = worker->meter;
    if (worker->best.cost < COST_FORBIDDEN) {
        bisection->best = worker->best;
        bisection->best.labels =
            COPY(bisection->arena, int, worker->best.labels, bisection->model->variable_count);
    }
    arena_free(worker->arena);
    return least;
}

struct labeling minimise_overflow(struct store *store, const struct solver_model *model,
                                  const struct solve_settings *settings, struct meter *meter)
{
    struct reduction reduction = {.store = store, .model = model_without_costs(store, model)};
    reduction_index(&reduction);
    if (!presolve(&reduction, KEEP_LEAST_EXCESS, meter))
        return (struct labeling){.cost = COST_FORBIDDEN};
    struct bisection bisection = {
        .arena = store->arena,
        .model = reduction.model,
        .settings = {.method = METHOD_DECOMPOSE, .threads = settings->threads},
        .meter = meter,
        .best = {.cost = COST_FORBIDDEN},
        .excess = NEW(store->arena, int64_t, reduction.model->row_count + 1),
    };
    double close_enough = settings->gap * (double)model->memory_scale;
    int64_t least = squeeze_first(&bisection, close_enough);
    /* Loads are counted above their least, so a capacity below zero is overflow that nothing avoids. */
    for (int row = 0; row < reduction.model->row_count; row++)
        least = MAX(least, -reduction.model->capacity[row]);
    if (!bisection.best.labels && least < COST_FORBIDDEN)
        try_overflow(&bisection, COST_FORBIDDEN);
    for (int step = 0; step < MOST_STEPS && bisection.best.labels && !meter_spent(meter); step++) {
        int64_t open = bisection.best.overflow - least;
        if ((double)open <= close_enough)
            break;
        int64_t allowed = least + open / 2;
        try_overflow(&bisection, allowed);
        if (bisection.best.overflow > allowed)
            least = allowed + 1;
    }
    if (bisection.best.labels)
        bisection.best.labels = reduction_expand(store->arena, &reduction, bisection.best.labels);
    return bisection.best;
}
