#include "shardplan/search/ranking.h"

struct ranking ranking_new(struct arena *arena, const struct problem *problem, struct solution best)
{
    return (struct ranking){arena, *problem, {problem->nodes.at, best}, .is_exact = true};
}

/* Leaves the node only this label, or every label but it. Returns whether any is left. */
static bool restrict_node(struct arena *arena, struct node *node, int label, bool only)
{
    int64_t *costs = COPY(arena, int64_t, node->costs, node->label_count);
    bool any = false;
    for (int other = 0; other < node->label_count; other++) {
        if ((other == label) != only)
            costs[other] = COST_FORBIDDEN;
        any |= costs[other] != COST_FORBIDDEN;
    }
    node->costs = costs;
    return any;
}

/* The other solutions of the current part, by the first node in which they differ from its best. */
static bool split_current(struct ranking *ranking, const struct solve_settings *settings, struct diag *diag)
{
    struct arena *arena = ranking->arena;
    struct problem problem = ranking->problem;
    const int *labels = ranking->current.best.labels;
    struct node *agreeing = COPY(arena, struct node, ranking->current.nodes, problem.nodes.count);
    for (int node = 0; node < problem.nodes.count; node++) {
        struct part part = {.nodes = COPY(arena, struct node, agreeing, problem.nodes.count)};
        if (!restrict_node(arena, &part.nodes[node], labels[node], false))
            continue;
        restrict_node(arena, &agreeing[node], labels[node], true);
        problem.nodes.at = part.nodes;
        ranking->solves++;
        if (!solve(arena, &problem, settings, &part.best, diag))
            return false;
        ranking->is_exact &= part.best.status != SOLVE_NOT_FOUND;
        if (part.best.status == SOLVE_FOUND)
            PUSH(arena, ranking->waiting, part);
    }
    return true;
}

bool ranking_advance(struct ranking *ranking, struct solve_settings settings, struct diag *diag)
{
    settings.progress = NULL;
    if (!split_current(ranking, &settings, diag))
        return false;
    struct part *cheapest = NULL;
    EACH (part, ranking->waiting)
        if (!cheapest || part->best.cost < cheapest->best.cost)
            cheapest = part;
    if (!cheapest) {
        ranking->current.best.status = ranking->is_exact ? SOLVE_INFEASIBLE : SOLVE_NOT_FOUND;
        return true;
    }
    ranking->current = *cheapest;
    *cheapest = ranking->waiting.at[--ranking->waiting.count];
    return true;
}

int64_t ranking_bound(const struct ranking *ranking)
{
    int64_t bound = ranking->is_exact ? ranking->current.best.lower_bound : 0;
    EACH (part, ranking->waiting)
        bound = MIN(bound, part->best.lower_bound);
    return bound;
}
