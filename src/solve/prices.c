/* Column generation: message passing prices labelings for the master program, which moves the prices. */
#include <math.h>
#include <string.h>

#include "shardplan/solve/worker.h"

#define SMOOTHING 0.6 /* the weight of the best prices so far in the next ones */
#define PENALTY_GROWTH 3
#define CLOSE_ENOUGH 1e-4

struct pricing {
    struct worker *worker;
    struct price_search search;
    double *best, *trial, *duals;
    int *labels, *fused;
    double penalty, smoothing, last_mix_cost;
    int64_t bound;
};

/* With prices in hand the penalty keeps the next ones near them. Without, it starts at cost over capacity. */
static double first_penalty(const struct pricing *pricing)
{
    const struct model *model = pricing->worker->model;
    double total = 0;
    for (int row = 0; row < model->row_count; row++)
        total += pricing->best[row];
    return total > 0 ? 2 * total : (double)MAX(1, pricing->bound) / (double)model->memory_scale;
}

/* Bounds at the trial prices. False if nothing is left to look for. */
static bool raise_bound(struct pricing *pricing)
{
    struct worker *worker = pricing->worker;
    struct relaxation *relaxation = &worker->relaxation;
    int64_t cutoff = worker_cutoff(worker), target = worker_target(worker);
    double open = labeling_fits(&worker->best) ? (double)(cutoff - pricing->bound) : 0;
    double tolerance =
        MAX(1e-3 * MIN(open, 0.05 * (double)pricing->bound), 0.01 * worker->gap * (double)pricing->bound);
    relaxation_set_prices(relaxation, pricing->trial, &worker->meter);
    struct sweep_limits limits = {pricing->search.sweeps, (double)target, tolerance};
    double bound = relaxation_sweep(relaxation, &worker->domains, limits, &worker->meter);
    pricing->bound = MAX(pricing->bound, relaxation_proven(relaxation, bound));
    if (pricing->bound >= target)
        return false;
    relaxation_prune(relaxation, &worker->domains, cutoff);
    if (domains_propagate(&worker->domains))
        return true;
    pricing->bound = cutoff;
    return false;
}

static void add_column(struct pricing *pricing, const int *labels)
{
    struct worker *worker = pricing->worker;
    master_add(&worker->master, labels, &worker->meter);
    if (pricing->search.thorough)
        adopt_changes(worker, labels);
    else
        worker_offer(worker, labels);
}

/* Rounds the messages, and polishes the cheapest column towards the result. */
static void add_columns(struct pricing *pricing, int round)
{
    struct worker *worker = pricing->worker;
    struct relaxation *relaxation = &worker->relaxation;
    double value;
    relaxation_round(relaxation, &worker->domains, pricing->labels);
    const struct column *cheapest = master_cheapest(&worker->master, pricing->trial, &value);
    double rounded = (double)model_cost(worker->model, pricing->labels);
    model_excess(worker->model, pricing->labels, worker->excess);
    for (int row = 0; row < worker->model->row_count; row++)
        rounded += pricing->trial[row] * (double)worker->excess[row];
    struct polish polish = {relaxation->beliefs, MIN(value, rounded) - relaxation->belief_floor,
                            round % 2 ? 6 : 3, NULL, NULL};
    if (cheapest)
        memcpy(pricing->fused, cheapest->labels, (size_t)worker->model->group_count * sizeof *pricing->fused);
    if (rounded - relaxation->belief_floor > 0.05 * worker->gap * (double)pricing->bound)
        polish_labels(worker, &polish, pricing->labels);
    add_column(pricing, pricing->labels);
    if (!cheapest || rounded - relaxation->belief_floor <= 0.05 * worker->gap * (double)pricing->bound)
        return;
    polish.other = pricing->labels;
    polish_labels(worker, &polish, pricing->fused);
    add_column(pricing, pricing->fused);
}

/* Chooses the next prices. False if the master has come close enough to the best priced value. */
static bool move_prices(struct pricing *pricing)
{
    struct worker *worker = pricing->worker;
    int rows = worker->model->row_count;
    double at_best, at_trial;
    master_cheapest(&worker->master, pricing->best, &at_best);
    if (!master_cheapest(&worker->master, pricing->trial, &at_trial))
        return false;
    if (at_trial > at_best)
        memcpy(pricing->best, pricing->trial, (size_t)rows * sizeof *pricing->best);
    at_best = MAX(at_best, at_trial);
    if (pricing->penalty == 0)
        pricing->penalty = first_penalty(pricing);
    struct mix mix = master_solve(&worker->master, pricing->penalty, pricing->duals, &worker->meter);
    if (!mix.found)
        return false;
    double open = (double)(worker_cutoff(worker) - pricing->bound), size = fabs(at_best);
    double close = MAX(MIN(CLOSE_ENOUGH * size, 0.3 * open), MIN(0.05 * open, 0.005 * size));
    if (mix.overflow > 0)
        pricing->penalty *= PENALTY_GROWTH;
    else if (mix.cost - at_best <= close)
        return false;
    pricing->smoothing = mix.cost == pricing->last_mix_cost ? pricing->smoothing / 2 : SMOOTHING;
    pricing->last_mix_cost = mix.cost;
    for (int row = 0; row < rows; row++)
        pricing->trial[row] =
            pricing->smoothing * pricing->best[row] + (1 - pricing->smoothing) * pricing->duals[row];
    return true;
}

int64_t find_prices(struct worker *worker, double *prices, struct price_search search)
{
    struct arena *scratch = arena_new();
    const struct model *model = worker->model;
    struct pricing pricing = {
        .worker = worker,
        .search = search,
        .best = prices,
        .trial = COPY(scratch, double, prices, model->row_count),
        .duals = NEW(scratch, double, model->row_count),
        .labels = NEW(scratch, int, model->group_count),
        .fused = NEW(scratch, int, model->group_count),
        .bound = search.bound,
    };
    for (int round = 0; raise_bound(&pricing); round++) {
        add_columns(&pricing, round);
        if (pricing.bound >= worker_target(worker) || !move_prices(&pricing) || round + 1 >= search.rounds ||
            meter_spent(&worker->meter))
            break;
    }
    arena_free(scratch);
    return MIN(pricing.bound, worker_cutoff(worker));
}
