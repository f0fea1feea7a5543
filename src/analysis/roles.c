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

static struct data_flow find_data_flow(struct arena *arena, const struct graph *graph)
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
            else if (!is_flow(user))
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
    bool sums = instr->op == OP_REDUCE || (op_has(instr->op, TRAIT_LEADS) && instr->op != OP_GATHER);
    return sums && reads_one && !is_scalar(value);
}

/* Not data, a counter or a random key. */
static bool is_model_state(const struct value *input, const int *batch_dimension)
{
    enum { MOST_KEY_WORDS = 4 };
    bool is_key = input->shape.type == dtype_named("u32") && shape_elements(input->shape) <= MOST_KEY_WORDS;
    return batch_dimension[input->id] < 0 && !is_scalar(input) && !is_key;
}

/* What the model does not read is the optimizer's if it is kept: if it goes into an update, as `is_kept`
 * says at first, or an output is tied to it. */
static void find_parameter_roles(const struct graph *graph, const bool *in_model, bool *is_kept,
                                 const int *batch_dimension, enum role *roles)
{
    for (int i = 0; i < region_return(graph->entry)->operand_count; i++)
        if (tied_input(graph, i))
            is_kept[tied_input(graph, i)->id] = true;
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        const struct value *input = region_parameter(graph->entry, i);
        if (is_model_state(input, batch_dimension) && (in_model[input->id] || is_kept[input->id]))
            roles[input->id] = in_model[input->id] ? ROLE_WEIGHT : ROLE_OPTIMIZER_STATE;
    }
}

const enum role *roles_analyse(struct arena *arena, const struct graph *graph, const int *batch_dimension)
{
    int count = graph->values.count;
    struct data_flow flow = find_data_flow(arena, graph);
    /* The model is whatever a value with a batch dimension is computed from. */
    const bool *in_model = reach_from_batch(arena, flow.sources, batch_dimension, count);
    bool *is_activation = reach_from_batch(arena, flow.sinks, batch_dimension, count);
    for (int id = 0; id < count; id++)
        is_activation[id] &= in_model[id];

    bool *is_gradient = NEW(arena, bool, count);
    for (int id = 0; id < count; id++)
        is_gradient[id] = !in_model[id] && sums_activations(graph->values.at[id], is_activation);
    bool *is_update = COPY(arena, bool, is_gradient, count);
    spread(arena, flow.sinks, is_update, count);

    enum role *roles = NEW(arena, enum role, count);
    for (int id = 0; id < count; id++)
        if (is_update[id])
            roles[id] = is_gradient[id] ? ROLE_GRADIENT : ROLE_UPDATE;
    bool *feeds_update = COPY(arena, bool, is_update, count);
    spread(arena, flow.sources, feeds_update, count);
    find_parameter_roles(graph, in_model, feeds_update, batch_dimension, roles);
    return roles;
}
