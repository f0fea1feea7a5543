/* shardplan plan: load, search, write. */
#include "shardplan/cli/command.h"
#include "shardplan/cli/devices.h"
#include "shardplan/cli/emit.h"
#include "shardplan/cli/stored.h"
#include "shardplan/search/advice.h"
#include "shardplan/search/fit.h"

static bool emit_chosen(struct run *run, const struct outcome *outcome)
{
    const struct format *format = emit_format(run, outcome->plan->setup);
    return format && emit(run, format, outcome->plan->setup, outcome);
}

bool command_plan(struct run *run)
{
    struct search_settings settings;
    struct outcome outcome;
    if (!load_search_settings(run, &settings))
        return false;
    if (flag_given(run, "devices"))
        return emit_format(run, NULL) && plan_on_devices(run, &settings, &outcome) &&
               emit_chosen(run, &outcome);
    if (flag_given(run, "max-axes") || flag_given(run, "max-stages"))
        return diag_error(run->diag, NOWHERE, "--max-axes and --max-stages limit what --devices tries") ||
               diag_hint(run->diag, "give --devices N, or leave them out");
    const struct setup *setup = load_setup(run);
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
    if (!start && layout_is_open(setup))
        return plan_open_layout(run, setup, &settings, &outcome) && emit_chosen(run, &outcome);
    if (search_fit(run->arena, setup, &settings, &outcome, run->diag))
        return emit(run, format, outcome.plan->setup, &outcome);
    advise_flags(setup, &settings, run->diag);
    return false;
}
