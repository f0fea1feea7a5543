/* Shape checks of the ops that pick, move or repeat elements. */
#include <inttypes.h>

#include "shardplan/ops/checks.h"

static bool needs_operand_type(struct check *c)
{
    struct shape shape = c->instr->results->shape;
    shape.type = operand_shape(c, 0).type;
    return yields(c, 0, shape);
}

/* A change of width adds or removes a last dimension. */
bool check_bitcast_convert(struct check *c)
{
    if (!check_given(c))
        return false;
    struct shape from = operand_shape(c, 0);
    const struct dtype *to = c->instr->results->shape.type;
    struct draft draft = draft_of(from);
    if (from.type->bits == 0 || to->bits == 0)
        return check_fail(c, "a token has no bits to convert");
    /* A pred is stored as a byte, but StableHLO converts it as one bit. */
    if (from.type->kind == DTYPE_PRED || to->kind == DTYPE_PRED) {
        struct shape result = c->instr->results->shape, shorter = from.rank < result.rank ? from : result;
        from.rank = result.rank = shorter.rank;
        return shape_same_sizes(from, result) || check_fail(c, "only its last dimension may change");
    }
    if (from.type->bits > to->bits)
        draft_push(&draft, from.type->bits / to->bits);
    if (from.type->bits < to->bits &&
        (from.rank == 0 || from.size[--draft.rank] != to->bits / from.type->bits))
        return check_fail(c, "the operand's last dimension must be %d", to->bits / from.type->bits);
    return yields_draft(c, 0, to, &draft);
}

bool check_broadcast(struct check *c)
{
    struct shape from = operand_shape(c, 0), to = c->instr->results->shape;
    uint64_t taken = 0;
    if (!check_given(c) || !needs_list(c, ATTR_DIMENSIONS, from.rank, 0) ||
        !needs_dimensions(c, ATTR_DIMENSIONS, to.rank, &taken))
        return false;
    struct ints dimensions = attr_ints(c->instr, ATTR_DIMENSIONS);
    for (int d = 0; d < from.rank; d++)
        if (from.size[d] != 1 && from.size[d] != to.size[dimensions.at[d]])
            return check_fail(c, "operand dimension %d does not have the size of dimension %" PRId64 " of %s",
                              d, dimensions.at[d], shape_text(c->arena, to));
    return needs_operand_type(c);
}

bool check_reshape(struct check *c)
{
    if (!check_given(c))
        return false;
    struct shape to = c->instr->results->shape;
    if (shape_elements(to) != shape_elements(operand_shape(c, 0)))
        return check_fail(c, "%s has %" PRId64 " elements, but its operand has %" PRId64,
                          shape_text(c->arena, to), shape_elements(to), shape_elements(operand_shape(c, 0)));
    return needs_operand_type(c);
}

bool check_transpose(struct check *c)
{
    struct shape from = operand_shape(c, 0);
    uint64_t taken = 0;
    if (!needs_list(c, ATTR_DIMENSIONS, from.rank, 0) ||
        !needs_dimensions(c, ATTR_DIMENSIONS, from.rank, &taken))
        return false;
    struct draft draft = {0};
    struct ints dimensions = attr_ints(c->instr, ATTR_DIMENSIONS);
    EACH (d, dimensions)
        draft_push(&draft, from.size[*d]);
    return yields_draft(c, 0, from.type, &draft);
}

bool check_reverse(struct check *c)
{
    uint64_t taken = 0;
    return needs_dimensions(c, ATTR_DIMENSIONS, operand_shape(c, 0).rank, &taken) &&
           yields(c, 0, operand_shape(c, 0));
}

bool check_slice(struct check *c)
{
    struct shape from = operand_shape(c, 0);
    if (!needs_list(c, ATTR_SLICE_STARTS, from.rank, 0) || !needs_list(c, ATTR_SLICE_LIMITS, from.rank, 0) ||
        !needs_list(c, ATTR_SLICE_STRIDES, from.rank, 1))
        return false;
    struct draft draft = {0};
    for (int d = 0; d < from.rank; d++) {
        int64_t start = attr_ints(c->instr, ATTR_SLICE_STARTS).at[d],
                limit = attr_ints(c->instr, ATTR_SLICE_LIMITS).at[d];
        int64_t stride = attr_ints(c->instr, ATTR_SLICE_STRIDES).at[d];
        if (start > limit || limit > from.size[d])
            return check_fail(c, "[%" PRId64 ":%" PRId64 "] does not lie within dimension %d", start, limit,
                              d);
        draft_push(&draft, (limit - start + stride - 1) / stride);
    }
    return yields_draft(c, 0, from.type, &draft);
}

