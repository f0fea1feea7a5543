/* Tries every labeling of a problem, depth first. */
#include "shardplan/test/brute_force.h"

struct trial {
    struct arena *arena;
    const struct problem *problem;
    int *labels;
    struct brute_force best;
};

double brute_force_size(const struct problem *problem)
{
    double size = 1;
    EACH (node, problem->nodes)
        size *= node->label_count;
    return size;
}

/* The peak among the first `count` nodes. A peak begins where some usage does. */
static int64_t peak_of_first(const struct trial *trial, int count)
{
    int64_t peak = 0;
    EACH (moment, trial->problem->usages) {
        int64_t held = 0;
        EACH (usage, trial->problem->usages)
            if (usage->node < count && usage->start <= moment->start && moment->start < usage->end)
                held += usage->bytes[trial->labels[usage->node]];
        peak = MAX(peak, held);
    }
    return peak;
}

/* What a node adds to the cost of those before it. */
static int64_t added_cost(const struct trial *trial, int node)
{
    int64_t cost = trial->problem->nodes.at[node].costs[trial->labels[node]];
    EACH (edge, trial->problem->edges) {
        if (MAX(edge->from, edge->to) != node || cost >= COST_FORBIDDEN)
            continue;
        int a = trial->labels[edge->from], b = trial->labels[edge->to];
        int row = edge->row_of ? edge->row_of[a] : a, col = edge->col_of ? edge->col_of[b] : b;
        cost += edge->matrix->cells[row * edge->matrix->cols + col];
    }
    return cost;
}

static void try_from(struct trial *trial, int node, int64_t cost)
{
    const struct problem *problem = trial->problem;
    struct brute_force *best = &trial->best;
    if (cost >= COST_FORBIDDEN)
        return;
    if (cost >= best->cost && peak_of_first(trial, node) >= best->least_peak)
        return;
    if (node < problem->nodes.count) {
        for (int label = 0; label < problem->nodes.at[node].label_count; label++) {
            trial->labels[node] = label;
            try_from(trial, node + 1, cost + added_cost(trial, node));
        }
        return;
    }
    int64_t peak = peak_of_first(trial, node);
    if (best->least_peak < 0 || peak < best->least_peak)
        best->least_peak = peak;
    if (cost < best->cost && (problem->limit == NO_LIMIT || peak <= problem->limit)) {
        best->cost = cost;
        best->labels = COPY(trial->arena, int, trial->labels, node);
    }
}

struct brute_force brute_force(struct arena *arena, const struct problem *problem)
{
    struct trial trial = {
        .arena = arena,
        .problem = problem,
        .labels = NEW(arena, int, problem->nodes.count),
        .best = {.cost = COST_FORBIDDEN, .least_peak = -1},
    };
    try_from(&trial, 0, 0);
    return trial.best;
}
