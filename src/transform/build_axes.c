/* The builder's ops that move, sum or look up along named axes. */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "shardplan/transform/build.h"

/* Dimension numbers, or sizes. */
struct list {
    int count;
    int64_t at[MAX_RANK];
};

static void set_list(struct build *b, const struct value *value, enum attr_key key, const struct list *list)
{
    attr_set(b->arena, value->instr, key, list->at, list->count);
}

/* Where each of these axes is in the value. */
static struct list indices_in(const struct value *value, const char *axes)
{
    struct list list = {0};
    for (; *axes; axes++) {
        assert(axis_index(value, *axes) >= 0);
        list.at[list.count++] = axis_index(value, *axes);
    }
    return list;
}

/* Each size is that of the first of two values that has the axis. */
static struct shape shape_from(struct build *b, const struct value *x, const struct value *y,
                               const char *axes)
{
    int64_t sizes[MAX_RANK] = {0};
    for (int d = 0; axes[d]; d++)
        sizes[d] = axis_size(axis_index(x, axes[d]) >= 0 ? x : y, axes[d]);
    return build_shape(b, x->shape.type, axes, sizes);
}

static struct shape resized(struct build *b, const struct value *x, char axis, int64_t size)
{
    int64_t sizes[MAX_RANK] = {0};
    for (int d = 0; d < x->shape.rank; d++)
        sizes[d] = x->axes[d] == axis ? size : x->shape.size[d];
    return build_shape(b, x->shape.type, x->axes, sizes);
}

/* The letters of `axes` that are in `set`, or that are not. */
static const char *filter(struct build *b, const char *axes, const char *set, bool is_in)
{
    char *kept = NEW(b->arena, char, strlen(axes) + 1), *end = kept;
    for (; *axes; axes++)
        if ((strchr(set, *axes) != NULL) == is_in)
            *end++ = *axes;
    return kept;
}

struct value *build_broadcast(struct build *b, struct value *x, const char *axes, const int64_t *sizes)
{
    if (strcmp(x->axes, axes) == 0)
        return x;
    struct value *wide = build_op(b, OP_BROADCAST, &x, 1, build_shape(b, x->shape.type, axes, sizes), axes);
    struct list dimensions = indices_in(wide, x->axes);
    set_list(b, wide, ATTR_DIMENSIONS, &dimensions);
    return wide;
}

struct value *build_reshape(struct build *b, struct value *x, const char *axes, const int64_t *sizes)
{
    return build_op(b, OP_RESHAPE, &x, 1, build_shape(b, x->shape.type, axes, sizes), axes);
}

struct value *build_transpose(struct build *b, struct value *x, const char *axes)
{
    if (strcmp(x->axes, axes) == 0)
        return x;
    struct value *moved = build_op(b, OP_TRANSPOSE, &x, 1, shape_from(b, x, x, axes), axes);
    struct list dimensions = indices_in(x, axes);
    set_list(b, moved, ATTR_DIMENSIONS, &dimensions);
    return moved;
}

/* A list with an entry for each dimension: `usual`, but for one axis. */
static void set_one(struct build *b, const struct value *value, enum attr_key key, int64_t usual, char axis,
                    int64_t entry)
{
    struct list list = {.count = value->shape.rank};
    for (int d = 0; d < list.count; d++)
        list.at[d] = value->axes[d] == axis ? entry : usual;
    set_list(b, value, key, &list);
}

struct value *build_slice(struct build *b, struct value *x, char axis, int64_t start, int64_t size)
{
    if (size == axis_size(x, axis))
        return x;
    struct value *part = build_op(b, OP_SLICE, &x, 1, resized(b, x, axis, size), x->axes);
    set_one(b, part, ATTR_SLICE_STARTS, 0, axis, start);
    attr_set(b->arena, part->instr, ATTR_SLICE_LIMITS, resized(b, x, axis, start + size).size, x->shape.rank);
    set_one(b, part, ATTR_SLICE_STRIDES, 1, axis, 1);
    return part;
}

struct value *build_pad(struct build *b, struct value *x, char axis, int64_t before, int64_t after)
{
    if (before + after == 0)
        return x;
    struct value *padded = build_op(b, OP_PAD, (struct value *[]){x, build_scalar(b, x->shape.type, 0)}, 2,
                                    resized(b, x, axis, before + axis_size(x, axis) + after), x->axes);
    set_one(b, padded, ATTR_PAD_LOW, 0, axis, before);
    set_one(b, padded, ATTR_PAD_HIGH, 0, axis, after);
    set_one(b, padded, ATTR_PAD_INTERIOR, 0, axis, 0);
    return padded;
}

struct value *build_concatenate(struct build *b, struct value *x, struct value *y, char axis)
{
    struct value *both = build_op(b, OP_CONCATENATE, (struct value *[]){x, y}, 2,
                                  resized(b, x, axis, axis_size(x, axis) + axis_size(y, axis)), x->axes);
    attr_set(b->arena, both->instr, ATTR_DIMENSIONS, SIZES(axis_index(x, axis)), 1);
    return both;
}

