/* Writes a sweep as a table, as JSON, or as a page with a plot. */
#include "shardplan/write/trials.h"

#include "shardplan/write/frameworks.h"
#include "shardplan/write/overview.h"
#include "shardplan/write/page.h"
#include "shardplan/write/plan_parts.h"

static const char *shape_of(struct arena *arena, const struct mesh *mesh)
{
    struct text text = {.arena = arena};
    if (mesh->stages.size)
        text_printf(&text, "%d stages of ", mesh->stages.size);
    for (int axis = 0; axis < mesh->rank; axis++)
        text_printf(&text, "%s%d", axis ? "x" : "", mesh->axes[axis].size);
    return text_string(&text);
}

static const char *layout_summary(struct arena *arena, const struct sweep *sweep)
{
    double free = sweep->best->cost.total_seconds, by_hand = sweep->best_layout->cost.total_seconds;
    return arena_printf(
        arena, "Best of %d layouts: %s a step. %s", sweep->considered, seconds_text(arena, by_hand),
        same_figure(free, by_hand) ? "The solver found no faster plan."
                                   : arena_printf(arena, "The free plan takes %s, %.2g%% less.",
                                                  seconds_text(arena, free), 100 * (1 - free / by_hand)));
}

static const char *summary(struct arena *arena, const struct sweep *sweep)
{
    const struct trial *best = sweep->best;
    if (!best)
        return "No plan fits its budget; --memory-budget none compares their speed.";
    if (sweep->considered)
        return layout_summary(arena, sweep);
    if (sweep->fewest)
        return arena_printf(arena, "Fewest that fit: %s a step on %s. Fastest: %s on %d.",
                            seconds_text(arena, sweep->fewest->cost.total_seconds),
                            machine_text(arena, sweep->fewest->mesh),
                            seconds_text(arena, best->cost.total_seconds), trial_devices(best));
    return arena_printf(arena, "Best: %s a step in %s, on %s.", seconds_text(arena, best->cost.total_seconds),
                        bytes_text(arena, (double)best->cost.peak_bytes), machine_text(arena, best->mesh));
}

static void add_trial(struct table *table, const struct trial *trial, const struct trial *best)
{
    struct arena *arena = table->arena;
    const struct cost_figures *cost = &trial->cost;
    const char *mesh = shape_of(arena, trial->mesh), *budget = budget_text(arena, &trial->options);
    if (!trial_has_plan(trial)) {
        TABLE_ROW(table, TONE_FAINT, mesh, budget, "-", "", "", "", "", trial_failure(arena, trial));
        return;
    }
    /* The plan is then one of least memory, whose time says nothing of the mesh. */
    if (!cost->fits) {
        TABLE_ROW(table, TONE_FAINT, mesh, budget, "-", "does not fit", "",
                  bytes_text(arena, (double)cost->peak_bytes), "", "");
        return;
    }
    const char *versus = trial == best ? "best"
                         : same_figure(best->cost.total_seconds, cost->total_seconds)
                             ? "same"
                             : change_text(arena, best->cost.total_seconds, cost->total_seconds);
    TABLE_ROW(table, trial == best ? TONE_GOOD : TONE_PLAIN, mesh, budget,
              seconds_text(arena, cost->total_seconds), versus, communication_text(arena, cost),
              bytes_text(arena, (double)cost->peak_bytes),
              trial->solver.has_bound ? arena_printf(arena, "%.2f%%", 100 * trial->solver.gap) : "-",
              trial->description);
}

static const char *layout_name(struct arena *arena, const struct trial *trial)
{
    struct model_layout layout = trial->options.model.layout;
    return layout_is_given(layout) ? layout_flags(arena, &trial->options)
                                   : arena_printf(arena, "free plan on %s", mesh_text(arena, trial->mesh));
}

static struct table layout_table(struct arena *arena, const struct sweep *sweep)
{
    struct table table = {.arena = arena, .alignment = "rrrrrrl"};
    TABLE_ROW(&table, TONE_FAINT, "devices", "step time", "tokens/s", "MFU", "peak memory", "budget",
              "layout");
    EACH (trial, sweep->trials) {
        const struct cost_figures *cost = &trial->cost;
        const char *devices = arena_printf(arena, "%d", trial_devices(trial)),
                   *budget = budget_text(arena, &trial->options);
        if (!trial_has_plan(trial))
            TABLE_ROW(&table, TONE_FAINT, devices, "-", "", "", "", budget, trial_failure(arena, trial));
        else if (!cost->fits)
            TABLE_ROW(&table, TONE_FAINT, devices, "-", "", "", bytes_text(arena, (double)cost->peak_bytes),
                      budget, "does not fit");
        else
            TABLE_ROW(&table, trial == sweep->best ? TONE_GOOD : TONE_PLAIN, devices,
                      seconds_text(arena, cost->total_seconds),
                      arena_printf(arena, "%.0f", cost->tokens_per_second),
                      quantity_text(arena, QUANTITY_FRACTION, cost->mfu),
                      bytes_text(arena, (double)cost->peak_bytes), budget, layout_name(arena, trial));
    }
    return table;
}

