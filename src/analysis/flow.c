#include "shardplan/analysis/flow.h"

bool is_flow(const struct instr *instr)
{
    return instr->region_count > 0 || instr->op == OP_RETURN ||
           (instr->op == OP_PARAMETER && instr->region->owner);
}

const struct value *slot_of(const struct value *value)
{
    const struct instr *instr = value->instr, *loop = instr->region->owner;
    if (instr->op != OP_PARAMETER || !loop)
        return value;
    return &loop->results[instr->id - instr->region->instrs.at[0]->id];
}

const struct value *receiver_of(struct use use)
{
    if (use.instr->op == OP_WHILE)
        return &use.instr->results[use.operand];
    const struct instr *owner = use.instr->region->owner;
    if (use.instr->op != OP_RETURN || !owner)
        return NULL;
    bool is_test = owner->op == OP_WHILE && use.instr->region == owner->regions[WHILE_CONDITION];
    return is_test ? NULL : &owner->results[use.operand];
}

bool is_input(const struct value *value)
{
    return value->instr->op == OP_PARAMETER && !value->instr->region->owner;
}

const struct value *tied_input(const struct graph *graph, int output)
{
    int tied = graph->outputs[output].tied;
    return tied >= 0 ? region_parameter(graph->entry, tied) : NULL;
}

const struct value *destination_of(const struct graph *graph, struct use use)
{
    if (use.instr != region_return(graph->entry))
        return receiver_of(use);
    const struct value *input = tied_input(graph, use.operand);
    return input && graph->inputs[input->instr->id].donated ? input : NULL;
}

int last_id_within(const struct instr *instr)
{
    return instr->region_count ? region_return(instr->regions[instr->region_count - 1])->id : instr->id;
}

bool is_scalar(const struct value *value)
{
    return shape_elements(value->shape) <= 1;
}
