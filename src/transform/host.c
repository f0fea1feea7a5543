/* Finds the values that lie in the host's memory. As in XLA's offloader, an array that is sent there stays
 * there through slices, updates and loops, until a placement op brings it back. */
#include "shardplan/analysis/flow.h"
#include "shardplan/ops/kernel.h"
#include "shardplan/transform/finish.h"

/* Sets of values that hold parts of the same data, by value id. */
struct sets {
    int *parent;
    bool *is_sent, *is_computed_with; /* by root */
};

static int root_of(const struct sets *sets, const struct value *value)
{
    int id = value->id;
    while (sets->parent[id] != id)
        id = sets->parent[id] = sets->parent[sets->parent[id]];
    return id;
}

static void join(const struct sets *sets, const struct value *a, const struct value *b)
{
    sets->parent[root_of(sets, a)] = root_of(sets, b);
}

/* An array to be filled in later. One may start several stacks, so it joins none. */
static bool is_blank(const struct value *value)
{
    const struct instr *instr = value->instr;
    return instr->op == OP_BROADCAST ? is_scalar(instr->operands[0])
                                     : instr->op != OP_PARAMETER && instr->operand_count == 0;
}

/* The value that takes over this use's elements without computing with them; or NULL. */
static const struct value *mover_of(struct use use)
{
    const struct instr *user = use.instr;
    if (is_flow(user))
        return receiver_of(use);
    if (user->op == OP_OPT_BARRIER)
        return &user->results[use.operand];
    if (user->op == OP_DYNAMIC_UPDATE_SLICE)
        return use.operand <= 1 ? user->results : NULL;
    bool moves = user->op == OP_CONSTRAINT || user->op == OP_COPY || user->op == OP_RESHAPE ||
                 user->op == OP_SLICE || user->op == OP_DYNAMIC_SLICE ||
                 (user->op == OP_BROADCAST && instr_is_view(user));
    return moves && use.operand == 0 ? user->results : NULL;
}

/* Whether the value is made by handing another on, rather than by computing. */
static bool is_moved(const struct value *value)
{
    struct instr *instr = value->instr;
    return is_flow(instr) || (instr->operand_count > 0 && mover_of((struct use){instr, value->index}));
}

static bool is_sent(const struct value *value)
{
    return is_input(value) ? value->on_host : placement_destination(value->instr) == TO_HOST;
}

static void join_moves(const struct sets *sets, const struct graph *graph)
{
    EACH (at, graph->values) {
        const struct value *value = *at;
        join(sets, value, slot_of(value));
        EACH (use, value->uses)
            if (mover_of(*use) && (is_sent(value) || is_moved(value)))
                join(sets, value, mover_of(*use));
    }
    EACH (at, graph->values) {
        const struct value *value = *at;
        sets->is_sent[root_of(sets, value)] |= is_sent(value);
        EACH (use, value->uses)
            sets->is_computed_with[root_of(sets, value)] |=
                !mover_of(*use) && use->instr->op != OP_RETURN &&
                placement_destination(use->instr) == NO_DESTINATION;
    }
}

static bool is_only_moved_to_host(const struct value *value)
{
    EACH (use, value->uses)
        if (!mover_of(*use) || !mover_of(*use)->on_host)
            return false;
    return value->uses.count > 0;
}

void graph_find_host_values(struct arena *scratch, struct graph *graph)
{
    bool any = false;
    EACH (value, graph->values)
        any |= is_sent(*value);
    if (!any)
        return;
    int count = graph->values.count;
    struct sets sets = {NEW(scratch, int, count), NEW(scratch, bool, count), NEW(scratch, bool, count)};
    for (int id = 0; id < count; id++)
        sets.parent[id] = id;
    join_moves(&sets, graph);
    EACH (value, graph->values)
        (*value)->on_host =
            sets.is_sent[root_of(&sets, *value)] && !sets.is_computed_with[root_of(&sets, *value)];
    for (int id = count - 1; id >= 0; id--) {
        struct value *value = graph->values.at[id];
        value->on_host |= is_blank(value) && !is_scalar(value) && is_only_moved_to_host(value);
    }
}
