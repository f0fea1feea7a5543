#include "shardplan/analysis/own_rows.h"

enum { DEEPEST = 12 };

int indices_operand(const struct instr *instr)
{
    return instr->op == OP_GATHER ? 1 : instr->result_count;
}

/* select(i < 0, i + n, i), by which frameworks wrap a negative index. */
static bool wraps_negatives(const struct instr *select)
{
    const struct instr *test = select->operands[0]->instr;
    if (test->op != OP_COMPARE || attr_int(test, ATTR_DIRECTION, 0) != DIRECTION_LT ||
        test->operands[0] != select->operands[2])
        return false;
    const struct instr *bound = test->operands[1]->instr;
    bound = bound->op == OP_BROADCAST ? bound->operands[0]->instr : bound;
    return bound->op == OP_CONSTANT && bound->is_uniform && bound->number == 0;
}

/* Where a reshape puts a dimension that it leaves as it is, or -1. */
static int reshaped_dimension(struct shape from, struct shape to, int dimension)
{
    int64_t before = 1;
    for (int d = 0; d < dimension; d++)
        before *= from.size[d];
    for (int d = 0; d < to.rank && to.size[d] > 0; d++) {
        if (before == 1 && to.size[d] == from.size[dimension])
            return d;
        if (before % to.size[d] != 0)
            break;
        before /= to.size[d];
    }
    return -1;
}

static int counts_along(const struct value *value, int depth)
{
    const struct instr *instr = value->instr;
    if (value->shape.type->bits < 32 || value->shape.type->kind >= DTYPE_FLOAT || depth > DEEPEST)
        return -1;
    if (instr->op == OP_IOTA)
        return (int)attr_int(instr, ATTR_IOTA_DIMENSION, 0);
    if (instr->op == OP_SELECT)
        return wraps_negatives(instr) ? counts_along(instr->operands[2], depth + 1) : -1;
    if (instr->op != OP_CONVERT && instr->op != OP_BROADCAST && instr->op != OP_RESHAPE)
        return -1;
    struct shape from = instr->operands[0]->shape;
    int d = counts_along(instr->operands[0], depth + 1);
    if (d < 0 || instr->op == OP_CONVERT)
        return d;
    if (instr->op == OP_RESHAPE)
        return reshaped_dimension(from, value->shape, d);
    int64_t to = attr_ints(instr, ATTR_DIMENSIONS).at[d];
    return value->shape.size[to] == from.size[d] ? (int)to : -1;
}

int counting_dimension(const struct instr *instr, int component)
{
    const struct value *indices = instr->operands[indices_operand(instr)];
    const struct instr *joined = indices->instr;
    int64_t vector = attr_int(instr, ATTR_INDEX_VECTOR_DIM, MAX_RANK);
    int components = attr_ints(instr, ATTR_START_INDEX_MAP).count;
    if (components > 1) {
        if (joined->op != OP_CONCATENATE || attr_int(joined, ATTR_DIMENSIONS, -1) != vector ||
            joined->operand_count != components || joined->operands[component]->shape.size[vector] != 1)
            return -1;
        indices = joined->operands[component];
    }
    int dimension = counts_along(indices, 0);
    return dimension == vector ? -1 : dimension;
}
