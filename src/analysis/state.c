#include "shardplan/analysis/state.h"

#include "shardplan/analysis/flow.h"

static const struct value *weight_read_by(const struct instr *instr, const enum role *roles)
{
    for (int i = 0; i < instr->operand_count; i++)
        if (roles[instr->operands[i]->id] == ROLE_WEIGHT)
            return instr->operands[i];
    return NULL;
}

/* By value id: the weight that it helps to update. */
static const struct value **find_updated(struct arena *arena, const struct graph *graph,
                                         const enum role *roles)
{
    const struct value **updated = NEW(arena, const struct value *, graph->values.count);
    const struct instr *end = region_return(graph->entry);
    for (int i = 0; i < end->operand_count; i++)
        if (tied_input(graph, i) && roles[tied_input(graph, i)->id] != ROLE_OPTIMIZER_STATE)
            updated[end->operands[i]->id] = tied_input(graph, i);
    for (int id = graph->instrs.count - 1; id >= 0; id--) {
        const struct instr *instr = graph->instrs.at[id];
        if (!instr_has(instr, TRAIT_ELEMENTWISE))
            continue;
        const struct value *weight = updated[instr->results[0].id];
        if (!weight && roles[instr->results[0].id] == ROLE_UPDATE)
            weight = weight_read_by(instr, roles);
        for (int i = 0; weight && i < instr->operand_count; i++)
            if (!updated[instr->operands[i]->id] &&
                shape_same_sizes(instr->operands[i]->shape, weight->shape))
                updated[instr->operands[i]->id] = weight;
    }
    return updated;
}

/* Roles rest on a guess at the batch, so what only an update reads is state too. */
static bool is_state(const struct value *input, const enum role *roles)
{
    return roles[input->id] == ROLE_OPTIMIZER_STATE ||
           (input->uses.count == 1 && roles[input->id] != ROLE_WEIGHT);
}

const struct value *const *state_weights(struct arena *arena, const struct graph *graph,
                                         const enum role *roles)
{
    const struct value **updated = find_updated(arena, graph, roles);
    const struct value **weights = NEW(arena, const struct value *, graph->entry->parameter_count);
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        const struct value *input = region_parameter(graph->entry, i), *weight = updated[input->id];
        bool is_own_weight = weight && (!updated[weight->id] || updated[weight->id] == weight);
        if (is_own_weight && weight != input && is_state(input, roles))
            weights[i] = weight;
    }
    return weights;
}
