/* Turns another plan's arguments and results into pins. They are stored like any others, so the new plan can
 * be checked without the old. */
#include "shardplan/report/like.h"

#include <limits.h>
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/report/paths.h"

struct signature {
    struct named_arrays arguments, results;
};

/* Without a label, a name is the user's up to the number that XLA puts after it. */
static const char *path_of(struct arena *arena, const char *label, const char *name)
{
    const char *dot = strrchr(name, '.');
    bool is_numbered = dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
    return label ? label : is_numbered ? arena_strndup(arena, name, (size_t)(dot - name)) : name;
}

/* Types do not count, as weights are often served in a narrower one. A scalar has no spec to share. */
static void add_array(struct arena *arena, struct named_arrays *arrays, const char *path, const char *shape,
                      int first_use, const void *owner)
{
    const char *sizes = strchr(shape, '[');
    if (sizes && strcmp(sizes, "[]") != 0)
        PUSH(arena, *arrays, (struct named_array){path, sizes, first_use, owner, NULL, 0});
}

/* The owners are the entries. */
static struct signature stored_signature(struct arena *arena, const struct report *report)
{
    struct signature signature = {0};
    struct map first_user = {.arena = arena};
    for (int i = report->values.count - 1; i >= 0; i--)
        EACH (operand, report->values.at[i].operands)
            map_put(&first_user, operand->name, &report->values.at[i]);
    EACH (input, report->inputs) {
        const struct report_value *user = map_find(&first_user, input->name);
        add_array(arena, &signature.arguments, path_of(arena, input->label, input->name), input->shape,
                  user ? (int)(user - report->values.at) : INT_MAX, input);
    }
    EACH (output, report->outputs)
        add_array(arena, &signature.results, path_of(arena, output->label, output->name), output->shape, 0,
                  output);
    return signature;
}

static void count_name(struct map *seen, struct map *repeated, const char *name)
{
    if (name)
        map_put(map_find(seen, name) ? repeated : seen, name, seen);
}

static struct map repeated_names(struct arena *arena, const struct graph *graph)
{
    struct map seen = {.arena = arena}, repeated = {.arena = arena};
    EACH (value, graph->values) {
        count_name(&seen, &repeated, (*value)->name);
        count_name(&seen, &repeated, (*value)->label);
    }
    for (int i = 0; i < region_return(graph->entry)->operand_count; i++)
        count_name(&seen, &repeated, graph->outputs[i].label);
    return repeated;
}

/* A label outlives a renumbering, so it is the better glob if it names nothing else. */
static const char *glob_for(const struct map *repeated, const char *label, const struct value *value)
{
    return label && !strpbrk(label, "*?") && !map_find(repeated, label) ? label : value->name;
}

/* The owners are globs that pin them. A tied result is left to its argument. */
static struct signature own_signature(struct arena *arena, const struct graph *graph)
{
    struct signature signature = {0};
    struct map repeated = repeated_names(arena, graph);
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        const struct value *input = region_parameter(graph->entry, i);
        add_array(arena, &signature.arguments, path_of(arena, input->label, input->name),
                  shape_text(arena, input->shape), input->uses.count ? input->uses.at->instr->id : INT_MAX,
                  glob_for(&repeated, input->label, input));
    }
    const struct instr *end = region_return(graph->entry);
    for (int i = 0; i < end->operand_count; i++) {
        const struct value *output = end->operands[i];
        const char *label = graph->outputs[i].label;
        if (graph->outputs[i].tied < 0)
            add_array(arena, &signature.results, path_of(arena, label, output->name),
                      shape_text(arena, output->shape), 0, glob_for(&repeated, label, output));
    }
    return signature;
}

/* Arguments are shared, or come from the other program, as a cache does from a prefill. Results are made for
 * the other program, as by an initialiser, unless the two are versions of one function. */
static void pair_signatures(struct signature ours, struct signature theirs, bool same_function)
{
    pair_path_endings(ours.arguments, theirs.arguments);
    pair_path_endings(ours.arguments, theirs.results);
    if (same_function)
        pair_equal_paths(ours.results, theirs.results);
    EACH (array, theirs.arguments)
        array->twin = NULL;
    pair_path_endings(ours.results, theirs.arguments);
}

static int add_pins(struct arena *arena, struct named_arrays arrays, const struct report *other,
                    struct options *options)
{
    int before = options->pins.count;
    EACH (array, arrays) {
        const struct report_value *entry = array->twin ? array->twin->owner : NULL;
        if (entry)
            PUSH(arena, options->pins,
                 (struct pin_request){array->owner,
                                      spec_text(arena, other->mesh, entry->spec.spec, entry->spec.rank),
                                      {.file = other->file, .line = entry->line}});
    }
    return options->pins.count - before;
}

/* NULL if there are none. */
static const char *unmatched_names(struct arena *arena, struct named_arrays arrays)
{
    VEC(const char *) names = {0};
    EACH (array, arrays)
        if (!array->twin)
            PUSH(arena, names, array->path);
    return names.count ? brief_names(arena, names.at, names.count) : NULL;
}

static void warn_of_unmatched(struct named_arrays arrays, int matched, const char *what, struct diag *diag)
{
    if (matched < arrays.count)
        diag_warn(
            diag, "like-unmatched", NULL,
            "%d of %d %s match nothing in the other plan by label and shape, and are planned freely: %s",
            arrays.count - matched, arrays.count, what, unmatched_names(diag->arena, arrays));
}

bool pin_like(struct arena *arena, const struct graph *graph, const struct mesh *mesh,
              const struct report *other, struct options *options, struct diag *diag)
{
    struct place place = {.file = other->file};
    const char *had = mesh_text(arena, other->mesh), *wanted = mesh_text(arena, mesh);
    if (strcmp(had, wanted) != 0)
        return diag_error(diag, place, "this plan is for the mesh %s, not %s", had, wanted) ||
               diag_hint(diag, "programs that share arrays need one mesh: give --mesh %s", had);
    graph = graph_bind(arena, graph, &(struct bindings){.ties = options->bindings.ties}, diag);
    if (!graph)
        return false;
    struct signature ours = own_signature(arena, graph), theirs = stored_signature(arena, other);
    pair_signatures(ours, theirs, strcmp(graph->name, other->graph_name) == 0);

    __typeof__(options->pins) given = options->pins;
    memset(&options->pins, 0, sizeof options->pins);
    int arguments = add_pins(arena, ours.arguments, other, options),
        results = add_pins(arena, ours.results, other, options);
    EACH (pin, given)
        PUSH(arena, options->pins, *pin);
    if (!arguments && !results) {
        const char *known = unmatched_names(arena, theirs.arguments);
        return diag_error(diag, place, "no argument or result has the label and shape of one in this plan") ||
               diag_hint(diag, "it has %s; labels come from as_text(debug_info=True)",
                         known ? known : "none");
    }
    if (arguments) /* else it is an initialiser, whose seed is its own */
        warn_of_unmatched(ours.arguments, arguments, "arguments", diag);
    if (results)
        warn_of_unmatched(ours.results, results, "results", diag);
    return true;
}
