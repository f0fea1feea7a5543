#include "shardplan/search/search.h"

#include "shardplan/search/optimise.h"

bool search_plan(struct arena *arena, const struct setup *setup, const struct search_settings *settings,
                 struct outcome *outcome, struct diag *diag)
{
    struct best best = {.setup = setup};
    if (!settings->start || best_offer_plan(&best, settings->start, diag))
        search_optimise(&best, settings, diag);
    return best_close(arena, &best, outcome, diag);
}
