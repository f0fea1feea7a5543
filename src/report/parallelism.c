/* Names what each mesh axis does, from how it splits the dots and convolutions that read a weight. */
#include "shardplan/report/summary.h"

#include <string.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/plan/validate.h"

static void pass_on(const struct instr *instr, int operand, bool *from_batch)
{
    const struct value *receiver = receiver_of((struct use){(struct instr *)instr, operand});
    if (receiver)
        from_batch[receiver->id] = true;
    for (int i = 0; !is_flow(instr) && i < instr->result_count; i++)
        from_batch[instr->results[i].id] |= instr->op != OP_OPT_BARRIER || i == operand;
}

/* Both are by value id of the input graph. */
struct lineage {
    const bool *from_data;   /* an expert's input is made from the batch, but has no batch dimension */
    const bool *from_router; /* computed from a top-k, a sort or an argmax */
    bool has_one_example, has_heads;
};

static void mark_downstream(const struct graph *graph, bool *marked)
{
    for (int pass = 0; pass < 2; pass++) /* the second is for what loops carry round */
        EACH (instr, graph->instrs)
            for (int i = 0; i < (*instr)->operand_count; i++)
                if (marked[slot_of((*instr)->operands[i])->id])
                    pass_on(*instr, i, marked);
}

static bool chooses(const struct instr *instr)
{
    return instr->op == OP_TOPK || instr->op == OP_SORT ||
           (instr->op == OP_REDUCE && instr->result_count > 1) ||
           (instr->op == OP_CUSTOM_CALL && (strstr(instr->target, "TopK") || strstr(instr->target, "topk")));
}

static struct lineage find_lineage(struct arena *arena, const struct setup *setup)
{
    const struct graph *graph = setup->graph;
    bool *from_data = NEW(arena, bool, graph->values.count),
         *from_router = NEW(arena, bool, graph->values.count);
    bool has_one_example = false;
    EACH (each, graph->values) {
        const struct value *value = *each;
        int batch = setup->batch_dimension[value->id];
        from_data[value->id] = batch >= 0 || setup->roles[value->id] == ROLE_CACHE;
        from_router[value->id] = chooses(value->instr);
        has_one_example |= batch >= 0 && value->shape.size[batch] == 1;
    }
    mark_downstream(graph, from_data);
    mark_downstream(graph, from_router);
    bool has_heads = false;
    EACH (instr, graph->instrs)
        has_heads |= attr_ints(*instr, ATTR_LHS_BATCH_DIMS).count > 0 &&
                     from_data[slot_of((*instr)->operands[0])->id] &&
                     from_data[slot_of((*instr)->operands[1])->id];
    return (struct lineage){from_data, from_router, has_one_example, has_heads};
}

static enum parallelism classify(const struct plan *plan, const struct lineage *lineage,
                                 const struct instr *instr, int weight, int axis)
{
    const struct value *activation = instr->operands[!weight];
    int origin = slot_of(value_origin(activation))->id, batch = plan->setup->batch_dimension[origin];
    int in_activation = spec_dimension_of(plan->specs[activation->id], axis);
    int in_weight = spec_dimension_of(plan->specs[instr->operands[weight]->id], axis);
    if (batch >= 0 && in_activation == batch)
        return PARALLEL_DATA;
    if (in_weight >= 0) {
        /* Attention's heads may have a matrix each too, but all the tokens go to every head. */
        bool is_routed =
            !lineage->has_heads || lineage->from_router[origin] || (batch < 0 && !lineage->has_one_example);
        bool has_own_matrix =
            ints_find(attr_ints(instr, weight ? ATTR_RHS_BATCH_DIMS : ATTR_LHS_BATCH_DIMS), in_weight) >= 0;
        bool is_group = weight && ints_find(attr_ints(instr, ATTR_RHS_GROUP_DIMS), in_weight) >= 0;
        return is_group || (has_own_matrix && is_routed) ? PARALLEL_EXPERT : PARALLEL_TENSOR;
    }
    if (in_activation < 0)
        return PARALLEL_NONE;
    if (batch < 0 && !lineage->has_one_example)
        return PARALLEL_DATA;
    return instr->op == OP_CONVOLUTION ? PARALLEL_SPATIAL : PARALLEL_SEQUENCE;
}

/* Returns the FLOPs that it has shared out. Without `activations`, the right operand counts as the weight. */
static double add_work(const struct outcome *outcome, const struct lineage *lineage, const bool *activations,
                       struct axis_use *uses)
{
    const struct plan *plan = outcome->plan;
    double total = 0;
    EACH (each, plan->graph->instrs) {
        const struct instr *instr = *each;
        if (!op_has(instr->op, TRAIT_MULTIPLIES))
            continue;
        bool left = !activations || activations[slot_of(instr->origin->operands[0])->id];
        bool right = activations && activations[slot_of(instr->origin->operands[1])->id];
        if (left == right)
            continue;
        double flops = outcome->evaluation.instrs[instr->id].flops * (double)report_trips(outcome, instr);
        for (int axis = 0; axis < plan->setup->mesh->rank; axis++)
            uses[axis].work[classify(plan, lineage, instr, left, axis)] += flops;
        total += flops;
    }
    return total;
}

static double split_share(const struct plan *plan, enum role role, int axis)
{
    double split = 0, total = 0;
    for (int i = 0; i < plan->graph->entry->parameter_count; i++) {
        const struct value *input = region_parameter(plan->graph->entry, i);
        double bytes =
            plan->setup->roles[value_origin(input)->id] == role ? (double)shape_bytes(input->shape) : 0;
        total += bytes;
        split += spec_dimension_of(plan->specs[input->id], axis) >= 0 ? bytes : 0;
    }
    return total > 0 ? split / total : 0;
}

const struct axis_use *axis_uses(struct arena *arena, const struct outcome *outcome)
{
    const struct plan *plan = outcome->plan;
    struct axis_use *uses = NEW(arena, struct axis_use, plan->setup->mesh->rank);
    struct lineage lineage = find_lineage(arena, plan->setup);
    double total = add_work(outcome, &lineage, lineage.from_data, uses);
    if (total == 0)
        total = add_work(outcome, &lineage, NULL, uses);
    for (int axis = 0; axis < plan->setup->mesh->rank; axis++) {
        for (int kind = 0; total > 0 && kind < PARALLEL_COUNT; kind++)
            uses[axis].work[kind] /= total;
        uses[axis].weights = split_share(plan, ROLE_WEIGHT, axis);
        uses[axis].optimizer_state = split_share(plan, ROLE_OPTIMIZER_STATE, axis);
    }
    return uses;
}
