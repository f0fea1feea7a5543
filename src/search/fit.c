#include "shardplan/search/fit.h"

#include "shardplan/plan/rewrite.h"
#include "shardplan/search/layout.h"

bool search_fit(struct arena *arena, const struct setup *setup, const struct search_settings *settings,
                struct outcome *outcome, struct diag *diag)
{
    const struct options *options = setup->options;
    if (options->remat == REMAT_AUTO || options->accumulate == ACCUMULATE_AUTO)
        return diag_error(diag, NOWHERE, "--remat auto and --accumulate auto are not built yet");
    if (options->remat > REMAT_AUTO && !setup->graph->model)
        return diag_error(diag, (struct place){.file = "--remat"},
                          "'%s' is a policy for a model's config.json", remat_names[options->remat]) ||
               diag_hint(diag, "for a program, give --remat auto");
    struct rewrite rewrite = options->remat > REMAT_AUTO ? policy_rewrite(arena, setup) : options->rewrite;
    rewrite.micro_batches = options->accumulate > 1 ? options->accumulate : 0;
    setup = rewrite_is_empty(rewrite) ? setup : setup_rewrite(arena, setup, NULL, rewrite, diag);
    return setup && search_plan(arena, setup, settings, outcome, diag);
}
