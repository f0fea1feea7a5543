/* The ops that XLA's simplifier merges wrongly, unless a barrier parts them. */
#include "shardplan/target/xla/faults.h"

static bool only_moves(enum op op)
{
    return op == OP_RESHARD || op == OP_CONSTRAINT || op == OP_COPY ||
           (op_has(op, TRAIT_MOVES) && op != OP_DYNAMIC_SLICE);
}

/* Whether the elements come straight from a dynamic-slice that leaves part of a dimension to split. */
static bool is_dynamic_part(const struct value *value)
{
    enum { MAX_STEPS = 16 };
    for (int step = 0; step < MAX_STEPS && only_moves(value->instr->op); step++)
        value = value->instr->operands[0];
    bool is_part = false;
    for (int d = 0; value->instr->op == OP_DYNAMIC_SLICE && d < value->shape.rank; d++)
        is_part |=
            value->shape.size[d] > 1 && value->shape.size[d] < value->instr->operands[0]->shape.size[d];
    return is_part;
}

/* XLA merges a local slice into a dynamic-slice before it, and then clamps a start to the wrong limit. */
bool xla_step_needs_barrier(const struct value *value, spec from, spec to)
{
    return spec_extends(to, from) && is_dynamic_part(value);
}

bool xla_would_scatter(const struct value *value, unsigned summed, spec from, spec to)
{
    return summed && value->uses.count == 1 && spec_extends(to, from) && (spec_used(to) & summed) == summed;
}

/* XLA's simplifier merges two ops wrongly with the step before them. A reduce of the pieces of an all-to-all
 * counts its initial value once a piece, or not at all. A scatter of one index into a local slice reads
 * outside the slice on the devices that do not hold the row. */
int xla_operands_needing_barrier(const struct mesh *mesh, const struct instr *instr, const struct rule *rule,
                                 const spec *operands)
{
    if (instr->op == OP_REDUCE)
        return instr->result_count == 1 &&
               (rule->combiner == COMBINER_NONE || reducer_of(instr).start_counts);
    if (instr->op != OP_SCATTER || operands[0] == SPEC_WHOLE)
        return 0;
    int tables = instr->result_count;
    struct shape indices = instr->operands[tables]->shape;
    int64_t one_index = dtype_bytes(indices.type, MAX(1, attr_ints(instr, ATTR_START_INDEX_MAP).count));
    return shard_bytes(mesh, indices, operands[tables]) <= one_index ? tables : 0;
}
