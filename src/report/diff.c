/* Finds what changed between two stored plans. */
#include "shardplan/report/diff.h"

#include <stdlib.h>
#include <string.h>

#include "shardplan/base/fold.h"
#include "shardplan/base/text.h"
#include "shardplan/report/pairing.h"

struct phrases {
    const char **at;
    int count, capacity;
};

struct differ {
    struct arena *arena;
    const struct report *old, *new;
    VEC(struct change) changes; /* one a value */
    VEC(struct fold_name) names;
};

static const char *text_of(struct arena *arena, const struct report *report, struct report_spec s)
{
    return spec_text(arena, report->mesh, s.spec, s.rank);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, because the order of clones and reshards follows that of their users. */
static void put_phrases(struct text *out, struct phrases phrases, const char *separator)
{
    if (phrases.count > 1)
        qsort(phrases.at, (size_t)phrases.count, sizeof *phrases.at, by_text);
    EACH (phrase, phrases)
        text_printf(out, "%s%s", out->length ? separator : "", *phrase);
}

/* "[x,-] by all-reduce on y; all-gather on x to [-,-]" */
static const char *describe(struct arena *arena, const struct report *report,
                            const struct paired_value *value)
{
    struct phrases specs = {0}, reshards = {0};
    PUSH(arena, specs, text_of(arena, report, value->entry->spec));
    EACH (clone, value->clones)
        PUSH(arena, specs, text_of(arena, report, (*clone)->spec));
    EACH (reshard, value->reshards) {
        const char *trips =
            (*reshard)->trips > 1 ? arena_printf(arena, " %lld times", (long long)(*reshard)->trips) : "";
        PUSH(arena, reshards,
             arena_printf(arena, "%s to %s%s", steps_text(arena, report->mesh, (*reshard)->steps),
                          text_of(arena, report, (*reshard)->to), trips));
    }
    struct text text = {.arena = arena};
    put_phrases(&text, specs, " and ");
    if (value->entry->steps.count)
        text_printf(&text, " by %s", steps_text(arena, report->mesh, value->entry->steps));
    put_phrases(&text, reshards, "; ");
    return text_string(&text);
}

static const char *describe_operands(struct arena *arena, const struct report *report,
                                     const struct paired_value *value)
{
    struct text text = {.arena = arena};
    for (int i = 0; i < value->entry->operands.count; i++)
        text_printf(&text, " %s", text_of(arena, report, value->entry->operands.at[i].spec));
    return text_string(&text);
}

static void add_change(struct differ *differ, enum change_kind kind, const struct report_value *entry,
                       const char *old, const char *new)
{
    struct change change = {kind, .op = entry->op, .shape = entry->shape, .old = old, .new = new};
    PUSH(differ->arena, change.names, entry->name);
    PUSH(differ->arena, differ->changes, change);
    const char *like = arena_printf(differ->arena, "%s %s %s -> %s", entry->op, entry->shape, old ? old : "",
                                    new ? new : "");
    PUSH(differ->arena, differ->names, (struct fold_name){entry->label ? entry->label : entry->name, like});
}

static void compare_value(struct differ *differ, const struct paired_value *value)
{
    struct arena *arena = differ->arena;
    const char *old = describe(arena, differ->old, value->twin), *new = describe(arena, differ->new, value);
    if (strcmp(old, new) == 0 && !value->clones.count) {
        old = arena_printf(arena, "%s from%s", old, describe_operands(arena, differ->old, value->twin));
        new = arena_printf(arena, "%s from%s", new, describe_operands(arena, differ->new, value));
    }
    if (strcmp(old, new) != 0)
        add_change(differ, CHANGE_SPLIT, value->entry, old, new);
}

static bool communicates(const struct paired_value *value)
{
    return value->entry->steps.count || value->reshards.count;
}

static void list_changes(struct differ *differ)
{
    struct paired_values olds, news;
    pair_values(differ->arena, differ->old, differ->new, &olds, &news);
    EACH (value, news)
        if (!value->twin)
            add_change(differ, CHANGE_ADDED, value->entry, NULL, describe(differ->arena, differ->new, value));
    EACH (value, olds)
        if (!value->twin)
            add_change(differ, CHANGE_REMOVED, value->entry, describe(differ->arena, differ->old, value),
                       NULL);
    for (int causes = 1; causes >= 0; causes--)
        EACH (value, news)
            if (value->twin && causes == (value - news.at < differ->new->inputs.count ||
                                          communicates(value) || communicates(value->twin)))
                compare_value(differ, value);
}

static bool same_cost(const struct cost_figures *a, const struct cost_figures *b)
{
    bool same = same_figure(a->total_seconds, b->total_seconds) &&
                same_figure(a->compute_seconds, b->compute_seconds) &&
                same_figure(a->communication_seconds, b->communication_seconds) &&
                same_figure(a->flops, b->flops) && a->peak_bytes == b->peak_bytes && a->fits == b->fits;
    for (int kind = 0; same && kind < COLLECTIVE_SLICE; kind++)
        same = same_collective_total(&a->collectives[kind], &b->collectives[kind]);
    return same;
}

struct difference plan_diff(struct arena *arena, const struct report *old, const struct report *new)
{
    struct differ differ = {.arena = arena, .old = old, .new = new};
    list_changes(&differ);
    struct difference difference = {.old = old, .new = new};
    struct folds folds = fold_names(arena, differ.names.at, differ.names.count, FOLD_NUMBERS | FOLD_BRIEFLY);
    EACH (fold, folds) {
        struct change change = differ.changes.at[fold->members.at[0]];
        change.pattern = fold->pattern;
        for (int i = 1; i < fold->members.count; i++)
            PUSH(arena, change.names, differ.changes.at[fold->members.at[i]].names.at[0]);
        PUSH(arena, difference.changes, change);
    }
    difference.any = folds.count || !same_cost(&old->cost, &new->cost) ||
                     strcmp(mesh_text(arena, old->mesh), mesh_text(arena, new->mesh)) != 0;
    return difference;
}

static bool is_past(double old, double new, double max_regression)
{
    double limit = old * (1 + max_regression);
    return new > limit && !same_figure(new, limit);
}

void difference_gate(struct difference *difference, double max_regression)
{
    const struct cost_figures *old = &difference->old->cost, *new = &difference->new->cost;
    difference->is_gated = true;
    difference->max_regression = max_regression;
    difference->time_regressed = is_past(old->total_seconds, new->total_seconds, max_regression);
    difference->memory_regressed =
        is_past((double)old->peak_bytes, (double)new->peak_bytes, max_regression) ||
        (old->fits && !new->fits);
}

bool difference_fails(const struct difference *difference)
{
    return difference->is_gated ? difference->time_regressed || difference->memory_regressed
                                : difference->any;
}
