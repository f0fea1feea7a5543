#include "shardplan/analysis/yields.h"

#include "shardplan/analysis/flow.h"

const struct instr *stage_loop(const struct graph *graph)
{
    for (int id = 0; graph->is_stage && id < graph->instrs.count; id++) {
        const struct instr *instr = graph->instrs.at[id];
        if (instr->op == OP_YIELD && instr->region->owner)
            return instr->region->owner;
    }
    return NULL;
}

/* The ops with ids from `first` up to `end` have functions from `*next` on. */
static void number_functions(const struct graph *stage, int first, int end, int *next, int *functions)
{
    int first_function = *next, rest = first;
    for (int id = first; id < end; id++) {
        functions[id] = *next;
        if (stage->instrs.at[id]->op == OP_YIELD) {
            ++*next;
            rest = id + 1;
        }
    }
    for (int id = rest; id < end; id++) {
        const struct instr *instr = stage->instrs.at[id];
        const struct instr *source = instr->op == OP_RESHARD ? instr->operands[0]->instr : NULL;
        bool follows = source && source->op != OP_PARAMETER && functions[source->id] >= first_function;
        functions[id] = follows ? functions[source->id] : *next - 1;
    }
}

const int *functions_of_ops(struct arena *arena, const struct graph *stage)
{
    const struct instr *loop = stage_loop(stage);
    int *functions = NEW(arena, int, stage->instrs.count), next = 0, after = last_id_within(loop) + 1;
    number_functions(stage, 0, loop->id, &next, functions);
    number_functions(stage, loop->id, after, &next, functions);
    number_functions(stage, after, stage->instrs.count, &next, functions);
    return functions;
}

struct yields yields_of(struct arena *arena, const struct graph *graph)
{
    struct yields yields = {.loop = stage_loop(graph)};
    if (yields.loop)
        EACH (instr, yields.loop->regions[WHILE_BODY]->instrs)
            if ((*instr)->op == OP_YIELD)
                PUSH(arena, yields.list, *instr);
    return yields;
}

int buffer_copies(struct yields yields, struct lifetime ids)
{
    if (!yields.loop || ids.start < yields.loop->regions[WHILE_BODY]->instrs.at[0]->id ||
        ids.end > last_id_within(yields.loop))
        return 1;
    EACH (yield, yields.list)
        if ((*yield)->id >= ids.start)
            return (*yield)->id < ids.end - 1 ? (int)attr_int(*yield, ATTR_K, 1) : 1;
    return 1;
}
