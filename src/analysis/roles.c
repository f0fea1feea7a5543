#include "shardplan/analysis/roles.h"

#include "shardplan/analysis/flow.h"

/* A value's neighbours in one direction of the data flow. A slot stands for its regions' parameters. */
struct neighbours {
    VEC(int) ids;
};

struct data_flow {
    struct arena *arena;
    struct neighbours *sources, *sinks; /* by value id */
};

static void add_flow(struct data_flow *flow, const struct value *source, const struct value *sink)
{
    PUSH(flow->arena, flow->sources[sink->id].ids, slot_of(source)->id);
    PUSH(flow->arena, flow->sinks[slot_of(source)->id].ids, sink->id);
}

static bool any_use(struct use use)
{
    (void)use;
    return true;
}

static struct data_flow find_data_flow(struct arena *arena, const struct graph *graph,
                                       bool (*follows)(struct use use))
{
    struct data_flow flow = {arena, NEW(arena, struct neighbours, graph->values.count),
                             NEW(arena, struct neighbours, graph->values.count)};
    EACH (value, graph->values) {
        EACH (use, (*value)->uses) {
            const struct instr *user = use->instr;
            if (receiver_of(*use))
                add_flow(&flow, *value, receiver_of(*use));
            else if (user->op == OP_OPT_BARRIER)
                add_flow(&flow, *value, &user->results[use->operand]);
            else if (!is_flow(user) && follows(*use))
                for (int i = 0; i < user->result_count; i++)
                    add_flow(&flow, *value, &user->results[i]);
        }
    }
    return flow;
}

/* Marks everything that can be reached from a marked value. */
static void spread(struct arena *arena, const struct neighbours *neighbours, bool *marked, int count)
{
    VEC(int) pending = {0};
    for (int id = 0; id < count; id++)
        if (marked[id])
            PUSH(arena, pending, id);
    while (pending.count > 0) {
        const struct neighbours *next = &neighbours[pending.at[--pending.count]];
        EACH (id, next->ids) {
            if (!marked[*id]) {
                marked[*id] = true;
                PUSH(arena, pending, *id);
            }
        }
    }
}

/* Marks the values with a batch dimension, and what can be reached from them. */
static bool *reach_from_batch(struct arena *arena, const struct neighbours *neighbours,
                              const int *batch_dimension, int count)
{
    bool *marked = NEW(arena, bool, count);
    for (int id = 0; id < count; id++)
        marked[id] = batch_dimension[id] >= 0;
    spread(arena, neighbours, marked, count);
    return marked;
}

/* An activation need not have a batch dimension: tokens that are sorted by expert have lost theirs. */
static bool sums_activations(const struct value *value, const bool *is_activation)
{
    const struct instr *instr = value->instr;
    bool reads_one = false;
    for (int i = 0; i < instr->operand_count; i++)
        reads_one |= is_activation[slot_of(instr->operands[i])->id] && !is_scalar(instr->operands[i]);
    bool sums = instr->op == OP_REDUCE || instr->rule_text ||
                (op_has(instr->op, TRAIT_LEADS) && instr->op != OP_GATHER);
    return sums && reads_one && !is_scalar(value);
}

/* Not data, a counter or a random key. */
static bool is_model_state(const struct value *input, const int *batch_dimension)
{
    enum { MOST_KEY_WORDS = 4 };
    bool is_key = input->shape.type == dtype_named("u32") && shape_elements(input->shape) <= MOST_KEY_WORDS;
    return batch_dimension[input->id] < 0 && !is_scalar(input) && !is_key;
}

static bool is_spread_row(const struct value *value)
{
    return value->instr->op == OP_BROADCAST && !is_scalar(value->instr->operands[0]);
}

/* Whether the user gives this operand back with some elements replaced, or with more after them. */
static bool is_written_into(struct use use)
{
    const struct instr *user = use.instr;
    if (user->op == OP_SELECT)
        return use.operand > 0 && is_spread_row(user->operands[3 - use.operand]);
    if (user->op == OP_SCATTER)
        return use.operand == 0 && region_return(user->applied[0])->operands[0]->instr->op == OP_PARAMETER;
    return use.operand == 0 && (user->op == OP_DYNAMIC_UPDATE_SLICE || user->op == OP_CONCATENATE);
}

static bool keeps_elements(struct use use)
{
    enum op op = use.instr->op;
    if (op == OP_CONCATENATE || (op == OP_DYNAMIC_UPDATE_SLICE && use.operand == 1))
        return true;
    bool moves = op_has(op, TRAIT_MOVES) || op_has(op, TRAIT_VIEW) || op == OP_COPY || op == OP_CONVERT;
    return (moves && use.operand == 0) || is_written_into(use);
}

