#include "shardplan/search/fit.h"

bool search_fit(struct arena *arena, const struct setup *setup, const struct search_settings *settings,
                struct outcome *outcome, struct diag *diag)
{
    if (setup->options->remat != REMAT_NONE || setup->options->accumulate != 1)
        return diag_error(diag, NOWHERE, "--remat and --accumulate are not built yet");
    return search_plan(arena, setup, settings, outcome, diag);
}
