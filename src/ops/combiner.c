/* When it is right to split a reduction, and how its parts become one. */
#include <math.h>

#include "shardplan/ops/rule.h"

/* The op of a reducer that is just `return op(a, b)`; otherwise OP_UNKNOWN. */
static enum op reducer_op(const struct region *reducer)
{
    const struct instr *end = region_return(reducer);
    if (reducer->parameter_count != 2 || end->operand_count != 1)
        return OP_UNKNOWN;
    const struct instr *root = end->operands[0]->instr;
    if (root->operand_count != 2 || root->operands[0] == root->operands[1])
        return OP_UNKNOWN;
    bool on_parameters =
        root->operands[0]->instr->op == OP_PARAMETER && root->operands[1]->instr->op == OP_PARAMETER;
    return on_parameters ? root->op : OP_UNKNOWN;
}

/* Whether the reducer only ever picks among its arguments, as an argmax does. */
static bool reducer_picks(const struct region *reducer)
{
    EACH (instr, reducer->instrs) {
        enum op op = (*instr)->op;
        bool is_test = (op == OP_AND || op == OP_OR || op == OP_NOT) &&
                       (*instr)->results[0].shape.type->kind == DTYPE_PRED;
        if (!is_test && op != OP_PARAMETER && op != OP_COMPARE && op != OP_SELECT && op != OP_MAXIMUM &&
            op != OP_MINIMUM && op != OP_RETURN)
            return false;
    }
    return true;
}

/* The constant that a value is made from, or NULL. */
static const struct instr *source_constant(const struct value *value)
{
    enum { MAX_STEPS = 16 };
    const struct instr *instr = value->instr;
    for (int step = 0; step < MAX_STEPS; step++) {
        enum op op = instr->op;
        if (op != OP_CONVERT && op != OP_BROADCAST && op != OP_RESHAPE && op != OP_COPY)
            break;
        instr = instr->operands[0]->instr;
    }
    return instr->op == OP_CONSTANT && instr->is_uniform ? instr : NULL;
}

/* Only for 0 and 1, which every conversion keeps. */
static bool is_constant(const struct value *value, double number)
{
    return source_constant(value) && source_constant(value)->number == number;
}

/* Whether it is the greatest value of its type, or with a negative sign the least. */
static bool is_extreme(const struct value *value, int sign)
{
    const struct instr *constant = source_constant(value);
    const struct dtype *type = value->shape.type;
    if (!constant || type->kind == DTYPE_FLOAT)
        return constant && constant->number == sign * INFINITY;
    double values = ldexp(1, type->kind == DTYPE_PRED ? 1 : type->bits);
    double least = type->kind == DTYPE_SIGNED ? -values / 2 : 0;
    return constant->number == (sign < 0 ? least : least + values - 1);
}

/* Each shard of a split reduce starts from the initial value. That is harmless if it is the identity, or if
 * combining a value with itself changes nothing. A split scatter counts its operand once. */
static enum combiner reducer_combiner(const struct instr *instr)
{
    bool starts_once = instr->op == OP_SCATTER;
    if (instr->result_count > 1)
        return !starts_once && reducer_picks(instr->applied[0]) ? COMBINER_GATHER : COMBINER_NONE;
    switch (reducer_op(instr->applied[0])) {
    case OP_ADD:
        return starts_once || is_constant(instr->operands[1], 0) ? COMBINER_SUM : COMBINER_NONE;
    case OP_MULTIPLY:
        return starts_once || is_constant(instr->operands[1], 1) ? COMBINER_OTHER : COMBINER_NONE;
    case OP_MAXIMUM:
    case OP_MINIMUM:
    case OP_AND:
    case OP_OR:
        return COMBINER_OTHER;
    default:
        return COMBINER_NONE;
    }
}

enum combiner combiner_of(const struct instr *instr)
{
    bool has_reducer = instr->op == OP_REDUCE || instr->op == OP_REDUCE_WINDOW || instr->op == OP_SCATTER;
    return has_reducer ? reducer_combiner(instr) : COMBINER_SUM;
}

/* For a reducer that may count its initial value any number of times. */
static bool start_counts(enum op op, const struct value *start)
{
    if (op == OP_OR)
        return !is_constant(start, 0);
    if (op == OP_AND && start->shape.type->kind == DTYPE_SIGNED)
        return !source_constant(start) || source_constant(start)->number != -1;
    return (op == OP_MAXIMUM || op == OP_MINIMUM || op == OP_AND) &&
           !is_extreme(start, op == OP_MAXIMUM ? -1 : 1);
}

struct reducer reducer_of(const struct instr *instr)
{
    if (instr->op != OP_REDUCE && instr->op != OP_SCATTER)
        return (struct reducer){OP_UNKNOWN, false};
    enum op op = reducer_op(instr->applied[0]);
    return (struct reducer){op, instr->op == OP_REDUCE && start_counts(op, instr->operands[1])};
}
