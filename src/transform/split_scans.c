/* Each value is there whole, in pieces or both; whichever form a reader lacks is made from the other. */
#include "shardplan/transform/split_scans.h"

#include <inttypes.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/sources.h"
#include "shardplan/base/map.h"
#include "shardplan/transform/copy.h"
#include "shardplan/transform/make.h"
#include "shardplan/transform/resize.h"

struct pieced {
    struct stack stack;
    struct value **at;
};

struct splitter {
    struct arena *arena;
    struct stacks stacks;
    struct copier copier;
    struct region *entry;
    /* By value id. */
    struct value **whole;
    struct pieced *pieced;
    struct map first_trips; /* of the pieces of loops, by their address */
    struct split_graph split;
};

static struct piece piece_range(struct shape shape, struct stack stack, int piece)
{
    int64_t unit = shape.size[stack.dimension] / stack.cut->scan->trips;
    return (struct piece){0, stack.dimension, unit * stack.cut->bounds[piece],
                          unit * stack.cut->bounds[piece + 1]};
}

static struct shape piece_shape(struct arena *arena, struct shape shape, struct stack stack, int piece)
{
    struct piece range = piece_range(shape, stack, piece);
    return shape_with_size(arena, shape, stack.dimension, range.limit - range.start);
}

static const char *piece_name(struct arena *arena, const char *name, const struct scan_cut *cut, int piece)
{
    return name ? arena_printf(arena, "%s[%d:%d]", name, cut->bounds[piece], cut->bounds[piece + 1]) : NULL;
}

static struct value *whole_of(struct splitter *s, const struct value *value)
{
    if (!s->whole[value->id]) {
        struct pieced pieced = s->pieced[value->id];
        struct value *joined = make_op(maker_for(s->arena, s->entry, value), OP_CONCATENATE, value->shape,
                                       pieced.at, pieced.stack.cut->pieces);
        attr_set(s->arena, joined->instr, ATTR_DIMENSIONS, (const int64_t[]){pieced.stack.dimension}, 1);
        s->whole[value->id] = joined;
    }
    return s->whole[value->id];
}

static struct value *slice_of(struct splitter *s, const struct value *value, struct stack stack, int piece)
{
    struct value *whole = whole_of(s, value);
    struct value *slice = make_op(maker_for(s->arena, s->entry, value), OP_SLICE,
                                  piece_shape(s->arena, value->shape, stack, piece), &whole, 1);
    struct piece range = piece_range(value->shape, stack, piece);
    int64_t starts[MAX_RANK], limits[MAX_RANK], strides[MAX_RANK];
    for (int d = 0; d < value->shape.rank; d++) {
        starts[d] = d == stack.dimension ? range.start : 0;
        limits[d] = d == stack.dimension ? range.limit : value->shape.size[d];
        strides[d] = 1;
    }
    attr_set(s->arena, slice->instr, ATTR_SLICE_STARTS, starts, value->shape.rank);
    attr_set(s->arena, slice->instr, ATTR_SLICE_LIMITS, limits, value->shape.rank);
    attr_set(s->arena, slice->instr, ATTR_SLICE_STRIDES, strides, value->shape.rank);
    return slice;
}

static bool same_stack(struct stack a, struct stack b)
{
    return a.cut == b.cut && a.dimension == b.dimension;
}

/* The scalar that all of the array's elements equal, or NULL. */
static const struct value *filler_of(const struct value *value)
{
    while (value->shape.rank > 0 && (value->instr->op == OP_BROADCAST || value->instr->op == OP_RESHAPE))
        value = value->instr->operands[0];
    return value->shape.rank == 0 ? value : NULL;
}

static struct value *piece_of(struct splitter *s, const struct value *value, struct stack stack, int piece)
{
    if (same_stack(s->pieced[value->id].stack, stack))
        return s->pieced[value->id].at[piece];
    if (!filler_of(value))
        return slice_of(s, value, stack, piece);
    return make_full(maker_for(s->arena, s->entry, value), piece_shape(s->arena, value->shape, stack, piece),
                     whole_of(s, filler_of(value)));
}

