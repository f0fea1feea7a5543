/* Groups a plan's parameters into as few lines as will still give the spec of every one. */
#include "shardplan/report/summary.h"

#include <inttypes.h>

#include <string.h>

#include "shardplan/base/fold.h"
#include "shardplan/base/map.h"

enum { MOST_LINES = 20, LONGEST_PATTERN = 120 };

enum detail { ONE_BY_ONE, FOLDED, TERSE };

static const char PATH_STARTS[] = "[.";

static enum memory_kind kind_of(const struct plan *plan, int input)
{
    return memory_kind_of(plan, region_parameter(plan->graph->entry, input));
}

/* By what follows the argument's name: ['mlp']['kernel']. A path that two weights have leads to neither. */
static struct map weights_by_path(struct arena *arena, const struct plan *plan, const struct report *report)
{
    struct report_value *neither = COPY(arena, struct report_value, &(struct report_value){.shape = ""}, 1);
    struct map weights = {.arena = arena};
    for (int i = 0; i < report->inputs.count; i++) {
        struct report_value *input = &report->inputs.at[i];
        const char *path = input->label ? strpbrk(input->label, PATH_STARTS) : NULL;
        if (path && kind_of(plan, i) == MEMORY_WEIGHTS)
            map_put(&weights, path, map_find(&weights, path) ? neither : input);
    }
    return weights;
}

/* The weight whose path ends this label, and where in the label that path starts. */
static const struct report_value *weight_on_path(const struct map *weights, const char *label,
                                                 const char **path)
{
    for (*path = label; *path && **path && (*path = strpbrk(*path + 1, PATH_STARTS));)
        if (map_find(weights, *path))
            return map_find(weights, *path);
    return NULL;
}

struct grouping {
    struct arena *arena;
    const struct plan *plan;
    const struct report *report;
    struct map weights;
    enum detail detail;
};

static enum parameter_line line_of(const struct grouping *grouping, int number, struct fold_name *name)
{
    struct arena *arena = grouping->arena;
    const struct report_value *input = &grouping->report->inputs.at[number], *weight = NULL;
    enum memory_kind kind = kind_of(grouping->plan, number);
    const char *path = NULL;
    if (grouping->detail >= FOLDED && kind == MEMORY_OPTIMIZER_STATE)
        weight = weight_on_path(&grouping->weights, input->label, &path);
    if (weight && strcmp(weight->shape, input->shape) == 0 && weight->spec.spec == input->spec.spec) {
        *name = (struct fold_name){arena_strndup(arena, input->label, (size_t)(path - input->label)),
                                   "as weights"};
        return LINE_AS_WEIGHTS;
    }
    if (grouping->detail == TERSE && !weight && input->spec.spec == SPEC_WHOLE) {
        *name = (struct fold_name){"", "whole"};
        return LINE_WHOLE;
    }
    const char *shape = grouping->detail == TERSE && input->label ? "" : input->shape;
    name->name = input->label ? input->label : input->name;
    name->kind = arena_printf(arena, "%s %" PRIu64 " %d %d", shape, input->spec.spec, input->spec.rank,
                              input->label ? (int)kind : 0);
    return LINE_NAMED;
}

static struct parameter_groups group_parameters(const struct grouping *grouping)
{
    struct arena *arena = grouping->arena;
    const struct report_values *inputs = &grouping->report->inputs;
    struct fold_name *names = NEW(arena, struct fold_name, inputs->count);
    enum parameter_line *lines = NEW(arena, enum parameter_line, inputs->count);
    for (int i = 0; i < inputs->count; i++)
        lines[i] = line_of(grouping, i, &names[i]);
    struct parameter_groups groups = {0};
    struct folds folds =
        fold_names(arena, names, inputs->count, grouping->detail >= FOLDED ? FOLD_NUMBERS | FOLD_WORDS : 0);
    EACH (fold, folds) {
        const struct report_value *first = &inputs->at[fold->members.at[0]];
        struct parameter_group group = {lines[fold->members.at[0]],
                                        fold->pattern,
                                        first->shape,
                                        first->spec,
                                        fold->members.count,
                                        0,
                                        fold->members.at};
        EACH (member, fold->members) {
            group.bytes +=
                value_bytes(grouping->plan, region_parameter(grouping->plan->graph->entry, *member));
            group.shape = strcmp(first->shape, inputs->at[*member].shape) == 0 ? group.shape : NULL;
        }
        PUSH(arena, groups, group);
    }
    return groups;
}

/* Numbered arguments without labels make long lists, which say less than their shape does. */
static void name_by_shape(struct arena *arena, struct parameter_groups groups)
{
    struct map longest = {.arena = arena};
    EACH (group, groups) {
        if (group->line != LINE_NAMED || !group->shape || strlen(group->pattern) <= LONGEST_PATTERN)
            continue;
        struct parameter_group *other = map_find(&longest, group->shape);
        if (other && other->count >= group->count)
            continue;
        if (other)
            other->line = LINE_NAMED;
        group->line = LINE_OF_SHAPE;
        map_put(&longest, group->shape, group);
    }
}

struct parameter_groups parameter_groups(struct arena *arena, const struct outcome *outcome,
                                         const struct report *report)
{
    struct grouping grouping = {arena, outcome->plan, report, weights_by_path(arena, outcome->plan, report),
                                report->inputs.count > MOST_LINES ? FOLDED : ONE_BY_ONE};
    struct parameter_groups groups = group_parameters(&grouping);
    if (groups.count <= MOST_LINES || !report->inputs.at[0].label) {
        name_by_shape(arena, groups);
        return groups;
    }
    grouping.detail = TERSE;
    return group_parameters(&grouping);
}
