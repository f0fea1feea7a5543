/* Ops that keep every element, in another shape or order. */
#include <inttypes.h>

#include "shardplan/ops/family.h"

static bool needs_operand_type(struct check *c)
{
    struct shape shape = c->instr->results->shape;
    shape.type = operand_shape(c, 0).type;
    return yields(c, 0, shape);
}

/* A change of width adds or removes a last dimension. */
static bool check_bitcast_convert(struct check *c)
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

/* Between types of different widths, the narrower array has one more dimension. */
static void rule_bitcast_convert(struct rule *rule, const struct instr *instr)
{
    struct shape from = instr->operands[0]->shape, to = instr->results[0].shape;
    for (int d = 0; d < MIN(from.rank, to.rank); d++)
        rule_share_dimension(rule, d, to.size[d]);
}

static bool check_broadcast(struct check *c)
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

static void rule_broadcast(struct rule *rule, const struct instr *instr)
{
    struct shape from = instr->operands[0]->shape, to = instr->results[0].shape;
    struct ints dimensions = attr_ints(instr, ATTR_DIMENSIONS);
    for (int d = 0; d < to.rank; d++) {
        int factor = rule_add_factor(rule, to.size[d], FACTOR_PARALLEL);
        int source = ints_find(dimensions, d);
        rule_map_result(rule, 0, d, factor);
        if (source >= 0 && from.size[source] == to.size[d])
            rule_map_operand(rule, 0, source, factor);
    }
}

static bool check_reshape(struct check *c)
{
    if (!check_given(c))
        return false;
    struct shape to = c->instr->results->shape;
    if (shape_elements(to) != shape_elements(operand_shape(c, 0)))
        return check_fail(c, "%s has %" PRId64 " elements, but its operand has %" PRId64,
                          shape_text(c->arena, to), shape_elements(to), shape_elements(operand_shape(c, 0)));
    return needs_operand_type(c);
}

/* Walks the dimensions of one side of a reshape from major to minor, a factor at a time. */
struct cursor {
    struct shape shape;
    struct dimension_map *maps;
    int dimension;
    int64_t left;  /* of that dimension */
    int64_t taken; /* the product of the factors so far */
};

/* Moves on to a dimension with something left; false at the end. */
static bool cursor_ready(struct cursor *cursor)
{
    while (cursor->left == 1 && cursor->dimension + 1 < cursor->shape.rank)
        cursor->left = cursor->shape.size[++cursor->dimension];
    return cursor->left > 1;
}

static void cursor_take(struct rule *rule, struct cursor *cursor, int factor)
{
    rule_map(rule, &cursor->maps[cursor->dimension], factor);
    cursor->left /= rule->factors.at[factor].size;
    cursor->taken *= rule->factors.at[factor].size;
}

/* While both sides have covered the same elements they share factors. Where they part, as [6,4] and [4,6] do
 * after a factor of 2, what follows is whole until they meet again. */
static void rule_reshape(struct rule *rule, const struct instr *instr)
{
    struct cursor from = {instr->operands[0]->shape, rule->operands[0], -1, 1, 1};
    struct cursor to = {instr->results[0].shape, rule->results[0], -1, 1, 1};
    if (shape_elements(from.shape) == 0)
        return;
    while (cursor_ready(&from) + cursor_ready(&to) > 0) {
        int64_t shared = from.taken == to.taken ? common_divisor(from.left, to.left) : 1;
        if (shared > 1) {
            int factor = rule_add_factor(rule, shared, FACTOR_PARALLEL);
            cursor_take(rule, &from, factor);
            cursor_take(rule, &to, factor);
        } else {
            struct cursor *behind = to.left == 1 || (from.left > 1 && from.taken <= to.taken) ? &from : &to;
            cursor_take(rule, behind, rule_add_factor(rule, behind->left, FACTOR_WHOLE));
        }
    }
}

static bool check_transpose(struct check *c)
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

static void rule_transpose(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->results[0].shape;
    struct ints dimensions = attr_ints(instr, ATTR_DIMENSIONS);
    for (int d = 0; d < shape.rank; d++) {
        int factor = rule_add_factor(rule, shape.size[d], FACTOR_PARALLEL);
        rule_map_result(rule, 0, d, factor);
        rule_map_operand(rule, 0, (int)dimensions.at[d], factor);
    }
}

static bool check_reverse(struct check *c)
{
    uint64_t taken = 0;
    return needs_dimensions(c, ATTR_DIMENSIONS, operand_shape(c, 0).rank, &taken) &&
           yields(c, 0, operand_shape(c, 0));
}

static const struct op_attr broadcast_attrs[] = {
    {"dimensions", FORM_LIST, ATTR_DIMENSIONS, .generic = "broadcast_dimensions", .pretty = "dims"},
};

static const struct op_attr transpose_attrs[] = {
    {"dimensions", FORM_LIST, ATTR_DIMENSIONS, .generic = "permutation", .pretty = "dims"},
};

static const struct op_attr reverse_attrs[] = {
    {"dimensions", FORM_LIST, ATTR_DIMENSIONS, .generic = "dimensions", .pretty = "dims"},
};

static const struct op_info ops[] = {
    {OP_BITCAST, "bitcast", 1, MOVES | VIEW, check_given, .rule = rule_reshape},
    {OP_BITCAST_CONVERT, "bitcast-convert", 1, MOVES, check_bitcast_convert, .rule = rule_bitcast_convert},
    {OP_BROADCAST, "broadcast", 1, MOVES, check_broadcast, .rule = rule_broadcast,
     .attrs = ROWS(broadcast_attrs), .stablehlo = "broadcast_in_dim"},
    {OP_RESHAPE, "reshape", 1, MOVES | VIEW | LINEAR, check_reshape, .rule = rule_reshape},
    {OP_TRANSPOSE, "transpose", 1, MOVES | LINEAR, check_transpose, .rule = rule_transpose,
     .attrs = ROWS(transpose_attrs)},
    {OP_REVERSE, "reverse", 1, MOVES, check_reverse, .rule = rule_except_dimensions,
     .attrs = ROWS(reverse_attrs)},
};

const struct op_family reshape_ops = ROWS(ops);
