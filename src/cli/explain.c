/* shardplan explain: why this spec, and what would each other one cost? */
#include "shardplan/cli/command.h"
#include "shardplan/cli/load.h"
#include "shardplan/cli/stored.h"
#include "shardplan/search/fit.h"
#include "shardplan/write/trials.h"

bool command_explain(struct run *run)
{
    enum { TEXT, JSON };
    static const char *const formats[] = {[TEXT] = "text", [JSON] = "json"};
    int format = flag_choice(run, "emit", "format", formats, COUNT(formats));
    struct search_settings settings;
    const struct setup *setup = format >= 0 && load_search_settings(run, &settings) ? load_setup(run) : NULL;
    if (setup && setup->mesh->stages.name)
        return diag_error(run->diag, NOWHERE, "explain does not handle pipelines") ||
               diag_hint(run->diag, "compare plans made with and without a --pin, using diff");
    struct subject subject;
    bool is_rewritten = setup && (setup->options->remat != REMAT_NONE || setup->options->accumulate != 1);
    const char *match = run->operands.at[1];
    if (!setup || (!is_rewritten && !subject_find(run->arena, setup->graph, match, &subject, run->diag)))
        return false;
    const char *start = flag_value(run, "from-plan");
    settings.start = start ? load_start_plan(run, setup, start) : NULL;
    struct outcome outcome;
    struct explanation explanation;
    struct trial_settings trial_settings = load_trial_settings(&settings);
    if ((start && !settings.start) || !search_fit(run->arena, setup, &settings, &outcome, run->diag) ||
        !subject_find(run->arena, outcome.plan->setup->graph, match, &subject, run->diag) ||
        !explain(run->arena, &outcome, subject, &trial_settings, &explanation, run->diag))
        return false;
    struct text out = {.arena = run->arena};
    if (format == JSON)
        write_explanation_json(&out, &explanation);
    else
        write_explanation_text(&out, &explanation, run_colour(run));
    return run_output(run, &out);
}