/* Gives the instruction the scalar function that applies `op`. A comparison is that of an argsort. */
static void apply(struct build *b, struct instr *instr, enum op op, const struct dtype *type)
{
    const char *name = arena_printf(b->arena, "%s_%s", op_info(op)->name, type->name);
    struct region *region = map_find(&b->reducers, name);
    if (!region) {
        struct build inner = build_new(b->arena, b->diag);
        inner.scope = name;
        struct value *x = build_parameter(&inner, "x", type, "", NULL);
        struct value *y = build_parameter(&inner, "y", type, "", NULL);
        for (int i = 0; op == OP_COMPARE && i < 2; i++)
            build_parameter(&inner, i ? "y_position" : "x_position", type, "", NULL);
        struct value *result =
            op == OP_COMPARE ? build_compare(&inner, DIRECTION_LT, x, y) : build_binary(&inner, op, x, y);
        build_instr(&inner, OP_RETURN, &result, 1, 0);
        region = region_new(b->arena, name, NULL);
        EACH (each, inner.parameters)
            region_append(b->arena, region, *each);
        EACH (each, inner.body)
            region_append(b->arena, region, *each);
        map_put(&b->reducers, name, region);
    }
    instr->applied_count = 1;
    instr->applied = COPY(b->arena, struct region *, &region, 1);
}

struct value *build_reduce(struct build *b, enum op op, struct value *x, const char *axes)
{
    struct value *start = build_scalar(b, x->shape.type, op == OP_ADD ? 0 : -INFINITY);
    struct value *sum =
        build_op(b, OP_REDUCE, (struct value *[]){x, start}, 2, shape_from(b, x, x, axes), axes);
    struct list dimensions = indices_in(x, filter(b, x->axes, axes, false));
    set_list(b, sum, ATTR_DIMENSIONS, &dimensions);
    apply(b, sum->instr, op, x->shape.type);
    return sum;
}

/* A dot's result has the batch dimensions, then the left operand's own, then the right one's. */
static const char *dot_axes(struct build *b, const struct value *x, const struct value *y, const char *batch)
{
    return arena_printf(b->arena, "%s%s%s", batch, filter(b, x->axes, y->axes, false),
                        filter(b, y->axes, x->axes, false));
}

struct value *build_einsum(struct build *b, struct value *x, struct value *y, const char *axes)
{
    const char *shared = filter(b, x->axes, y->axes, true);
    const char *batch = filter(b, axes, shared, true), *summed = filter(b, shared, axes, false);
    bool swaps = strcmp(dot_axes(b, y, x, batch), axes) == 0;
    struct value *operands[] = {swaps ? y : x, swaps ? x : y};
    const char *made = dot_axes(b, operands[0], operands[1], batch);
    struct value *product = build_op(b, OP_DOT, operands, 2, shape_from(b, x, y, made), made);
    for (int side = 0; side < 2; side++) {
        struct list batched = indices_in(operands[side], batch),
                    contracted = indices_in(operands[side], summed);
        set_list(b, product, side ? ATTR_RHS_BATCH_DIMS : ATTR_LHS_BATCH_DIMS, &batched);
        set_list(b, product, side ? ATTR_RHS_CONTRACTING_DIMS : ATTR_LHS_CONTRACTING_DIMS, &contracted);
    }
    return build_transpose(b, product, axes);
}

struct value *build_take(struct build *b, struct value *x, char axis, struct value *indices)
{
    int along = axis_index(x, axis);
    const char *rest = x->axes + along + 1, *axes = arena_printf(b->arena, "%s%s", indices->axes, rest);
    struct shape shape = shape_from(b, indices, x, axes);
    shape.type = x->shape.type;
    struct value *rows = build_op(b, OP_GATHER, (struct value *[]){x, indices}, 2, shape, axes);
    struct list offsets = indices_in(rows, rest), batch = {0}, sizes = {.count = x->shape.rank};
    for (; batch.count < along; batch.count++)
        batch.at[batch.count] = batch.count;
    for (int d = 0; d < sizes.count; d++)
        sizes.at[d] = d <= along ? 1 : x->shape.size[d];
    set_list(b, rows, ATTR_OFFSET_DIMS, &offsets);
    set_list(b, rows, ATTR_SLICE_SIZES, &sizes);
    set_list(b, rows, ATTR_OPERAND_BATCHING_DIMS, &batch);
    set_list(b, rows, ATTR_INDICES_BATCHING_DIMS, &batch);
    attr_set(b->arena, rows->instr, ATTR_COLLAPSED_DIMS, SIZES(along), 1);
    attr_set(b->arena, rows->instr, ATTR_START_INDEX_MAP, SIZES(along), 1);
    attr_set(b->arena, rows->instr, ATTR_INDEX_VECTOR_DIM, SIZES(indices->shape.rank), 1);
    return rows;
}

struct value *build_put(struct build *b, const struct instr *take, struct value *rows)
{
    const struct value *x = take->operands[0];
    struct value *operands[] = {build_splat(b, x, 0), take->operands[1], rows};
    struct value *sums = build_op(b, OP_SCATTER, operands, COUNT(operands), x->shape, x->axes);
    EACH (attr, take->attrs)
        if (attr->key != ATTR_SLICE_SIZES)
            attr_set(b->arena, sums->instr, attr->key, attr->value.at, attr->value.count);
    apply(b, sums->instr, OP_ADD, x->shape.type);
    return sums;
}

struct value *build_argsort(struct build *b, struct value *keys)
{
    int last = keys->shape.rank - 1;
    struct value *positions = build_iota(b, keys->axes, keys->shape.size, keys->axes[last]);
    struct instr *sort = build_instr(b, OP_SORT, (struct value *[]){keys, positions}, 2, 2);
    attr_set(b->arena, sort, ATTR_DIMENSIONS, SIZES(last), 1);
    apply(b, sort, OP_COMPARE, keys->shape.type);
    build_result(sort, 0, keys->shape, keys->axes);
    return build_result(sort, 1, positions->shape, keys->axes);
}
