/* Writes what changed between two plans, as text, Markdown or JSON. */
#include "shardplan/write/diff.h"

#include <string.h>

#include "shardplan/report/pipeline.h"
#include "shardplan/write/overview.h"
#include "shardplan/write/plan_parts.h"

enum { MOST_CHANGES_SHOWN = 40, LONGEST_PATTERN = 100 };

static const char OTHER_GRAPH[] = "The graph has changed, so the old plan no longer passes check";

static const char *const change_names[] = {[CHANGE_SPLIT] = "changed",
                                           [CHANGE_ADDED] = "added",
                                           [CHANGE_REMOVED] = "removed",
                                           [CHANGE_RENAMED] = "renamed"};

/* Makes text from the input safe for the format. */
typedef const char *quoter(struct arena *arena, const char *text);

static const char *as_it_is(struct arena *arena, const char *text)
{
    (void)arena;
    return text;
}

static void add_setting(struct table *table, quoter *quote, const char *title, const char *old,
                        const char *new)
{
    if (strcmp(old, new) != 0)
        TABLE_ROW(table, TONE_PLAIN, title, quote(table->arena, old), quote(table->arena, new), "");
}

static enum tone tone_of(double old, double new)
{
    return same_figure(old, new) ? TONE_PLAIN : new < old ? TONE_GOOD : TONE_BAD;
}

static void add_figure(struct table *table, const char *title, enum quantity kind, double old, double new)
{
    struct arena *arena = table->arena;
    TABLE_ROW(table, tone_of(old, new), title, quantity_text(arena, kind, old),
              quantity_text(arena, kind, new), same_figure(old, new) ? "" : change_text(arena, old, new));
}

static const char *total_text(struct arena *arena, const struct collective_total *total)
{
    return total->count
               ? arena_printf(arena, "%lld, %s, %s", (long long)total->count,
                              bytes_text(arena, total->payload_bytes), seconds_text(arena, total->seconds))
               : "none";
}

static struct table cost_table(struct arena *arena, const struct difference *difference, quoter *quote)
{
    const struct report *old = difference->old, *new = difference->new;
    struct table table = {.arena = arena, .alignment = "lrrr"};
    TABLE_ROW(&table, TONE_HEADING, "", "old", "new", "change");
    add_setting(&table, quote, "mesh", mesh_text(arena, old->mesh), mesh_text(arena, new->mesh));
    add_setting(&table, quote, "profile", old->mesh->profile->name, new->mesh->profile->name);
    add_setting(&table, quote, "solver", old->solver.name, new->solver.name);
    add_setting(&table, as_it_is, "budget", budget_text(arena, old->options),
                budget_text(arena, new->options));
    add_setting(&table, as_it_is, "micro-batches",
                arena_printf(arena, "%d", MAX(old->options->rewrite.micro_batches, 1)),
                arena_printf(arena, "%d", MAX(new->options->rewrite.micro_batches, 1)));
    add_setting(&table, as_it_is, "schedule", schedule_text(old), schedule_text(new));
    add_setting(&table, as_it_is, "cuts", cuts_text(arena, old), cuts_text(arena, new));
    add_setting(&table, as_it_is, "fits", old->cost.fits ? "yes" : "no", new->cost.fits ? "yes" : "no");
    add_figure(&table, "step time", QUANTITY_SECONDS, old->cost.total_seconds, new->cost.total_seconds);
    add_figure(&table, "compute", QUANTITY_SECONDS, old->cost.compute_seconds, new->cost.compute_seconds);
    add_figure(&table, "communication", QUANTITY_SECONDS, old->cost.communication_seconds,
               new->cost.communication_seconds);
    if (!same_figure(old->cost.exposed_seconds, old->cost.communication_seconds) ||
        !same_figure(new->cost.exposed_seconds, new->cost.communication_seconds))
        add_figure(&table, "exposed", QUANTITY_SECONDS, old->cost.exposed_seconds, new->cost.exposed_seconds);
    if (old->cost.recomputed_seconds > 0 || new->cost.recomputed_seconds > 0)
        add_figure(&table, "recomputed", QUANTITY_SECONDS, old->cost.recomputed_seconds,
                   new->cost.recomputed_seconds);
    if (old->stages || new->stages)
        add_figure(&table, "bubble", QUANTITY_SECONDS, old->cost.bubble_seconds, new->cost.bubble_seconds);
    add_figure(&table, "peak memory", QUANTITY_BYTES, (double)old->cost.peak_bytes,
               (double)new->cost.peak_bytes);
    for (int kind = 0; kind < COLLECTIVE_SLICE; kind++) {
        const struct collective_total *a = &old->cost.collectives[kind], *b = &new->cost.collectives[kind];
        if (!same_collective_total(a, b))
            TABLE_ROW(&table, tone_of(a->seconds, b->seconds), collective_name(kind), total_text(arena, a),
                      total_text(arena, b), change_text(arena, a->seconds, b->seconds));
    }
    return table;
}

