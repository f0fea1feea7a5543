#include "shardplan/search/advice.h"

#include <string.h>

#include "shardplan/base/clock.h"
#include "shardplan/base/token.h"
#include "shardplan/search/fit.h"

/* The least change first. */
static const struct remedy {
    bool recomputes, accumulates;
    const char *flags;
} remedies[] = {
    {true, false, "--remat auto"},
    {false, true, "--accumulate auto"},
    {true, true, "--remat auto --accumulate auto"},
};

static bool try_remedy(const struct setup *setup, struct remedy remedy, struct search_settings settings,
                       struct diag *diag)
{
    struct options options = *setup->options;
    if ((remedy.recomputes && options.remat == REMAT_AUTO) ||
        (remedy.accumulates && (options.accumulate == ACCUMULATE_AUTO || options.micro_batches > 1)))
        return false;
    options.remat = remedy.recomputes ? REMAT_AUTO : options.remat;
    options.accumulate = remedy.accumulates ? ACCUMULATE_AUTO : options.accumulate;
    struct setup other = *setup;
    other.options = &options;
    settings.start = NULL;
    struct arena *arena = arena_new();
    struct outcome outcome;
    bool fits = search_any_fit(arena, &other, &settings, &outcome);
    if (fits)
        diag->hint = arena_printf(
            diag->arena, "add %s, with which a step of %s fits; otherwise %s", remedy.flags,
            quantity_text(arena, QUANTITY_SECONDS, outcome_cost(&outcome).total_seconds), diag->hint);
    arena_free(arena);
    return fits;
}

void advise_flags(const struct setup *setup, const struct search_settings *settings, struct diag *diag)
{
    bool is_done = diag->status != STATUS_NO_PLAN || !starts_with(diag->message, "no plan fits") ||
                   !diag->hint || setup->mesh->stages.size > 0;
    for (int i = 0; i < COUNT(remedies) && !is_done && !interrupted(); i++)
        is_done = try_remedy(setup, remedies[i], *settings, diag);
}
