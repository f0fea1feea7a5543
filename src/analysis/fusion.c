#include "shardplan/analysis/fusion.h"

#include "shardplan/analysis/flow.h"

/* Instruction 0 reads nothing. */
enum { NO_READER = 0, SEVERAL_READERS = -1 };

struct fusion {
    const enum making *making;
    const bool *communicates;
    bool fuses;
    enum storage *storage;
    /* By value id. For a view or a fused value, these are passed on to what it reads. */
    bool *loaded; /* some reader needs it in memory */
    int *reader;  /* the id of the one kernel that reads it in the end, by however many paths; or as below */
};

static bool communicates(const struct fusion *fusion, const struct instr *instr)
{
    return fusion->communicates && fusion->communicates[instr->id];
}

static bool is_view(const struct instr *instr)
{
    return op_has(instr->op, TRAIT_VIEW) || (instr->op == OP_BROADCAST && !is_growing_broadcast(instr));
}

static bool is_remade(const struct fusion *fusion, const struct instr *instr)
{
    return instr->origin && fusion->making[instr->origin->id] != MADE_ONCE;
}

static bool loads(const struct fusion *fusion, struct use use)
{
    const struct instr *user = use.instr;
    if (user->op == OP_RESHARD)
        return communicates(fusion, user);
    if (user->op == OP_DYNAMIC_UPDATE_SLICE)
        return use.operand == 0;
    return op_has(user->op, TRAIT_LOADS) || (is_view(user) && fusion->loaded[user->results[use.operand].id]);
}

static void find_reader(struct fusion *fusion, const struct value *value)
{
    int *reader = &fusion->reader[value->id];
    EACH (use, value->uses) {
        const struct instr *user = use->instr;
        /* A value crosses into a region through memory. */
        fusion->loaded[value->id] |= loads(fusion, *use) || user->region != value->instr->region;
        bool passes_on = user->result_count == 1 && fusion->storage[user->results[0].id] != STORAGE_BUFFER;
        int kernel = passes_on ? fusion->reader[user->results[0].id] : user->id;
        if (kernel != NO_READER)
            *reader = *reader == NO_READER || *reader == kernel ? kernel : SEVERAL_READERS;
    }
}

/* Whether computing it again for each reader reads no more memory than storing it would. */
static bool is_free_to_repeat(const struct fusion *fusion, const struct instr *instr)
{
    if (instr->op == OP_RESHARD || op_has(instr->op, TRAIT_MOVES))
        return true;
    if (instr->origin && fusion->making[instr->origin->id] == MADE_ANEW)
        return true;
    if (instr->op == OP_CONVERT)
        return instr->results[0].shape.type->bits >= instr->operands[0]->shape.type->bits;
    const struct value *read = NULL;
    for (int i = 0; i < instr->operand_count; i++) {
        const struct value *operand = instr->operands[i];
        if (is_scalar(operand) || is_remade(fusion, operand->instr))
            continue;
        if (read && read != operand)
            return false;
        read = operand;
    }
    return op_has(instr->op, TRAIT_CHEAP);
}

static enum storage storage_of(const struct fusion *fusion, const struct value *value)
{
    const struct instr *instr = value->instr;
    if (is_view(instr))
        return STORAGE_VIEW;
    if (fusion->loaded[value->id] || is_scalar(value) || communicates(fusion, instr) || is_flow(instr) ||
        instr->op == OP_PARAMETER || instr->op == OP_DYNAMIC_UPDATE_SLICE)
        return STORAGE_BUFFER;
    if (!fusion->fuses && !is_remade(fusion, instr))
        return STORAGE_BUFFER;
    if (is_free_to_repeat(fusion, instr))
        return STORAGE_FUSED;
    return op_has(instr->op, TRAIT_STORES) || fusion->reader[value->id] == SEVERAL_READERS ? STORAGE_BUFFER
                                                                                           : STORAGE_FUSED;
}

const enum storage *fusion_analyse(struct arena *arena, const struct graph *graph, const enum making *making,
                                   const bool *communicates, bool fuses)
{
    int count = graph->values.count;
    struct fusion fusion = {making,
                            communicates,
                            fuses,
                            NEW(arena, enum storage, count),
                            NEW(arena, bool, count),
                            NEW(arena, int, count)};
    for (int id = count - 1; id >= 0; id--) {
        find_reader(&fusion, graph->values.at[id]);
        fusion.storage[id] = storage_of(&fusion, graph->values.at[id]);
    }
    return fusion.storage;
}