/* By value id: whether its elements are written among, and then returned. */
static const bool *find_overwritten(struct arena *arena, const struct graph *graph)
{
    int count = graph->values.count;
    struct data_flow moves = find_data_flow(arena, graph, keeps_elements);
    bool *is_returned = NEW(arena, bool, count), *is_overwritten = NEW(arena, bool, count);
    const struct instr *end = region_return(graph->entry);
    for (int i = 0; i < end->operand_count; i++)
        is_returned[end->operands[i]->id] = true;
    spread(arena, moves.sources, is_returned, count);
    EACH (value, graph->values)
        EACH (use, (*value)->uses)
            if (is_written_into(*use) && is_returned[use->instr->results->id])
                is_overwritten[slot_of(*value)->id] = true;
    spread(arena, moves.sources, is_overwritten, count);
    return is_overwritten;
}

/* Not a list of token ids or lengths. */
static bool could_be_cache(const struct value *input)
{
    return input->shape.rank > 1 && (input->shape.type->kind == DTYPE_FLOAT || input->shape.type->bits <= 8);
}

/* An inference step has sums that lose the batch too, but none that ends up as a weight. */
static bool updates_a_weight(const struct graph *graph, const bool *is_update, const enum role *roles)
{
    const struct instr *end = region_return(graph->entry);
    for (int i = 0; i < end->operand_count; i++) {
        struct shape shape = end->operands[i]->shape;
        for (int number = 0; is_update[end->operands[i]->id] && number < graph->entry->parameter_count;
             number++) {
            const struct value *input = region_parameter(graph->entry, number);
            if (roles[input->id] == ROLE_WEIGHT && input->shape.rank == shape.rank &&
                shape_elements(input->shape) == shape_elements(shape))
                return true;
        }
    }
    return false;
}

/* Gives the role to the parameters without one that go into these values, or that an output is tied to. */
static void assign_kept(struct arena *arena, const struct graph *graph, const struct data_flow *flow,
                        const bool *wanted, const int *batch_dimension, enum role role, enum role *roles)
{
    bool *is_kept = COPY(arena, bool, wanted, graph->values.count);
    spread(arena, flow->sources, is_kept, graph->values.count);
    for (int i = 0; i < region_return(graph->entry)->operand_count; i++)
        if (tied_input(graph, i))
            is_kept[tied_input(graph, i)->id] = true;
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        const struct value *input = region_parameter(graph->entry, i);
        if (roles[input->id] == ROLE_NONE && is_kept[input->id] && is_model_state(input, batch_dimension))
            roles[input->id] = role;
    }
}

const enum role *roles_analyse(struct arena *arena, const struct graph *graph, const int *batch_dimension)
{
    int count = graph->values.count;
    struct data_flow flow = find_data_flow(arena, graph, any_use);
    /* The model is whatever a value with a batch dimension is computed from. */
    const bool *in_model = reach_from_batch(arena, flow.sources, batch_dimension, count);
    const bool *from_batch = reach_from_batch(arena, flow.sinks, batch_dimension, count);
    bool *is_activation = NEW(arena, bool, count);
    for (int id = 0; id < count; id++)
        is_activation[id] = from_batch[id] && in_model[id];

    enum role *roles = NEW(arena, enum role, count);
    const bool *is_overwritten = find_overwritten(arena, graph);
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        const struct value *input = region_parameter(graph->entry, i);
        if (is_overwritten[input->id] && could_be_cache(input))
            roles[input->id] = ROLE_CACHE;
        else if (in_model[input->id] && is_model_state(input, batch_dimension))
            roles[input->id] = ROLE_WEIGHT;
    }

    bool *is_gradient = NEW(arena, bool, count);
    for (int id = 0; id < count; id++)
        is_gradient[id] = !in_model[id] && sums_activations(graph->values.at[id], is_activation);
    bool *is_update = COPY(arena, bool, is_gradient, count);
    spread(arena, flow.sinks, is_update, count);
    if (!updates_a_weight(graph, is_update, roles)) {
        /* The model may go on where the batch is lost from sight. */
        assign_kept(arena, graph, &flow, from_batch, batch_dimension, ROLE_WEIGHT, roles);
        return roles;
    }
    for (int id = 0; id < count; id++)
        if (is_update[id])
            roles[id] = is_gradient[id] ? ROLE_GRADIENT : ROLE_UPDATE;
    assign_kept(arena, graph, &flow, is_update, batch_dimension, ROLE_OPTIMIZER_STATE, roles);
    return roles;
}
