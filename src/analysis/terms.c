#include "shardplan/analysis/terms.h"

#include "shardplan/ops/rule.h"

bool adds_operand(const struct instr *instr, int operand)
{
    switch (instr->op) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_CONCATENATE:
    case OP_PAD:
        return true;
    case OP_DYNAMIC_UPDATE_SLICE:
        return operand < 2;
    case OP_SELECT:
        return operand > 0;
    case OP_SCATTER:
        return operand != 1 && combiner_of(instr) == COMBINER_SUM;
    default:
        return false;
    }
}

enum op term_combiner(const struct value *value)
{
    const struct instr *instr = value->instr;
    return instr->op == OP_REDUCE ? region_return(instr->applied[0])->operands[0]->instr->op : OP_ADD;
}

bool scales_operand(const struct instr *instr, int operand)
{
    enum op op = instr->op;
    if (op == OP_MULTIPLY || op == OP_DOT)
        return true;
    if (op == OP_DIVIDE)
        return operand == 0 && instr->results->shape.type->kind == DTYPE_FLOAT;
    bool moves =
        (op_has(op, TRAIT_MOVES) && op != OP_BITCAST_CONVERT) || op == OP_COPY || op == OP_CONSTRAINT;
    return operand == 0 &&
           (moves || instr_is_linear(instr) || (op == OP_REDUCE && combiner_of(instr) == COMBINER_SUM));
}
