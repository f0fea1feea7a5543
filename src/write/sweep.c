/* Writes a sweep as a table, as JSON, or as a page with a plot. */
#include "shardplan/write/trials.h"

#include "shardplan/write/overview.h"
#include "shardplan/write/page.h"
#include "shardplan/write/plan_parts.h"

static const char *shape_of(struct arena *arena, const struct mesh *mesh)
{
    struct text text = {.arena = arena};
    for (int axis = 0; axis < mesh->rank; axis++)
        text_printf(&text, "%s%d", axis ? "x" : "", mesh->axes[axis].size);
    return text_string(&text);
}

static const char *summary(struct arena *arena, const struct sweep *sweep)
{
    const struct trial *best = sweep->best;
    if (!best)
        return "No plan fits its budget; --memory-budget none compares their speed.";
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
              seconds_text(arena, cost->total_seconds), versus,
              seconds_text(arena, cost->communication_seconds), bytes_text(arena, (double)cost->peak_bytes),
              trial->solver.has_bound ? arena_printf(arena, "%.2f%%", 100 * trial->solver.gap) : "-",
              trial->description);
}

static struct table sweep_table(struct arena *arena, const struct sweep *sweep)
{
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
}

static void put_points(struct text *out, const struct sweep *sweep)
{
    put_string(out, "graph", sweep->graph->name);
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
        if (trial_has_plan(trial))
            put_string(out, "parallelism", trial->description);
        put_trial(out, trial);
        text_put(out, "}");
    }
    text_put(out, "]");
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
