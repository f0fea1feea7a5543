#include "shardplan/analysis/cloning.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/ops/rule.h"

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

static enum cloning cloning_of(const struct instr *instr, const enum cloning *cloning)
{
    bool all_anew = true, all_remade = true;
    for (int i = 0; i < instr->operand_count; i++) {
        const struct value *operand = instr->operands[i];
        if (!is_scalar(operand)) {
            all_anew &= cloning[operand->instr->id] == CLONED_FROM_SCALARS;
            all_remade &= cloning[operand->instr->id] != NOT_CLONED;
        }
    }
    if (all_anew)
        return CLONED_FROM_SCALARS;
    /* The slices of a roll are only ever in the spec of their concatenation. */
    if (instr->op == OP_SLICE && roll_of(instr))
        return CLONED_FROM_SMALL;
    return is_growing_broadcast(instr) || (all_remade && keeps_every_element(instr->op)) ? CLONED_FROM_SMALL
                                                                                         : NOT_CLONED;
}

const enum cloning *cloning_analyse(struct arena *arena, const struct graph *graph, const bool *pinned)
{
    enum cloning *cloning = NEW(arena, enum cloning, graph->instrs.count);
    EACH (instr, graph->instrs)
        if (may_be_repeated(*instr, pinned))
            cloning[(*instr)->id] = cloning_of(*instr, cloning);
    return cloning;
}