/* NULL without a gate. */
static const char *verdict(struct arena *arena, const struct difference *difference)
{
    if (!difference->is_gated)
        return NULL;
    const char *gate = quantity_text(arena, QUANTITY_FRACTION, difference->max_regression);
    if (!difference_fails(difference))
        return arena_printf(arena, "Passed: neither step time nor peak memory rose by more than %s.", gate);
    if (difference->old->cost.fits && !difference->new->cost.fits)
        return "Regression: the plan no longer fits its budget.";
    const char *what = !difference->memory_regressed ? "step time"
                       : difference->time_regressed  ? "step time and peak memory"
                                                     : "peak memory";
    return arena_printf(arena, "Regression: %s rose by more than %s.", what, gate);
}

/* NULL if all are shown. */
static const char *omitted(struct arena *arena, const struct difference *difference)
{
    int values[CHANGE_KINDS] = {0}, all = 0, groups = difference->changes.count - MOST_CHANGES_SHOWN;
    if (groups <= 0)
        return NULL;
    for (int i = MOST_CHANGES_SHOWN; i < difference->changes.count; i++)
        values[difference->changes.at[i].kind] += difference->changes.at[i].names.count;
    struct text kinds = {.arena = arena};
    for (int kind = 0; kind < CHANGE_KINDS; all += values[kind++])
        if (values[kind])
            text_printf(&kinds, "%s%d %s", kinds.length ? ", " : "", values[kind], change_names[kind]);
    return arena_printf(arena, "And %d more values (%s) in %d groups; --emit json lists them all.", all,
                        text_string(&kinds), groups);
}

static void write_change(struct text *out, const struct change *change, bool colour)
{
    const char *count =
        change->names.count > 1 ? arena_printf(out->arena, ", %d values", change->names.count) : "";
    const char *specs = change->kind == CHANGE_SPLIT
                            ? arena_printf(out->arena, "%s  ->  %s", change->old, change->new)
                        : change->kind == CHANGE_RENAMED ? arena_printf(out->arena, "was %s", change->old)
                        : change->new                    ? change->new
                                                         : change->old;
    write_line(out, TONE_PLAIN, colour, "  %-7s  %s (%s %s%s):  %s", change_names[change->kind],
               tail_text(out->arena, change->pattern, LONGEST_PATTERN), change->shape, change->op, count,
               specs);
}

