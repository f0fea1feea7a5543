/* The builder itself, its constants and its elementwise ops. */
#include "shardplan/transform/build.h"

#include <assert.h>
#include <string.h>

#include "shardplan/ops/hlo.h"
#include "shardplan/transform/finish.h"

struct build build_new(struct arena *arena, struct diag *diag)
{
    return (struct build){arena, diag, "main", .splats = {.arena = arena}, .reducers = {.arena = arena}};
}

void build_forget_constants(struct build *b)
{
    b->splats = (struct map){.arena = b->arena};
}

void build_output(struct build *b, struct value *value, const char *label, const struct value *replaces)
{
    PUSH(b->arena, b->results, value);
    PUSH(b->arena, b->outputs, (struct output){.label = label, .tied = replaces ? replaces->instr->id : -1});
}

static struct hlo_type tuple_of(struct arena *arena, struct value *const *values, int count)
{
    struct hlo_type *types = NEW(arena, struct hlo_type, count);
    for (int i = 0; i < count; i++)
        types[i] = hlo_array(values[i]->shape);
    return hlo_tuple(types, count);
}

struct graph *build_finish(struct build *b, const char *name)
{
    struct arena *arena = b->arena;
    struct graph *graph = NEW(arena, struct graph, 1);
    *graph = (struct graph){.name = name,
                            .format = FORMAT_JSON,
                            .entry = region_new(arena, name, NULL),
                            .inputs = NEW(arena, struct input, b->parameters.count),
                            .outputs = b->outputs.at};
    build_instr(b, OP_RETURN, b->results.at, b->results.count, 0);
    struct value **inputs = NEW(arena, struct value *, b->parameters.count);
    EACH (parameter, b->parameters) {
        inputs[graph->entry->parameter_count] = (*parameter)->results;
        region_append(arena, graph->entry, *parameter);
    }
    EACH (instr, b->body)
        region_append(arena, graph->entry, *instr);
    EACH (output, b->outputs)
        if (output->tied >= 0)
            graph->inputs[output->tied].donated = true;
    graph->hlo = NEW(arena, struct hlo_module, 1);
    graph->hlo->parameters = tuple_of(arena, inputs, b->parameters.count);
    graph->hlo->result = tuple_of(arena, b->results.at, b->results.count);
    return b->diag->status == STATUS_DONE && graph_finish(arena, graph, b->diag) ? graph : NULL;
}

struct shape build_shape(struct build *b, const struct dtype *type, const char *axes, const int64_t *sizes)
{
    int rank = (int)strlen(axes);
    struct shape shape = {type, rank, rank ? COPY(b->arena, int64_t, sizes, rank) : NULL};
    shape_check_limits(shape, NOWHERE, b->diag);
    return shape;
}

int axis_index(const struct value *value, char axis)
{
    const char *found = strchr(value->axes, axis);
    return found ? (int)(found - value->axes) : -1;
}

int64_t axis_size(const struct value *value, char axis)
{
    assert(axis_index(value, axis) >= 0);
    return value->shape.size[axis_index(value, axis)];
}

struct instr *build_instr(struct build *b, enum op op, struct value *const *operands, int count, int results)
{
    struct instr *instr = instr_new(b->arena, op, count, results);
    for (int i = 0; i < count; i++)
        instr->operands[i] = operands[i];
    for (int i = 0; i < results; i++)
        instr->results[i].id = b->value_count++;
    instr->name = arena_printf(b->arena, "%s.%s", b->scope, op_info(op)->name);
    instr->id = b->parameters.count;
    if (op == OP_PARAMETER)
        PUSH(b->arena, b->parameters, instr);
    else
        PUSH(b->arena, b->body, instr);
    return instr;
}

struct value *build_result(struct instr *instr, int index, struct shape shape, const char *axes)
{
    instr->results[index].shape = shape;
    instr->results[index].axes = axes;
    return &instr->results[index];
}

struct value *build_op(struct build *b, enum op op, struct value *const *operands, int count,
                       struct shape shape, const char *axes)
{
    return build_result(build_instr(b, op, operands, count, 1), 0, shape, axes);
}

struct value *build_parameter(struct build *b, const char *label, const struct dtype *type, const char *axes,
                              const int64_t *sizes)
{
    struct value *value = build_op(b, OP_PARAMETER, NULL, 0, build_shape(b, type, axes, sizes), axes);
    value->instr->name = value->label = label;
    return value;
}

struct value *build_scalar(struct build *b, const struct dtype *type, double number)
{
    const char *literal = arena_printf(b->arena, type->kind == DTYPE_FLOAT ? "%.9g" : "%.0f", number);
    const char *key = arena_printf(b->arena, "%s %s", type->name, literal);
    struct value *value = map_find(&b->splats, key);
    if (!value) {
        value = build_op(b, OP_CONSTANT, NULL, 0, (struct shape){.type = type}, "");
        value->instr->literal = literal;
        value->instr->is_uniform = true;
        value->instr->number = number;
        map_put(&b->splats, key, value);
    }
    return value;
}

struct value *build_splat(struct build *b, const struct value *like, double number)
{
    return build_broadcast(b, build_scalar(b, like->shape.type, number), like->axes, like->shape.size);
}

struct value *build_iota(struct build *b, const char *axes, const int64_t *sizes, char along)
{
    struct value *iota = build_op(b, OP_IOTA, NULL, 0, build_shape(b, dtype_named("s32"), axes, sizes), axes);
    attr_set(b->arena, iota->instr, ATTR_IOTA_DIMENSION, SIZES(axis_index(iota, along)), 1);
    return iota;
}

struct value *build_unary(struct build *b, enum op op, struct value *x)
{
    return build_op(b, op, &x, 1, x->shape, x->axes);
}

static struct value *lined_up(struct build *b, struct value *x, const struct value *like)
{
    return build_broadcast(b, x, like->axes, like->shape.size);
}

struct value *build_binary(struct build *b, enum op op, struct value *x, struct value *y)
{
    const struct value *wide = x->shape.rank >= y->shape.rank ? x : y;
    struct value *left = lined_up(b, x, wide), *right = lined_up(b, y, wide);
    return build_op(b, op, (struct value *[]){left, right}, 2, wide->shape, wide->axes);
}

struct value *build_with(struct build *b, enum op op, struct value *x, double number)
{
    return build_binary(b, op, x, build_scalar(b, x->shape.type, number));
}

struct value *build_compare(struct build *b, enum direction direction, struct value *x, struct value *y)
{
    struct value *truth = build_binary(b, OP_COMPARE, x, y);
    truth->shape.type = dtype_named("pred");
    attr_set(b->arena, truth->instr, ATTR_DIRECTION, SIZES(direction), 1);
    return truth;
}

struct value *build_select(struct build *b, struct value *condition, struct value *yes, struct value *no)
{
    const struct value *wide = yes->shape.rank >= no->shape.rank ? yes : no;
    struct value *operands[] = {condition, yes, no};
    for (int i = 0; i < COUNT(operands); i++)
        operands[i] = lined_up(b, operands[i], wide);
    return build_op(b, OP_SELECT, operands, COUNT(operands), wide->shape, wide->axes);
}

struct value *build_convert(struct build *b, struct value *x, const struct dtype *type)
{
    if (x->shape.type == type)
        return x;
    return build_op(b, OP_CONVERT, &x, 1, (struct shape){type, x->shape.rank, x->shape.size}, x->axes);
}