/* NULL unless there is a best layout for training. */
static const struct framework_settings *settings_of(struct arena *arena, const struct sweep *sweep)
{
    const struct trial *best = sweep->best_layout;
    return best && best->options.model.task == TASK_TRAIN
               ? framework_settings(arena, sweep->config, &best->options, best->mesh->profile)
               : NULL;
}

static struct table sweep_table(struct arena *arena, const struct sweep *sweep)
{
    if (sweep->config)
        return layout_table(arena, sweep);
    struct table table = {.arena = arena, .alignment = "lrrrrrrl"};
    TABLE_ROW(&table, TONE_FAINT, "mesh", "budget", "step time", "vs best", "communication", "peak memory",
              "gap", "parallelism");
    EACH (trial, sweep->trials)
        add_trial(&table, trial, sweep->best);
    return table;
}

void write_sweep_text(struct text *out, const struct sweep *sweep, bool colour)
{
    struct table table = sweep_table(out->arena, sweep);
    write_table(out, &table, colour);
    text_put(out, "\n");
    write_line(out, sweep->best ? TONE_HEADING : TONE_BAD, colour, "%s", summary(out->arena, sweep));
    const struct framework_settings *settings = settings_of(out->arena, sweep);
    if (settings)
        write_line(out, TONE_PLAIN, colour,
                   "To run %s:", degrees_text(out->arena, sweep->best_layout->options.model.layout));
    for (int i = 0; settings && i < FRAMEWORK_COUNT; i++) {
        write_line(out, TONE_PLAIN, colour, "  %-12s %s", settings[i].name, settings[i].arguments);
        if (settings[i].caveat)
            write_line(out, TONE_FAINT, colour, "  %-12s (%s)", "", settings[i].caveat);
    }
}

static void put_layout(struct text *out, const struct trial *trial)
{
    const struct options *options = &trial->options;
    if (layout_is_given(options->model.layout)) {
        put_string(out, "layout", degrees_text(out->arena, options->model.layout));
        put_string(out, "flags", layout_flags(out->arena, options));
    } else {
        put_raw(out, "layout", "null");
    }
    put_string(out, "parallelism", layout_name(out->arena, trial));
}

static void put_settings(struct text *out, const struct framework_settings *settings)
{
    put_line(out, 1);
    put_raw(out, "settings", "{");
    for (int i = 0; i < FRAMEWORK_COUNT; i++) {
        put_raw(out, settings[i].key, "{");
        put_string(out, "arguments", settings[i].arguments);
        if (settings[i].caveat)
            put_string(out, "caveat", settings[i].caveat);
        text_put(out, "}");
    }
    text_put(out, "}");
}

static void put_points(struct text *out, const struct sweep *sweep)
{
    put_string(out, "graph", sweep->name);
    put_raw(out, "points", "[");
    EACH (trial, sweep->trials) {
        put_line(out, 1);
        text_put(out, "{");
        put_mesh(out, trial->mesh);
        if (trial->options.budget == NO_BUDGET)
            put_raw(out, "budget_bytes", "null");
        else
            put_integer(out, "budget_bytes", trial->options.budget);
        put_bool(out, "best", trial == sweep->best);
        put_integer(out, "devices", trial_devices(trial));
        if (trial_has_plan(trial) && sweep->config)
            put_layout(out, trial);
        else if (trial_has_plan(trial))
            put_string(out, "parallelism", trial->description);
        put_trial(out, trial);
        text_put(out, "}");
    }
    text_put(out, "]");
    if (sweep->fewest)
        put_integer(out, "fewest_devices", trial_devices(sweep->fewest));
    if (settings_of(out->arena, sweep))
        put_settings(out, settings_of(out->arena, sweep));
}

void write_sweep_json(struct text *out, const struct sweep *sweep)
{
    text_put(out, "{");
    put_points(out, sweep);
    text_put(out, "}\n");
}

void write_sweep_html(struct text *out, const struct sweep *sweep, const struct diag *diag)
{
    struct text json = {.arena = out->arena};
    text_put(&json, "{");
    put_points(&json, sweep);
    put_string(&json, "summary", summary(out->arena, sweep));
    put_string(&json, "hardware", sweep->trials.at->mesh->profile->name);
    put_raw(&json, "warnings", "[");
    EACH (warning, diag->warnings)
        put_string(&json, NULL, warning->message);
    text_put(&json, "]");
    put_table(&json, "table", sweep_table(out->arena, sweep));
    text_put(&json, "}\n");
    write_page(out, "sweep_body", (const char *const[]){"sweep", NULL}, &json);
}