void write_diff_text(struct text *out, const struct difference *difference, bool colour)
{
    if (!difference->any)
        return;
    struct table costs = cost_table(out->arena, difference, as_it_is);
    write_table(out, &costs, colour);
    if (difference->graph_change) {
        text_put(out, "\n");
        write_line(out, TONE_PLAIN, colour, "%s: %s.", OTHER_GRAPH, difference->graph_change);
    }
    text_put(out, difference->changes.count ? "\n" : "");
    for (int i = 0; i < MIN(difference->changes.count, MOST_CHANGES_SHOWN); i++)
        write_change(out, &difference->changes.at[i], colour);
    const char *rest = omitted(out->arena, difference), *gate = verdict(out->arena, difference);
    if (rest)
        write_line(out, TONE_FAINT, colour, "  %s", rest);
    if (gate) {
        text_put(out, "\n");
        write_line(out, difference_fails(difference) ? TONE_BAD : TONE_GOOD, colour, "%s", gate);
    }
}

static struct table change_table(struct arena *arena, const struct difference *difference)
{
    struct table table = {.arena = arena, .alignment = "llrlll"};
    TABLE_ROW(&table, TONE_HEADING, "", "value", "count", "shape and op", "old", "new");
    for (int i = 0; i < MIN(difference->changes.count, MOST_CHANGES_SHOWN); i++) {
        const struct change *change = &difference->changes.at[i];
        TABLE_ROW(&table, TONE_PLAIN, change_names[change->kind],
                  markdown_code(arena, tail_text(arena, change->pattern, LONGEST_PATTERN)),
                  arena_printf(arena, "%d", change->names.count),
                  markdown_code(arena, arena_printf(arena, "%s %s", change->shape, change->op)),
                  markdown_code(arena, change->old ? change->old : ""),
                  markdown_code(arena, change->new ? change->new : ""));
    }
    return table;
}

void write_diff_markdown(struct text *out, const struct difference *difference)
{
    struct arena *arena = out->arena;
    if (!difference->any)
        return;
    const char *rest = omitted(arena, difference), *gate = verdict(arena, difference);
    text_printf(out, "### The sharding plan of %s has changed\n\n",
                markdown_code(arena, difference->new->graph_name));
    if (gate)
        text_printf(out, "**%s**\n\n", gate);
    struct table costs = cost_table(arena, difference, markdown_code),
                 changes = change_table(arena, difference);
    write_markdown_table(out, &costs);
    text_put(out, "\n");
    if (difference->graph_change)
        text_printf(out, "%s: %s\n\n", OTHER_GRAPH, markdown_code(arena, difference->graph_change));
    if (difference->changes.count) {
        write_markdown_table(out, &changes);
        text_put(out, "\n");
    }
    if (rest)
        text_printf(out, "%s\n\n", rest);
}

static void put_side(struct text *out, const char *key, const struct report *report)
{
    put_line(out, 1);
    put_raw(out, key, "{");
    put_string(out, "fingerprint", report->fingerprint);
    put_mesh(out, report->mesh);
    put_line(out, 2);
    put_cost(out, "cost", &report->cost);
    text_put(out, "}");
}

static void put_change(struct text *out, const struct change *change)
{
    put_raw(out, NULL, "{");
    put_string(out, "kind", change_names[change->kind]);
    put_string(out, "pattern", change->pattern);
    put_string(out, "op", change->op);
    put_string(out, "shape", change->shape);
    if (change->old)
        put_string(out, "old", change->old);
    if (change->new)
        put_string(out, "new", change->new);
    put_raw(out, "names", "[");
    EACH (name, change->names)
        put_string(out, NULL, *name);
    text_put(out, "]}");
}

void write_diff_json(struct text *out, const struct difference *difference)
{
    text_put(out, "{");
    put_bool(out, "changed", difference->any);
    if (difference->graph_change)
        put_string(out, "graph_change", difference->graph_change);
    if (difference->is_gated) {
        put_real(out, "max_regression", difference->max_regression);
        put_bool(out, "time_regressed", difference->time_regressed);
        put_bool(out, "memory_regressed", difference->memory_regressed);
    }
    put_side(out, "old", difference->old);
    put_side(out, "new", difference->new);
    open_list(out, "changes", 1);
    EACH (change, difference->changes) {
        put_line(out, 2);
        put_change(out, change);
    }
    text_put(out, "]}\n");
}
