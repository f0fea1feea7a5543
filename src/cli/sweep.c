/* shardplan sweep: compare meshes or a model's layouts, numbers of devices, and budgets. */
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/units.h"
#include "shardplan/cli/command.h"
#include "shardplan/cli/devices.h"
#include "shardplan/read/options.h"
#include "shardplan/write/overview.h"
#include "shardplan/write/trials.h"

enum { USUAL_POINTS = 10 };

struct numbers {
    int64_t *at;
    int count, capacity;
};

static bool parse_budget(struct run *run, const char *text, size_t length, int64_t *budget)
{
    struct options options = options_default();
    struct option_input input = {
        run->arena, &options, NULL, arena_strndup(run->arena, text, length), flag_place(run, "memory-budget"),
        run->diag};
    bool parsed = option_set(option_find("memory-budget"), &input);
    *budget = options.budget;
    return parsed;
}

static bool parse_range(struct run *run, const char *text, const char *dots, struct numbers *budgets)
{
    int64_t least, most, points = USUAL_POINTS;
    if (!parse_budget(run, text, (size_t)(dots - text), &least) ||
        !parse_budget(run, dots + 2, strlen(dots + 2), &most) ||
        !count_flag(run, "points", 2, MOST_TRIALS, &points))
        return false;
    bool lacks_unit = strspn(text, "0123456789. ") > (size_t)(dots - text) && strpbrk(dots, "BbKkMmGgTt");
    if (least == NO_BUDGET || least >= most || lacks_unit)
        return diag_error(run->diag, flag_place(run, "memory-budget"),
                          "'%s' is no range from a smaller size to a larger one", text) ||
               diag_hint(run->diag, "write it like 8GiB..80GiB, with a unit at each end");
    *budgets =
        (struct numbers){budgets_between(run->arena, least, most, (int)points), (int)points, (int)points};
    return true;
}

/* No budget is the largest. */
static int rising(const void *left, const void *right)
{
    uint64_t a = (uint64_t) * (const int64_t *)left, b = (uint64_t) * (const int64_t *)right;
    return (a > b) - (a < b);
}

/* budgets := size ".." size | size {"," size}; a comma after a digit is part of a number. */
static bool load_budgets(struct run *run, struct numbers *budgets)
{
    const char *text = flag_take(run, "memory-budget");
    if (text && strstr(text, ".."))
        return parse_range(run, text, strstr(text, ".."), budgets);
    while (text) {
        const char *comma = strchr(text, ',');
        while (comma && comma > text && strchr("0123456789", comma[-1]))
            comma = strchr(comma + 1, ',');
        PUSH(run->arena, *budgets, 0);
        if (!parse_budget(run, text, comma ? (size_t)(comma - text) : strlen(text),
                          &budgets->at[budgets->count - 1]))
            return false;
        text = comma ? comma + 1 : NULL;
    }
    if (budgets->count)
        qsort(budgets->at, (size_t)budgets->count, sizeof *budgets->at, rising);
    return true;
}

/* counts := count [".." count]; a range doubles. Without the flag, the one count is 0. */
static bool load_counts(struct run *run, struct numbers *counts)
{
    const char *text = flag_value(run, "devices"), *dots = text ? strstr(text, "..") : NULL;
    struct place place = flag_place(run, "devices");
    int64_t least = 0, most = 0;
    if (!dots) {
        bool parsed = count_flag(run, "devices", 1, MAX_DEVICES, &least);
        PUSH(run->arena, *counts, least);
        return parsed;
    }
    if (!count_parse(arena_strndup(run->arena, text, (size_t)(dots - text)), 1, MAX_DEVICES, place, &least,
                     run->diag) ||
        !count_parse(dots + 2, least, MAX_DEVICES, place, &most, run->diag))
        return false;
    for (; least < most; least *= 2)
        PUSH(run->arena, *counts, least);
    PUSH(run->arena, *counts, most);
    return true;
}

static bool sweep_meshes(struct run *run, const struct graph *graph, const struct profile *profile,
                         struct sweep_range range, const struct search_settings *settings,
                         struct sweep *sweep)
{
    struct trials trials = {0};
    struct trial_settings trial_settings = load_trial_settings(settings);
    EACH (devices, range.devices)
        if (!list_trials(run, graph, profile, (int)*devices, range.budgets, &trials))
            return false;
    return sweep_run(run->arena, graph, trials, (struct describer){describe_axes, NULL}, &trial_settings,
                     sweep, run->diag);
}

static bool load_sweep(struct run *run, struct sweep_range range, const struct search_settings *settings,
                       struct sweep *sweep)
{
    const struct profile *profile = load_profile(run);
    struct input_file input;
    if (!profile || !load_input(run, run->operands.at[0], &input))
        return false;
    struct layout_request request;
    if (input.config && flag_given(run, "devices"))
        return check_trial_count(run, (int64_t)range.devices.count * range.budgets.count) &&
               load_layout_request(run, input.config, profile, settings, &request) &&
               sweep_layouts(run->arena, &request, range, sweep, run->diag);
    const struct graph *graph = input_graph(run, &input);
    return graph && sweep_meshes(run, graph, profile, range, settings, sweep);
}

bool command_sweep(struct run *run)
{
    enum { TEXT, JSON, HTML };
    static const char *const formats[] = {[TEXT] = "text", [JSON] = "json", [HTML] = "html"};
    int format = flag_choice(run, "emit", "format", formats, COUNT(formats));
    struct search_settings settings;
    struct numbers budgets = {0}, counts = {0};
    if (format < 0 || !load_search_settings(run, &settings) || !load_budgets(run, &budgets) ||
        !load_counts(run, &counts))
        return false;
    if (!flag_given(run, "devices") && budgets.count < 2)
        return diag_error(run->diag, NOWHERE, "there is nothing to compare") ||
               diag_hint(run->diag, "give --devices 64, or --memory-budget 8GiB..80GiB, or both");
    struct sweep sweep;
    if (!load_sweep(run, (struct sweep_range){{counts.at, counts.count}, {budgets.at, budgets.count}},
                    &settings, &sweep))
        return false;
    struct text out = {.arena = run->arena};
    if (format == JSON)
        write_sweep_json(&out, &sweep);
    else if (format == HTML)
        write_sweep_html(&out, &sweep, run->diag);
    else
        write_sweep_text(&out, &sweep, run_colour(run));
    if (!sweep.best && !sweep.trials.at[0].options.budget_is_soft)
        run->status = STATUS_NO_PLAN;
    return run_output(run, &out);
}
