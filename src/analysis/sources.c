#include "shardplan/analysis/sources.h"

#include "shardplan/analysis/flow.h"

static enum sources source_of_input(const struct value *input, enum role role)
{
    if (role == ROLE_WEIGHT)
        return FROM_WEIGHTS;
    return role == ROLE_OPTIMIZER_STATE || input->shape.rank == 0 ? FROM_NOTHING : FROM_DATA;
}

const enum sources *sources_analyse(struct arena *arena, const struct graph *graph, const enum role *roles)
{
    enum sources *sources = NEW(arena, enum sources, graph->instrs.count);
    for (int i = 0; i < graph->entry->parameter_count; i++)
        sources[i] = source_of_input(region_parameter(graph->entry, i), roles[i]);
    EACH (at, graph->instrs) {
        const struct instr *instr = *at;
        for (int i = 0; i < instr->operand_count; i++)
            sources[instr->id] |= sources[instr->operands[i]->instr->id];
        for (const struct instr *owner = instr->region->owner; owner; owner = owner->region->owner)
            sources[owner->id] |= sources[instr->id];
    }
    return sources;
}

struct value_list instr_reads(struct arena *arena, const struct instr *instr)
{
    if (instr->region_count == 0)
        return (struct value_list){instr->operands, instr->operand_count, instr->operand_count};
    struct value_list reads = {0}, captured = captured_values(arena, instr->regions, instr->region_count);
    for (int i = 0; i < instr->operand_count; i++)
        PUSH(arena, reads, instr->operands[i]);
    EACH (value, captured)
        PUSH(arena, reads, *value);
    return reads;
}
