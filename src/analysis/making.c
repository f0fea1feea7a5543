#include "shardplan/analysis/making.h"

#include "shardplan/analysis/flow.h"

bool is_growing_broadcast(const struct instr *instr)
{
    return instr->op == OP_BROADCAST &&
           shape_elements(instr->results[0].shape) > shape_elements(instr->operands[0]->shape);
}

static bool may_be_repeated(const struct instr *instr, const bool *pinned)
{
    enum op op = instr->op;
    return instr->result_count == 1 && !pinned[instr->results[0].id] && !is_flow(instr) &&
           op != OP_PARAMETER && !op_has(op, TRAIT_MULTIPLIES) && !op_has(op, TRAIT_ONCE) &&
           !instr->has_side_effect;
}

static bool keeps_every_element(enum op op)
{
    return op_has(op, TRAIT_ELEMENTWISE) || op == OP_RESHAPE || op == OP_TRANSPOSE || op == OP_BROADCAST;
}

static enum making making_of(const struct instr *instr, const enum making *making)
{
    bool all_anew = true, all_remade = true;
    for (int i = 0; i < instr->operand_count; i++) {
        const struct value *operand = instr->operands[i];
        if (!is_scalar(operand)) {
            all_anew &= making[operand->instr->id] == MADE_ANEW;
            all_remade &= making[operand->instr->id] != MADE_ONCE;
        }
    }
    if (all_anew)
        return MADE_ANEW;
    return is_growing_broadcast(instr) || (all_remade && keeps_every_element(instr->op)) ? MADE_FROM_SMALL
                                                                                         : MADE_ONCE;
}

const enum making *making_analyse(struct arena *arena, const struct graph *graph, const bool *pinned)
{
    enum making *making = NEW(arena, enum making, graph->instrs.count);
    EACH (instr, graph->instrs)
        if (may_be_repeated(*instr, pinned))
            making[(*instr)->id] = making_of(*instr, making);
    return making;
}
