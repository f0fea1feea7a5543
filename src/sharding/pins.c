/* Binds the program's annotations, and then the user's pins, to values. */
#include "shardplan/sharding/pins.h"

#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/base/suggest.h"
#include "shardplan/base/token.h"
#include "shardplan/sharding/notation.h"

/* Something that a pin can name: a value, or a result of the program. */
struct target {
    const char *name, *label; /* either may be NULL */
    const struct value *value;
    const struct pin **pin;
    bool has_op_label;
    bool is_taken; /* by a later pin */
};

/* A list of the targets with one name or label. */
struct namesake {
    struct target *target;
    const struct namesake *next;
};

struct parsed_annotation {
    struct pin pin;
    int rank;
};

struct binder {
    struct notation notation;
    struct map annotations[2]; /* parsed, by text: ordinary ones, and a shard_map's */
    VEC(struct target) targets;
    struct map namesakes;
    struct pins *pins;
};

/* What became of one pin's matches. */
struct tally {
    int matched, suited;
    const struct target *unsuited;
};

bool pin_allows(const struct pin *pin, spec s)
{
    if (!pin)
        return true;
    unsigned further = spec_used(s) & ~spec_used(pin->spec);
    if (!spec_extends(s, pin->spec) || further & pin->replicated)
        return false;
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (further >> axis & 1 && !(pin->open >> spec_dimension_of(s, axis) & 1))
            return false;
    return true;
}

/* People copy a name from the program with its %. */
static const char *without_sigil(const char *glob)
{
    return glob + (*glob == '%');
}

static bool either_matches(const char *glob, const char *name, const char *label)
{
    return (name && glob_matches(without_sigil(glob), name)) || (label && glob_matches(glob, label));
}

bool value_matches(const char *glob, const struct value *value, bool by_label)
{
    return either_matches(glob, value->name, by_label ? value->label : NULL);
}

bool has_op_label(const struct graph *graph, const struct value *value)
{
    return graph->format == FORMAT_STABLEHLO && value->instr->id >= graph->entry->parameter_count;
}

bool glob_reaches_ops(const struct graph *graph, const char *glob)
{
    EACH (value, graph->values)
        if (either_matches(glob, (*value)->name, has_op_label(graph, *value) ? NULL : (*value)->label))
            return false;
    for (int i = 0; i < region_return(graph->entry)->operand_count; i++)
        if (either_matches(glob, NULL, graph->outputs[i].label))
            return false;
    return true;
}

static bool wrong_rank(const struct pin *pin, int rank, const struct value *value, struct diag *diag)
{
    return diag_error(diag, pin->place, "%.200s is for an array of rank %d, but '%s' is %s", pin->text, rank,
                      value->name, shape_text(diag->arena, value->shape)) ||
           diag_hint(diag, "give the spec one entry for each dimension, with - for a whole one");
}

/* A shard_map's body is fixed to the shapes that its annotations give, so none of their dimensions is open.
 */
static bool bind_annotation(struct binder *binder, const struct annotation *annotation,
                            const struct value *value, bool is_manual, const struct pin **slot)
{
    if (!annotation->text)
        return true;
    struct notation notation = binder->notation;
    notation.exact_sizes = is_manual;
    struct parsed_annotation *parsed = map_find(&binder->annotations[is_manual], annotation->text);
    if (!parsed) {
        parsed = NEW(notation.arena, struct parsed_annotation, 1);
        parsed->pin = (struct pin){.text = annotation->text, .place = annotation->place};
        if (!pin_parse(&notation, &parsed->pin, &parsed->rank))
            return false;
        map_put(&binder->annotations[is_manual], annotation->text, parsed);
    }
    struct pin *pin = COPY(notation.arena, struct pin, &parsed->pin, 1);
    pin->text = annotation->text;
    pin->place = annotation->place;
    pin->open = is_manual ? 0 : pin->open;
    *slot = pin;
    binder->pins->any_order |= !spec_in_mesh_order(pin->spec);
    return parsed->rank == ANY_RANK || parsed->rank == value->shape.rank ||
           wrong_rank(pin, parsed->rank, value, notation.diag);
}

