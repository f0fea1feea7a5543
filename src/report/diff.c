/* Finds what changed between two stored plans. */
#include "shardplan/report/diff.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "shardplan/base/fold.h"
#include "shardplan/base/text.h"
#include "shardplan/report/pairing.h"
#include "shardplan/report/paths.h"
#include "shardplan/report/pipeline.h"
#include "shardplan/report/signature.h"

struct phrases {
    const char **at;
    int count, capacity;
};

/* In the order that they are listed. What follows from other changes comes last. */
enum section {
    SPLIT_ARGUMENTS,
    SPLIT_COMMUNICATING,
    ARGUMENTS,
    COMMUNICATING,
    SPLIT_OTHERS,
    OTHERS,
    SECTION_COUNT
};

struct single_changes {
    VEC(struct change) changes; /* one a value */
    VEC(struct fold_name) names;
};

struct differ {
    struct arena *arena;
    const struct report *old, *new;
    bool same_graph;
    const char *prefix; /* of titles: the stage that is compared, or "" */
    struct single_changes sections[SECTION_COUNT];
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

static const char *title_of(const struct report_value *entry)
{
    return entry->label ? entry->label : entry->name;
}

static void add_change(struct differ *differ, enum section section, enum change_kind kind,
                       const struct report_value *entry, const char *old, const char *new)
{
    struct single_changes *singles = &differ->sections[section];
    struct change change = {kind, .op = entry->op, .shape = entry->shape, .old = old, .new = new};
    PUSH(differ->arena, change.names, entry->name);
    PUSH(differ->arena, singles->changes, change);
    const char *like = arena_printf(differ->arena, "%d %s %s %s -> %s", kind, entry->op, entry->shape,
                                    old && kind != CHANGE_RENAMED ? old : "", new ? new : "");
    PUSH(differ->arena, singles->names,
         (struct fold_name){arena_printf(differ->arena, "%s%s", differ->prefix, title_of(entry)), like});
}

static bool communicates(const struct paired_value *value)
{
    return value->entry->steps.count || value->reshards.count;
}

static void compare_value(struct differ *differ, const struct paired_value *value, bool is_argument)
{
    struct arena *arena = differ->arena;
    const struct report_value *entry = value->entry, *was = value->twin->entry;
    const char *old = describe(arena, differ->old, value->twin), *new = describe(arena, differ->new, value);
    if (is_argument && !differ->same_graph && entry->label && was->label &&
        strcmp(entry->label, was->label) != 0)
        add_change(differ, ARGUMENTS, CHANGE_RENAMED, entry, was->label, NULL);
    if (strcmp(old, new) == 0 && !value->clones.count) {
        old = arena_printf(arena, "%s from%s", old, describe_operands(arena, differ->old, value->twin));
        new = arena_printf(arena, "%s from%s", new, describe_operands(arena, differ->new, value));
    }
    enum section section = is_argument                                        ? SPLIT_ARGUMENTS
                           : communicates(value) || communicates(value->twin) ? SPLIT_COMMUNICATING
                                                                              : SPLIT_OTHERS;
    if (strcmp(old, new) != 0)
        add_change(differ, section, CHANGE_SPLIT, entry, old, new);
}

static void add_unpaired(struct differ *differ, const struct report *report, struct paired_values values,
                         enum change_kind kind)
{
    EACH (value, values) {
        if (value->twin)
            continue;
        const char *words = describe(differ->arena, report, value);
        enum section section = value - values.at < report->inputs.count ? ARGUMENTS
                               : communicates(value)                    ? COMMUNICATING
                                                                        : OTHERS;
        add_change(differ, section, kind, value->entry, kind == CHANGE_REMOVED ? words : NULL,
                   kind == CHANGE_ADDED ? words : NULL);
    }
}

static void list_changes(struct differ *differ)
{
    struct paired_values olds, news;
    pair_values(differ->arena, differ->old, differ->new, &olds, &news);
    add_unpaired(differ, differ->new, news, CHANGE_ADDED);
    add_unpaired(differ, differ->old, olds, CHANGE_REMOVED);
    EACH (value, news)
        if (value->twin)
            compare_value(differ, value, value - news.at < differ->new->inputs.count);
}

static const char *describe_argument(struct arena *arena, const struct report *report, int position)
{
    const struct report_value *input = &report->inputs.at[position];
    const char *spec = text_of(arena, report, input->spec);
    return report->stages ? arena_printf(arena, "%s on stage %d", spec, input->stage) : spec;
}

/* Stages that are cut alike are compared one by one. Others have nothing in common but the arguments. */
static void list_pipeline_changes(struct differ *differ)
{
    const struct report *old = differ->old, *new = differ->new;
    struct arena *arena = differ->arena;
    bool are_alike =
        old->mesh->stages.size == new->mesh->stages.size &&
        old->options->rewrite.micro_batches ==
            new->options->rewrite.micro_batches &&strcmp(cuts_text(arena, old), cuts_text(arena, new)) == 0;
    for (int stage = 0; are_alike && stage < new->mesh->stages.size; stage++) {
        differ->old = &old->stages[stage].report;
        differ->new = &new->stages[stage].report;
        differ->prefix = arena_printf(arena, "stage %d: ", stage);
        list_changes(differ);
    }
    for (int i = 0; !are_alike && differ->same_graph && i < MIN(old->inputs.count, new->inputs.count); i++) {
        const char *was = describe_argument(arena, old, i), *is = describe_argument(arena, new, i);
        struct report_value input = new->inputs.at[i];
        input.op = op_info(OP_PARAMETER)->name;
        if (strcmp(was, is) != 0)
            add_change(differ, SPLIT_ARGUMENTS, CHANGE_SPLIT, &input, was, is);
    }
    differ->old = old;
    differ->new = new;
}

/* Arguments fold by their words too, so that a weight and its optimizer state can share a line. */
static void fold_section(const struct differ *differ, enum section section, struct difference *difference)
{
    struct arena *arena = differ->arena;
    const struct single_changes *singles = &differ->sections[section];
    bool of_arguments = section == SPLIT_ARGUMENTS || section == ARGUMENTS;
    struct folds folds = fold_names(arena, singles->names.at, singles->names.count,
                                    FOLD_NUMBERS | (of_arguments ? FOLD_WORDS : FOLD_BRIEFLY));
    EACH (fold, folds) {
        struct change change = singles->changes.at[fold->members.at[0]];
        change.pattern = fold->pattern;
        VEC(const char *) olds = {0};
        EACH (member, fold->members) {
            PUSH(arena, olds, singles->changes.at[*member].old);
            if (member > fold->members.at)
                PUSH(arena, change.names, singles->changes.at[*member].names.at[0]);
        }
        if (change.kind == CHANGE_RENAMED)
            change.old = brief_names(arena, olds.at, olds.count);
        PUSH(arena, difference->changes, change);
    }
}

static const char *graph_change(const struct differ *differ)
{
    if (differ->same_graph)
        return NULL;
    const char *of_arguments = signature_change(differ->arena, differ->old->inputs, differ->new->inputs);
    return of_arguments ? of_arguments : "its ops, or their order, shapes or attributes, are not the same";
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
    struct differ differ = {arena, old, new,
                            .same_graph = strcasecmp(old->fingerprint, new->fingerprint) == 0, .prefix = ""};
    (old->stages || new->stages ? list_pipeline_changes : list_changes)(&differ);
    struct difference difference = {.old = old, .new = new, .graph_change = graph_change(&differ)};
    for (enum section section = 0; section < SECTION_COUNT; section++)
        fold_section(&differ, section, &difference);
    difference.any = difference.changes.count || difference.graph_change ||
                     !same_cost(&old->cost, &new->cost) ||
                     strcmp(cuts_text(arena, old), cuts_text(arena, new)) != 0 ||
                     strcmp(schedule_text(old), schedule_text(new)) != 0 ||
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