/* After `arrays` operands comes an integer scalar for each dimension of the first. */
static bool needs_start_indices(struct check *c, int arrays)
{
    if (c->instr->operand_count < arrays || c->instr->operand_count != arrays + operand_shape(c, 0).rank)
        return check_fail(c, "it takes %s, then a start index for each dimension",
                          arrays == 1 ? "an array" : "an array and an update");
    for (int i = arrays; i < c->instr->operand_count; i++)
        if (operand_shape(c, i).rank != 0 || !is_integer(operand_shape(c, i).type))
            return check_fail(c, "operand %d must be an integer scalar", i);
    return true;
}

static bool needs_part(struct check *c, struct shape part)
{
    struct shape whole = operand_shape(c, 0);
    bool fits = part.rank == whole.rank;
    for (int d = 0; fits && d < whole.rank; d++)
        fits = part.size[d] <= whole.size[d];
    return fits || check_fail(c, "%s does not fit in its first operand", shape_text(c->arena, part));
}

bool check_dynamic_slice(struct check *c)
{
    if (!needs_start_indices(c, 1) || !needs_list(c, ATTR_SLICE_SIZES, operand_shape(c, 0).rank, 0))
        return false;
    struct shape part = operand_shape(c, 0);
    part.size = attr_ints(c->instr, ATTR_SLICE_SIZES).at;
    return needs_part(c, part) && yields(c, 0, part);
}

bool check_dynamic_update_slice(struct check *c)
{
    return needs_start_indices(c, 2) && needs_same_type(c, 0, 2) && needs_part(c, operand_shape(c, 1)) &&
           yields(c, 0, operand_shape(c, 0));
}

bool check_pad(struct check *c)
{
    struct shape from = operand_shape(c, 0);
    if (!needs_scalar(c, 1) || !needs_same_type(c, 0, 2) ||
        !needs_list(c, ATTR_PAD_LOW, from.rank, INT64_MIN) ||
        !needs_list(c, ATTR_PAD_HIGH, from.rank, INT64_MIN) ||
        !needs_list(c, ATTR_PAD_INTERIOR, from.rank, 0))
        return false;
    struct draft draft = draft_of(from);
    for (int d = 0; d < from.rank; d++) {
        int64_t gaps = MAX(from.size[d] - 1, 0), interior = attr_ints(c->instr, ATTR_PAD_INTERIOR).at[d];
        if (gaps > 0 && interior > MAX_ARRAY_BYTES / gaps)
            return check_fail(c, "the interior padding of dimension %d is too large", d);
        draft.size[d] += gaps * interior + attr_ints(c->instr, ATTR_PAD_LOW).at[d] +
                         attr_ints(c->instr, ATTR_PAD_HIGH).at[d];
    }
    return yields_draft(c, 0, from.type, &draft);
}

bool check_concatenate(struct check *c)
{
    if (c->instr->operand_count == 0)
        return check_fail(c, "it needs an operand");
    struct shape first = operand_shape(c, 0);
    uint64_t taken = 0;
    if (!needs_same_type(c, 0, c->instr->operand_count) || !needs_list(c, ATTR_DIMENSIONS, 1, 0) ||
        !needs_dimensions(c, ATTR_DIMENSIONS, first.rank, &taken))
        return false;
    int64_t along = attr_int(c->instr, ATTR_DIMENSIONS, 0);
    struct draft draft = draft_of(first);
    for (int i = 1; i < c->instr->operand_count; i++) {
        struct shape next = operand_shape(c, i);
        bool suits = next.rank == first.rank;
        for (int d = 0; suits && d < first.rank; d++)
            suits = d == along || next.size[d] == first.size[d];
        if (!suits)
            return check_fail(c, "operands 0 and %d may differ only in dimension %" PRId64, i, along);
        draft.size[along] = MIN(draft.size[along] + next.size[along], 2 * MAX_ARRAY_BYTES);
    }
    return yields_draft(c, 0, first.type, &draft);
}