static void add_piece(struct splitter *s, const struct value *value, struct stack stack, int piece,
                      struct value *made)
{
    struct pieced *pieced = &s->pieced[value->id];
    if (!pieced->at)
        *pieced = (struct pieced){stack, NEW(s->arena, struct value *, stack.cut->pieces)};
    made->shape = piece_shape(s->arena, value->shape, stack, piece);
    pieced->at[piece] = made;
}

static struct instr *copy_piece(struct splitter *s, const struct instr *instr, const struct scan_cut *cut,
                                int piece)
{
    struct instr *copy = copy_instr(&s->copier, instr, s->entry);
    copy->name = piece_name(s->arena, copy->name, cut, piece);
    for (int i = 0; i < copy->result_count; i++) {
        copy->results[i].name = piece_name(s->arena, copy->results[i].name, cut, piece);
        copy->results[i].label = piece_name(s->arena, copy->results[i].label, cut, piece);
    }
    return copy;
}

static void split_op(struct splitter *s, const struct instr *instr, struct stacked_op op)
{
    struct value **operands = NEW(s->arena, struct value *, instr->operand_count);
    for (int piece = 0; piece < op.cut->pieces; piece++) {
        for (int i = 0; i < instr->operand_count; i++)
            operands[i] = op.dimensions[i] < 0 ? whole_of(s, instr->operands[i])
                                               : piece_of(s, instr->operands[i],
                                                          (struct stack){op.cut, op.dimensions[i]}, piece);
        struct instr *copy = copy_piece(s, instr, op.cut, piece);
        for (int i = 0; i < instr->operand_count; i++)
            copy->operands[i] = operands[i];
        for (int i = 0; i < instr->result_count; i++) {
            const struct value *result = &instr->results[i];
            struct stack stack = {op.cut, op.dimensions[instr->operand_count + i]};
            struct value **total = &s->whole[result->id];
            if (stack.dimension >= 0)
                add_piece(s, result, stack, piece, &copy->results[i]);
            else
                *total = *total ? make_binary(maker_for(s->arena, s->entry, result), piece_combiner(instr),
                                              *total, &copy->results[i])
                                : &copy->results[i];
        }
        instr_resize(s->arena, copy, instr);
    }
}

static struct value *number_like(struct maker maker, const struct value *like, int number)
{
    return make_constant(maker, like->shape.type, number);
}

/* The counter of a piece starts from 0, so that equal pieces are equal loops. */
static void fill_body(struct splitter *s, const struct scan *scan, struct instr *loop, int first_trip,
                      int trips)
{
    const struct region *from = scan->loop->regions[WHILE_BODY];
    struct region *body = loop->regions[WHILE_BODY];
    for (int i = 0; i < from->parameter_count; i++)
        copy_instr(&s->copier, from->instrs.at[i], body)->results->shape = loop->results[i].shape;
    struct value *trip = region_parameter(body, scan->counter);
    struct maker maker = maker_for(s->arena, body, trip);
    struct value *entry =
        scan->reversed ? make_binary(maker, OP_SUBTRACT, number_like(maker, trip, trips - 1), trip) : trip;
    struct value *next = make_binary(maker, OP_ADD, trip, number_like(maker, trip, 1));
    s->copier.twins[region_parameter(from, scan->counter)->id] =
        make_binary(maker, OP_ADD, trip, number_like(maker, trip, first_trip));
    for (int i = from->parameter_count; i < from->instrs.count; i++)
        copy_instr(&s->copier, from->instrs.at[i], body);
    region_return(body)->operands[scan->counter] = next;
    EACH (walk, scan->walks) {
        EACH (original, walk->accesses) {
            struct instr *access = s->copier.twins[(*original)->results->id]->instr;
            struct value **start = &access->operands[start_operand(access, walk->dimension)];
            *start = entry;
            if (access->op == OP_DYNAMIC_UPDATE_SLICE)
                access->results->shape = loop->results[walk->slot].shape;
        }
    }
}

static void fill_condition(struct splitter *s, const struct scan *scan, struct instr *loop, int trips)
{
    const struct region *from = scan->loop->regions[WHILE_CONDITION];
    struct region *condition = loop->regions[WHILE_CONDITION];
    for (int i = 0; i < from->parameter_count; i++)
        copy_instr(&s->copier, from->instrs.at[i], condition)->results->shape = loop->results[i].shape;
    struct value *trip = region_parameter(condition, scan->counter);
    struct maker maker = maker_for(s->arena, condition, trip);
    s->copier.twins[region_return(from)->operands[0]->id] =
        make_compare(maker, DIRECTION_LT, trip, number_like(maker, trip, trips));
    copy_instr(&s->copier, region_return(from), condition);
    if (attr_ints(loop, ATTR_TRIP_COUNT).count)
        attr_set(s->arena, loop, ATTR_TRIP_COUNT, (const int64_t[]){trips}, 1);
}

