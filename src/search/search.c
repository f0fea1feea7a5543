#include "shardplan/search/search.h"

#include "shardplan/search/heuristics.h"
#include "shardplan/search/layout.h"
#include "shardplan/search/optimise.h"

static bool run_solver(struct best *best, const struct search_settings *settings, struct diag *diag)
{
    if (layout_is_given(best->setup->options->model.layout))
        return search_layout(best, diag);
    switch (best->setup->options->solver) {
    case SOLVER_PROPAGATE:
    case SOLVER_SHARD_FIRST:
    case SOLVER_SHARD_LAST:
    case SOLVER_SHARD_LARGEST:
        return search_propagate(best, diag);
    case SOLVER_GREEDY:
        return search_greedy(best, diag);
    case SOLVER_RANDOM:
        return search_optimise(best, settings, diag);
    default:
        /* A search that stops at a gap must still never lose to the runner's own picker. */
        return search_optimise(best, settings, diag) &&
               (!best->setup->target->has_own_picker || search_greedy(best, diag));
    }
}

bool search_plan(struct arena *arena, const struct setup *setup, const struct search_settings *settings,
                 struct outcome *outcome, struct diag *diag)
{
    struct best best = {.setup = setup};
    if (!settings->start || best_offer_plan(&best, settings->start, diag))
        run_solver(&best, settings, diag);
    return best_close(arena, &best, outcome, diag);
}
