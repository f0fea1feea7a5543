/* shardplan plan: load, search, write. */
#include "shardplan/cli/command.h"
#include "shardplan/cli/emit.h"
#include "shardplan/cli/load.h"
#include "shardplan/cli/stored.h"
#include "shardplan/search/advice.h"
#include "shardplan/search/fit.h"

bool command_plan(struct run *run)
{
    struct search_settings settings;
    const struct setup *setup = load_search_settings(run, &settings) ? load_setup(run) : NULL;
    const struct format *format = setup ? emit_format(run, setup) : NULL;
    if (!format)
        return false;
    bool is_rewritten = setup->options->remat != REMAT_NONE || setup->options->accumulate != 1;
    if (format->subject == FORMAT_OF_PROBLEM && !is_rewritten)
        return emit(run, format, setup, NULL);
    const char *start = flag_value(run, "from-plan");
    settings.start = start ? load_start_plan(run, setup, start) : NULL;
    if (start && !settings.start)
        return false;
    struct outcome outcome;
    if (search_fit(run->arena, setup, &settings, &outcome, run->diag))
        return emit(run, format, outcome.plan->setup, &outcome);
    advise_flags(setup, &settings, run->diag);
    return false;
}