static const struct walk *walk_of(const struct scan *scan, const struct value *array, int slot)
{
    EACH (walk, scan->walks)
        if (walk->array == array && walk->slot == slot)
            return walk;
    return NULL;
}

/* `carried` has the slots that are no stack, as the piece before has left them. */
static void make_loop_piece(struct splitter *s, struct stacked_op op, int piece, struct value **carried)
{
    const struct instr *from = op.scan->loop;
    const int *bounds = op.cut->bounds;
    int trips = bounds[piece + 1] - bounds[piece];
    int *first_trip = NEW(s->arena, int, 1);
    *first_trip = op.scan->reversed ? op.scan->trips - bounds[piece + 1] : bounds[piece];
    struct value_list captured = captured_values(s->arena, from->regions, from->region_count);
    EACH (value, captured) {
        const struct walk *walk = walk_of(op.scan, *value, -1);
        s->copier.twins[(*value)->id] =
            walk ? piece_of(s, *value, (struct stack){op.cut, walk->dimension}, piece) : whole_of(s, *value);
    }
    struct instr *loop = instr_copy(s->arena, from);
    loop->origin = loop;
    loop->derived_from = from;
    loop->name = piece_name(s->arena, from->name, op.cut, piece);
    const struct value *counter = &from->results[op.scan->counter];
    carried[op.scan->counter] = number_like(maker_for(s->arena, s->entry, counter), counter, 0);
    for (int i = 0; i < from->result_count; i++) {
        const struct walk *walk = walk_of(op.scan, from->operands[i], i);
        struct stack stack = {op.cut, walk ? walk->dimension : -1};
        loop->operands[i] = walk         ? piece_of(s, from->operands[i], stack, piece)
                            : carried[i] ? carried[i]
                                         : whole_of(s, from->operands[i]);
        loop->results[i].name = piece_name(s->arena, from->results[i].name, op.cut, piece);
        if (walk)
            add_piece(s, &from->results[i], stack, piece, &loop->results[i]);
        else
            carried[i] = s->whole[from->results[i].id] = &loop->results[i];
    }
    for (int i = 0; i < from->region_count; i++)
        loop->regions[i] =
            region_new(s->arena, piece_name(s->arena, from->regions[i]->name, op.cut, piece), loop);
    fill_condition(s, op.scan, loop, trips);
    fill_body(s, op.scan, loop, *first_trip, trips);
    region_append(s->arena, s->entry, loop);
    *map_slot(&s->first_trips, &loop, sizeof(struct instr *)) = first_trip;
}

static void split_loop(struct splitter *s, struct stacked_op op)
{
    const struct instr *loop = op.scan->loop;
    struct value **carried = NEW(s->arena, struct value *, loop->result_count);
    for (int i = 0; i < op.cut->pieces; i++)
        make_loop_piece(s, op, op.scan->reversed ? op.cut->pieces - 1 - i : i, carried);
    const struct value *counter = &loop->results[op.scan->counter];
    s->whole[counter->id] = number_like(maker_for(s->arena, s->entry, counter), counter, op.scan->trips);
}

static void copy_whole(struct splitter *s, const struct instr *instr)
{
    struct value_list reads = instr_reads(s->arena, instr);
    EACH (value, reads)
        s->copier.twins[(*value)->id] = whole_of(s, *value);
    struct instr *copy = copy_instr(&s->copier, instr, s->entry);
    for (int i = 0; i < instr->result_count; i++)
        s->whole[instr->results[i].id] = &copy->results[i];
}

static int piece_count(struct stack stack)
{
    return stack.cut ? stack.cut->pieces : 1;
}

static void list_piece(struct splitter *s, struct pieces *list, int position, const struct value *value,
                       struct stack stack, int piece)
{
    struct piece range =
        stack.cut ? piece_range(value->shape, stack, piece) : (struct piece){.dimension = -1};
    range.position = position;
    PUSH(s->arena, *list, range);
}

