#include "shardplan/analysis/sums.h"

static bool adds(enum op op)
{
    return op == OP_ADD || op == OP_SUBTRACT;
}

/* Whether the op can work on partial sums alone, each of which nothing else reads. */
static bool continues_sum(const struct instr *instr, const bool *can_be_partial)
{
    for (int i = 0; i < instr->operand_count; i++)
        if (!can_be_partial[instr->operands[i]->id] || instr->operands[i]->instr->region != instr->region)
            return false;
    return instr_is_linear(instr);
}

const bool *sums_analyse(struct arena *arena, const struct graph *graph, const enum cloning *cloning,
                         const bool *pinned)
{
    bool *can_be_partial = NEW(arena, bool, graph->values.count);
    EACH (at, graph->values) {
        const struct value *value = *at;
        const struct instr *instr = value->instr;
        bool starts_sum = instr_has(instr, TRAIT_SUMS) && instr->result_count == 1;
        can_be_partial[value->id] = value->uses.count == 1 && !pinned[value->id] &&
                                    cloning[instr->id] == NOT_CLONED && shape_elements(value->shape) > 1 &&
                                    (starts_sum || continues_sum(instr, can_be_partial));
    }
    bool *partial = NEW(arena, bool, graph->values.count);
    for (int id = graph->values.count - 1; id >= 0; id--) {
        const struct instr *instr = graph->values.at[id]->instr;
        if ((adds(instr->op) || partial[id]) && continues_sum(instr, can_be_partial))
            for (int i = 0; i < instr->operand_count; i++)
                partial[instr->operands[i]->id] = true;
    }
    return partial;
}
