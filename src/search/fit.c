#include "shardplan/search/fit.h"

#include "shardplan/plan/rewrite.h"

bool search_fit(struct arena *arena, const struct setup *setup, const struct search_settings *settings,
                struct outcome *outcome, struct diag *diag)
{
    const struct options *options = setup->options;
    if (options->remat == REMAT_AUTO || options->accumulate == ACCUMULATE_AUTO)
        return diag_error(diag, NOWHERE, "--remat auto and --accumulate auto are not built yet");
    struct rewrite rewrite = options->rewrite;
    rewrite.micro_batches = options->accumulate > 1 ? options->accumulate : 0;
    setup = rewrite_is_empty(rewrite) ? setup : setup_rewrite(arena, setup, NULL, rewrite, diag);
    return setup && search_plan(arena, setup, settings, outcome, diag);
}
