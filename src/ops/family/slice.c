/* Ops that cut a block out of an array, or put one in. */
#include <inttypes.h>

#include "shardplan/ops/family.h"

static bool check_slice(struct check *c)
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

static void share_equal_dimensions(struct rule *rule, struct shape a, struct shape b)
{
    for (int d = 0; d < a.rank; d++)
        if (a.size[d] == b.size[d])
            rule_share_dimension(rule, d, a.size[d]);
}

/* Dynamic or not: a slice as long as its dimension can only start at 0. */
static void rule_slice(struct rule *rule, const struct instr *instr)
{
    share_equal_dimensions(rule, instr->operands[0]->shape, instr->results[0].shape);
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

static bool check_dynamic_slice(struct check *c)
{
    if (!needs_start_indices(c, 1) || !needs_list(c, ATTR_SLICE_SIZES, operand_shape(c, 0).rank, 0))
        return false;
    struct shape part = operand_shape(c, 0);
    part.size = attr_ints(c->instr, ATTR_SLICE_SIZES).at;
    return needs_part(c, part) && yields(c, 0, part);
}

static bool check_dynamic_update_slice(struct check *c)
{
    return needs_start_indices(c, 2) && needs_same_type(c, 0, 2) && needs_part(c, operand_shape(c, 1)) &&
           yields(c, 0, operand_shape(c, 0));
}

static void rule_dynamic_update_slice(struct rule *rule, const struct instr *instr)
{
    share_equal_dimensions(rule, instr->operands[0]->shape, instr->operands[1]->shape);
}

static bool check_pad(struct check *c)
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

static void rule_pad(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->results[0].shape;
    struct ints low = attr_ints(instr, ATTR_PAD_LOW), high = attr_ints(instr, ATTR_PAD_HIGH);
    for (int d = 0; d < shape.rank; d++)
        if (low.at[d] == 0 && high.at[d] == 0 && instr->operands[0]->shape.size[d] == shape.size[d])
            rule_share_dimension(rule, d, shape.size[d]);
}

static bool check_concatenate(struct check *c)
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

static const struct op_attr slice_attrs[] = {
    {"slice", FORM_SLICE, ATTR_SLICE_STARTS, .generic = "start_indices"},
    {"slice", FORM_PART, ATTR_SLICE_LIMITS, .generic = "limit_indices"},
    {"slice", FORM_PART, ATTR_SLICE_STRIDES, .generic = "strides"},
};

static const struct op_attr dynamic_slice_attrs[] = {
    {"dynamic_slice_sizes", FORM_LIST, ATTR_SLICE_SIZES, .generic = "slice_sizes", .pretty = "sizes"},
};

static const struct op_attr pad_attrs[] = {
    {"padding", FORM_PADDING, ATTR_PAD_LOW, .generic = "edge_padding_low", .pretty = "low"},
    {"padding", FORM_PART, ATTR_PAD_HIGH, .generic = "edge_padding_high", .pretty = "high"},
    {"padding", FORM_PART, ATTR_PAD_INTERIOR, .generic = "interior_padding", .pretty = "interior"},
};

static const struct op_attr concatenate_attrs[] = {
    {"dimensions", FORM_LIST, ATTR_DIMENSIONS, .generic = "dimension", .pretty = "dim"},
};

static const struct op_info ops[] = {
    {OP_SLICE, "slice", 1, MOVES | PICKS, check_slice, .rule = rule_slice, .attrs = ROWS(slice_attrs)},
    {OP_DYNAMIC_SLICE, "dynamic-slice", ANY_ARITY, MOVES | PICKS, check_dynamic_slice, .rule = rule_slice,
     .attrs = ROWS(dynamic_slice_attrs)},
    {OP_DYNAMIC_UPDATE_SLICE, "dynamic-update-slice", ANY_ARITY, UPDATES, check_dynamic_update_slice,
     .rule = rule_dynamic_update_slice},
    {OP_PAD, "pad", 2, MOVES, check_pad, .rule = rule_pad, .attrs = ROWS(pad_attrs)},
    {OP_CONCATENATE, "concatenate", ANY_ARITY, 0, check_concatenate, .rule = rule_except_dimensions,
     .attrs = ROWS(concatenate_attrs)},
};

const struct op_family slice_ops = ROWS(ops);
