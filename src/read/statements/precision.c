/* XLA's own passes leave ops whose floats differ in precision. The graph has a convert for each of those. */
#include "shardplan/read/assemble.h"

static bool is_float(const struct dtype *type)
{
    return type && type->kind == DTYPE_FLOAT;
}

static bool keeps_type(enum op op)
{
    if (op == OP_CONVERT || op == OP_STOCHASTIC_CONVERT || op == OP_BITCAST || op == OP_BITCAST_CONVERT ||
        op == OP_MAP)
        return false;
    return op_has(op, TRAIT_ELEMENTWISE) || op_has(op, TRAIT_MOVES) || op == OP_CONCATENATE ||
           op == OP_DYNAMIC_UPDATE_SLICE;
}

/* The result's, or for a comparison the widest of the operands'. */
static const struct dtype *working_type(const struct instr *instr)
{
    if (instr->op != OP_COMPARE)
        return instr->results->shape.type;
    const struct dtype *widest = NULL;
    for (int i = 0; i < instr->operand_count; i++)
        if (!widest || instr->operands[i]->shape.type->bits > widest->bits)
            widest = instr->operands[i]->shape.type;
    return widest;
}

void assemble_conversions(struct assembly *a, struct instr *instr)
{
    if (instr->result_count != 1 || !keeps_type(instr->op))
        return;
    const struct dtype *type = working_type(instr);
    for (int i = 0; i < instr->operand_count && is_float(type); i++) {
        struct value *operand = instr->operands[i];
        if (!is_float(operand->shape.type) || operand->shape.type == type || !operand->instr->region)
            continue;
        struct instr *convert = instr_new(a->parsed->unfinished, OP_CONVERT, 1, 1);
        convert->name = arena_printf(a->parsed->arena, "%s.operand%d", instr->name, i);
        convert->place = instr->place;
        convert->user_source = instr->user_source;
        convert->operands[0] = operand;
        convert->results->shape = (struct shape){type, operand->shape.rank, operand->shape.size};
        region_append(a->parsed->unfinished, a->region, convert);
        instr->operands[i] = convert->results;
    }
}
