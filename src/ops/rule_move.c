/* The rules of elementwise ops, and of those that only move elements. */
#include "shardplan/ops/rules.h"

void rule_whole(struct rule *rule, const struct instr *instr)
{
    (void)rule;
    (void)instr;
}

/* Also for ops without operands. A scalar operand has no dimension to share. */
void rule_elementwise(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->results[0].shape;
    for (int d = 0; d < shape.rank; d++)
        rule_share_dimension(rule, d, shape.size[d]);
}

void rule_rng(struct rule *rule, const struct instr *instr)
{
    rule_elementwise(rule, instr);
    rule->shares_draw = true;
}

/* Between types of different widths, the narrower array has one more dimension. */
void rule_bitcast_convert(struct rule *rule, const struct instr *instr)
{
    struct shape from = instr->operands[0]->shape, to = instr->results[0].shape;
    for (int d = 0; d < MIN(from.rank, to.rank); d++)
        rule_share_dimension(rule, d, to.size[d]);
}

void rule_broadcast(struct rule *rule, const struct instr *instr)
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

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* While both sides have covered the same elements they share factors. Where they part, as [6,4] and [4,6] do
 * after a factor of 2, what follows is whole until they meet again. */
void rule_reshape(struct rule *rule, const struct instr *instr)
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

void rule_transpose(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->results[0].shape;
    struct ints dimensions = attr_ints(instr, ATTR_DIMENSIONS);
    for (int d = 0; d < shape.rank; d++) {
        int factor = rule_add_factor(rule, shape.size[d], FACTOR_PARALLEL);
        rule_map_result(rule, 0, d, factor);
        rule_map_operand(rule, 0, (int)dimensions.at[d], factor);
    }
}

/* Reverse, concatenate and sort work along the dimensions that they name, which stay whole. */
void rule_except_dimensions(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->results[0].shape;
    for (int d = 0; d < shape.rank; d++)
        if (ints_find(attr_ints(instr, ATTR_DIMENSIONS), d) < 0)
            rule_share_dimension(rule, d, shape.size[d]);
}

static void share_equal_dimensions(struct rule *rule, struct shape a, struct shape b)
{
    for (int d = 0; d < a.rank; d++)
        if (a.size[d] == b.size[d])
            rule_share_dimension(rule, d, a.size[d]);
}

/* Dynamic or not: a slice as long as its dimension can only start at 0. */
void rule_slice(struct rule *rule, const struct instr *instr)
{
    share_equal_dimensions(rule, instr->operands[0]->shape, instr->results[0].shape);
}

void rule_dynamic_update_slice(struct rule *rule, const struct instr *instr)
{
    share_equal_dimensions(rule, instr->operands[0]->shape, instr->operands[1]->shape);
}

void rule_pad(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->results[0].shape;
    struct ints low = attr_ints(instr, ATTR_PAD_LOW), high = attr_ints(instr, ATTR_PAD_HIGH);
    for (int d = 0; d < shape.rank; d++)
        if (low.at[d] == 0 && high.at[d] == 0 && instr->operands[0]->shape.size[d] == shape.size[d])
            rule_share_dimension(rule, d, shape.size[d]);
}

void rule_barrier(struct rule *rule, const struct instr *instr)
{
    rule->arrays_are_apart = true;
    for (int i = 0; i < instr->result_count; i++) {
        struct shape shape = instr->results[i].shape;
        for (int d = 0; d < shape.rank; d++) {
            int factor = rule_add_factor(rule, shape.size[d], FACTOR_PARALLEL);
            rule_map_operand(rule, i, d, factor);
            rule_map_result(rule, i, d, factor);
        }
    }
}

void rule_manual(struct rule *rule, const struct instr *instr)
{
    (void)instr;
    rule->arrays_are_apart = true;
    for (int i = 0; i < rule_array_count(rule); i++) {
        struct rule_array array = rule_array(rule, i);
        for (int d = 0; d < array.shape.rank; d++)
            rule_map(rule, &array.maps[d], rule_add_factor(rule, array.shape.size[d], FACTOR_PARALLEL));
    }
}