/* Returns, by parameter of the whole, the number of its first piece. */
static const int *split_inputs(struct splitter *s, struct graph *graph)
{
    const struct graph *from = s->copier.from;
    int *first = NEW(s->arena, int, from->entry->parameter_count);
    for (int i = 0; i < from->entry->parameter_count; i++) {
        const struct value *input = region_parameter(from->entry, i);
        struct stack stack = s->stacks.values[input->id];
        first[i] = s->entry->parameter_count;
        for (int piece = 0; piece < piece_count(stack); piece++) {
            list_piece(s, &s->split.inputs, i, input, stack, piece);
            if (stack.cut)
                add_piece(s, input, stack, piece, copy_piece(s, input->instr, stack.cut, piece)->results);
            else
                copy_whole(s, input->instr);
        }
    }
    graph->inputs = NEW(s->arena, struct input, s->split.inputs.count);
    for (int i = 0; i < s->split.inputs.count; i++)
        graph->inputs[i] = from->inputs[s->split.inputs.at[i].position];
    return first;
}

static void split_outputs(struct splitter *s, struct graph *graph, const int *first_input)
{
    const struct graph *from = s->copier.from;
    const struct instr *end = region_return(from->entry);
    VEC(struct output) outputs = {0};
    struct value_list returned = {0};
    for (int i = 0; i < end->operand_count; i++) {
        const struct value *value = end->operands[i], *tied = tied_input(from, i);
        bool follows_tie = tied && shape_same_sizes(tied->shape, value->shape);
        struct stack stack = s->stacks.values[follows_tie ? tied->id : value->id];
        for (int piece = 0; piece < piece_count(stack); piece++) {
            struct output output = from->outputs[i];
            output.label = stack.cut ? piece_name(s->arena, output.label, stack.cut, piece) : output.label;
            bool stays_tied = tied && same_stack(stack, s->stacks.values[tied->id]);
            output.tied = stays_tied ? first_input[output.tied] + piece : -1;
            PUSH(s->arena, outputs, output);
            PUSH(s->arena, returned, stack.cut ? piece_of(s, value, stack, piece) : whole_of(s, value));
            list_piece(s, &s->split.outputs, i, value, stack, piece);
        }
    }
    struct instr *copy = instr_copy(s->arena, end);
    copy->origin = copy;
    copy->operands = returned.at;
    copy->operand_count = returned.count;
    region_append(s->arena, s->entry, copy);
    graph->outputs = outputs.at;
}

/* Later transforms then name the ops of this graph as their sources. */
static void note_origins(struct splitter *s, struct graph *graph)
{
    struct piece_origin *origins = NEW(s->arena, struct piece_origin, graph->instrs.count);
    EACH (instr, graph->instrs) {
        const int *trip = map_get(&s->first_trips, instr, sizeof(struct instr *));
        origins[(*instr)->id] = (struct piece_origin){(*instr)->derived_from, trip ? *trip : 0};
        (*instr)->derived_from = NULL;
    }
    s->split.origins = origins;
}

struct split_graph graph_split_scans(struct arena *arena, const struct graph *graph, struct scan_cuts cuts)
{
    struct graph *made = graph_like(arena, graph);
    struct splitter s = {.arena = arena,
                         .stacks = stacks_analyse(arena, graph, cuts),
                         .copier = copier_new(arena, graph),
                         .entry = made->entry,
                         .whole = NEW(arena, struct value *, graph->values.count),
                         .pieced = NEW(arena, struct pieced, graph->values.count),
                         .first_trips = {.arena = arena},
                         .split = {.graph = made}};
    const int *first_input = split_inputs(&s, made);
    for (int i = graph->entry->parameter_count; i < graph->entry->instrs.count - 1; i++) {
        const struct instr *instr = graph->entry->instrs.at[i];
        struct stacked_op op = s.stacks.ops[instr->id];
        if (!op.cut)
            copy_whole(&s, instr);
        else if (op.scan)
            split_loop(&s, op);
        else
            split_op(&s, instr, op);
    }
    split_outputs(&s, made, first_input);
    graph_settle(arena, made);
    note_origins(&s, made);
    return s.split;
}
