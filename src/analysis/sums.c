#include "shardplan/analysis/sums.h"

#include "shardplan/analysis/flow.h"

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

bool is_zeros(const struct value *value)
{
    const struct instr *instr = value->instr;
    if (instr->op == OP_BROADCAST || instr->op == OP_CONVERT || instr->op == OP_RESHAPE)
        return is_zeros(instr->operands[0]);
    return instr->op == OP_CONSTANT && instr->is_uniform && instr->number == 0;
}

/* The gradient of a model's embedding is a scatter into zeros. */
static bool starts_sum(const struct graph *graph, const struct instr *instr)
{
    return instr->result_count == 1 &&
           (instr_has(instr, TRAIT_SUMS) ||
            (graph->model && instr->op == OP_SCATTER && is_zeros(instr->operands[0])));
}

static struct value *next_of(const struct value *slot)
{
    return region_return(slot->instr->regions[WHILE_BODY])->operands[slot->index];
}

/* A slot that starts from zeros, and that nothing reads but the one add that makes its next value. */
static bool is_accumulator(const struct value *slot, const enum cloning *cloning, const bool *pinned)
{
    const struct instr *loop = slot->instr;
    if (loop->op != OP_WHILE || is_scalar(slot))
        return false;
    const struct value *first = loop->operands[slot->index], *next = next_of(slot);
    const struct value *inside = region_parameter(loop->regions[WHILE_BODY], slot->index),
                       *tested = region_parameter(loop->regions[WHILE_CONDITION], slot->index);
    return is_zeros(first) && cloning[first->instr->id] != NOT_CLONED && tested->uses.count == 0 &&
           inside->uses.count == 1 && inside->uses.at->instr == next->instr && adds(next->instr->op) &&
           !pinned[slot->id] && !pinned[inside->id] && !pinned[tested->id];
}

static bool *find_terms(struct arena *arena, const struct graph *graph, const enum cloning *cloning,
                        const bool *pinned, const bool *carries)
{
    bool *can_be_partial = NEW(arena, bool, graph->values.count);
    EACH (at, graph->values) {
        const struct value *value = *at;
        const struct instr *instr = value->instr;
        can_be_partial[value->id] =
            value->uses.count == 1 && !pinned[value->id] && cloning[instr->id] == NOT_CLONED &&
            !is_scalar(value) &&
            (carries[slot_of(value)->id] || starts_sum(graph, instr) || continues_sum(instr, can_be_partial));
    }
    return can_be_partial;
}

const bool *sums_analyse(struct arena *arena, const struct graph *graph, const enum cloning *cloning,
                         const bool *pinned)
{
    bool *carries = NEW(arena, bool, graph->values.count), *partial = NEW(arena, bool, graph->values.count);
    EACH (value, graph->values)
        carries[(*value)->id] = is_accumulator(*value, cloning, pinned);
    const bool *can_be_partial = NULL;
    /* An accumulator whose terms cannot be partial may be a term of another. */
    for (bool again = true; again;) {
        can_be_partial = find_terms(arena, graph, cloning, pinned, carries);
        again = false;
        EACH (slot, graph->values) {
            bool fails = carries[(*slot)->id] && !can_be_partial[next_of(*slot)->id];
            carries[(*slot)->id] &= !fails;
            again |= fails;
        }
    }
    EACH (at, graph->values) {
        const struct value *value = *at;
        partial[value->id] |= carries[slot_of(value)->id];
        if (carries[value->id])
            partial[next_of(value)->id] = partial[value->instr->operands[value->index]->id] = true;
    }
    for (int id = graph->values.count - 1; id >= 0; id--) {
        const struct instr *instr = graph->values.at[id]->instr;
        if ((adds(instr->op) || partial[id]) && continues_sum(instr, can_be_partial))
            for (int i = 0; i < instr->operand_count; i++)
                partial[instr->operands[i]->id] = true;
    }
    return partial;
}
