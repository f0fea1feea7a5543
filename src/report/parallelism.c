/* Names what each mesh axis does, from how it splits the dots and convolutions that read a weight. */
#include "shardplan/report/summary.h"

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

/* By value id of the input graph. An expert's input is made from the batch, but has no batch dimension. */
static const bool *find_activations(struct arena *arena, const struct setup *setup)
{
    const struct graph *graph = setup->graph;
    bool *from_batch = NEW(arena, bool, graph->values.count);
    for (int id = 0; id < graph->values.count; id++)
        from_batch[id] = setup->batch_dimension[id] >= 0;
    for (int pass = 0; pass < 2; pass++) /* the second is for what loops carry round */
        EACH (instr, graph->instrs)
            for (int i = 0; i < (*instr)->operand_count; i++)
                if (from_batch[slot_of((*instr)->operands[i])->id])
                    pass_on(*instr, i, from_batch);
    return from_batch;
}

static enum parallelism classify(const struct plan *plan, const struct instr *instr, int weight, int axis)
{
    const struct value *activation = instr->operands[!weight];
    int batch = plan->setup->batch_dimension[value_origin(activation)->id];
    int in_activation = spec_dimension_of(plan->specs[activation->id], axis);
    int in_weight = spec_dimension_of(plan->specs[instr->operands[weight]->id], axis);
    if (batch >= 0 && in_activation == batch)
        return PARALLEL_DATA;
    if (in_weight >= 0) {
        bool is_expert =
            ints_find(attr_ints(instr, weight ? ATTR_RHS_BATCH_DIMS : ATTR_LHS_BATCH_DIMS), in_weight) >= 0 ||
            ints_find(attr_ints(instr, ATTR_RHS_GROUP_DIMS), in_weight) >= 0;
        return is_expert ? PARALLEL_EXPERT : PARALLEL_TENSOR;
    }
    if (in_activation < 0)
        return PARALLEL_NONE;
    return batch < 0 ? PARALLEL_DATA : instr->op == OP_CONVOLUTION ? PARALLEL_SPATIAL : PARALLEL_SEQUENCE;
}

/* Returns the FLOPs that it has shared out. Without `activations`, the right operand counts as the weight. */
static double add_work(const struct outcome *outcome, const bool *activations, struct axis_use *uses)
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
            uses[axis].work[classify(plan, instr, left, axis)] += flops;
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
    double total = add_work(outcome, find_activations(arena, plan->setup), uses);
    if (total == 0)
        total = add_work(outcome, NULL, uses);
    for (int axis = 0; axis < plan->setup->mesh->rank; axis++) {
        for (int kind = 0; total > 0 && kind < PARALLEL_COUNT; kind++)
            uses[axis].work[kind] /= total;
        uses[axis].weights = split_share(plan, ROLE_WEIGHT, axis);
        uses[axis].optimizer_state = split_share(plan, ROLE_OPTIMIZER_STATE, axis);
    }
    return uses;
}