static bool bind_operand_annotations(struct binder *binder, const struct instr *instr)
{
    const struct pin **slots = NEW(binder->notation.arena, const struct pin *, instr->operand_count);
    binder->pins->operands[instr->id] = slots;
    for (int i = 0; instr->operand_annotations && i < instr->operand_count; i++)
        if (!bind_annotation(binder, &instr->operand_annotations[i], instr->operands[i], true, &slots[i]))
            return false;
    return true;
}

static bool bind_annotations(struct binder *binder, const struct graph *graph, bool only_manual)
{
    EACH (each, graph->values) {
        const struct value *value = *each;
        bool is_manual = value->instr->op == OP_MANUAL;
        if ((is_manual || !only_manual) &&
            !bind_annotation(binder, &value->annotation, value, is_manual, &binder->pins->values[value->id]))
            return false;
    }
    EACH (instr, graph->instrs)
        if ((*instr)->op == OP_MANUAL && !bind_operand_annotations(binder, *instr))
            return false;
    const struct instr *results = region_return(graph->entry);
    for (int i = 0; !only_manual && i < results->operand_count; i++)
        if (!bind_annotation(binder, &graph->outputs[i].annotation, results->operands[i], false,
                             &binder->pins->outputs[i]))
            return false;
    return true;
}

static void warn_if_all_replicated(const struct binder *binder, const struct graph *graph)
{
    int arrays = 0;
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        const struct value *parameter = region_parameter(graph->entry, i);
        const struct pin *pin = binder->pins->values[parameter->id];
        if (parameter->shape.rank &&
            (!pin || pin->text != parameter->annotation.text || pin->spec != SPEC_WHOLE || pin->open))
            return;
        arrays += parameter->shape.rank > 0;
    }
    if (arrays && mesh_split_axes(binder->notation.mesh))
        diag_warn(binder->notation.diag, "replicated-marks", NULL,
                  "the program's own shardings replicate every parameter; --ignore-shardings frees them");
}

const struct value *largest_held_by_annotation(const struct graph *graph, const struct mesh *mesh,
                                               const struct pins *pins)
{
    const struct value *largest = NULL;
    int64_t most = 0;
    EACH (each, graph->values) {
        const struct value *value = *each;
        const struct pin *pin = pins->values[value->id];
        if (!pin || pin->text != value->annotation.text || pin->open || value->instr->op == OP_MANUAL ||
            spec_used(pin->spec) == mesh_split_axes(mesh) || shape_elements(value->shape) <= 1)
            continue;
        if (shard_bytes(mesh, value->shape, pin->spec) > most) {
            largest = value;
            most = shard_bytes(mesh, value->shape, pin->spec);
        }
    }
    return largest;
}

static void add_namesake(struct binder *binder, const char *name, struct target *target)
{
    if (!name)
        return;
    struct namesake *namesake = NEW(binder->notation.arena, struct namesake, 1);
    *namesake = (struct namesake){target, map_find(&binder->namesakes, name)};
    map_put(&binder->namesakes, name, namesake);
}

static void list_targets(struct binder *binder, const struct graph *graph)
{
    struct arena *arena = binder->notation.arena;
    const struct instr *results = region_return(graph->entry);
    EACH (value, graph->values)
        PUSH(arena, binder->targets,
             (struct target){(*value)->name, (*value)->label, *value, &binder->pins->values[(*value)->id],
                             has_op_label(graph, *value), false});
    for (int i = 0; i < results->operand_count; i++)
        PUSH(arena, binder->targets,
             (struct target){NULL, graph->outputs[i].label, results->operands[i], &binder->pins->outputs[i],
                             false, false});
    EACH (target, binder->targets) {
        add_namesake(binder, target->name, target);
        add_namesake(binder, target->has_op_label ? NULL : target->label, target);
    }
}

static bool pin_target(struct binder *binder, const struct pin *pin, int rank, struct target *target,
                       struct tally *tally)
{
    bool suits = rank == ANY_RANK || rank == target->value->shape.rank;
    tally->matched++;
    tally->suited += suits;
    if (!suits && !target->is_taken && !tally->unsuited)
        tally->unsuited = target;
    if (!suits || target->is_taken)
        return true;
    target->is_taken = true;
    if (!target->name || target->value->instr->op != OP_MANUAL || !*target->pin) {
        *target->pin = pin;
        return true;
    }
    struct diag *diag = binder->notation.diag;
    return pin_allows(pin, (*target->pin)->spec) ||
           diag_fail(diag, STATUS_NO_PLAN, pin->place,
                     "no plan meets the pins (proved): a shard_map fixes '%s' as %s", target->name,
                     (*target->pin)->text) ||
           diag_hint(diag, "change its out_specs, or pin a value that follows it");
}

static bool matches_nothing(const struct binder *binder, const struct pin_request *request)
{
    struct diag *diag = binder->notation.diag;
    VEC(const char *) names = {0};
    const char *label = NULL;
    EACH (target, binder->targets) {
        PUSH(binder->notation.arena, names, target->name);
        PUSH(binder->notation.arena, names, target->label);
        label = label || !target->name ? label : target->label;
    }
    const char *near = suggest(request->match, names.at, names.count);
    diag_error(diag, request->place, "the pin '%.200s' matches no value", request->match);
    if (near && label)
        return diag_hint(diag, "did you mean '%s'?", near);
    if (label)
        return diag_hint(
            diag, "a glob must match a whole name, or a whole label such as %s; only * and ? are special",
            label);
    return diag_hint(diag,
                     "%sthis graph has names but no labels; for those, export it from JAX with "
                     "as_text(debug_info=True)",
                     near ? arena_printf(diag->arena, "did you mean '%s'? ", near) : "");
}

/* Several may come from one flag. */
static bool name_pin(const struct pin_request *request, struct diag *diag)
{
    diag->message = arena_printf(diag->arena, "%s, in the pin '%.200s=%.200s'", diag->message, request->match,
                                 request->spec);
    return false;
}

static bool bind_pin(struct binder *binder, const struct pin_request *request)
{
    struct notation notation = binder->notation;
    struct pin *pin = NEW(notation.arena, struct pin, 1);
    struct tally tally = {0};
    int rank;
    *pin = (struct pin){.text = request->spec, .place = request->place};
    notation.graph = NULL;
    if (!pin_parse(&notation, pin, &rank))
        return name_pin(request, notation.diag);
    binder->pins->any_order |= !spec_in_mesh_order(pin->spec);
    if (strpbrk(request->match, "*?") || !map_find(&binder->namesakes, without_sigil(request->match))) {
        bool ops_too = glob_reaches_ops(binder->notation.graph, request->match);
        EACH (target, binder->targets)
            if (either_matches(request->match, target->name,
                               ops_too || !target->has_op_label ? target->label : NULL) &&
                !pin_target(binder, pin, rank, target, &tally))
                return false;
    } else {
        const struct namesake *each = map_find(&binder->namesakes, without_sigil(request->match));
        for (; each; each = each->next)
            if (!pin_target(binder, pin, rank, each->target, &tally))
                return false;
    }
    if (!tally.matched)
        return matches_nothing(binder, request);
    if (tally.unsuited && !tally.suited)
        return wrong_rank(pin, rank, tally.unsuited->value, notation.diag);
    if (tally.unsuited)
        diag_warn(notation.diag, "pin-rank", tally.unsuited->value->name,
                  "the pin '%s' leaves out the values that are not of rank %d, such as '%s'", request->match,
                  rank, tally.unsuited->value->name);
    return true;
}

bool pins_bind(struct arena *arena, const struct graph *graph, const struct mesh *mesh,
               const struct options *options, struct pins *pins, struct diag *diag)
{
    *pins = (struct pins){
        .values = NEW(arena, const struct pin *, graph->values.count),
        .outputs = NEW(arena, const struct pin *, region_return(graph->entry)->operand_count),
        .operands = NEW(arena, const struct pin **, graph->instrs.count),
    };
    struct binder binder = {
        .notation = {.arena = arena, .mesh = mesh, .graph = graph, .diag = diag},
        .annotations = {{.arena = arena}, {.arena = arena}},
        .namesakes = {.arena = arena},
        .pins = pins,
    };
    if (!bind_annotations(&binder, graph, options->ignore_shardings))
        return false;
    if (options->pins.count)
        list_targets(&binder, graph);
    for (int i = options->pins.count - 1; i >= 0; i--)
        if (!bind_pin(&binder, &options->pins.at[i]))
            return false;
    warn_if_all_replicated(&binder, graph);
    return options->ignore_shardings || pins_bind_groups(arena, graph, pins, diag);
}
