/* A shard_map as JAX lowers it for GSPMD: a call of per-device code, between custom calls that change shapes.
 *
 *     Sharding -> SPMDFullToShardShape -> call -> Sharding {manual} -> SPMDShardToFullShape */
#include <string.h>

#include "shardplan/read/mlir_lower.h"

static bool is_edge(const struct instr *instr, const char *target)
{
    return instr->op == OP_CUSTOM_CALL && strcmp(instr->target, target) == 0 && instr->operand_count == 1 &&
           instr->result_count == 1;
}

static bool enters(const struct instr *instr)
{
    return is_edge(instr, "SPMDFullToShardShape");
}

static bool is_all_manual(const struct value *value)
{
    return value->annotation.text && strcmp(value->annotation.text, "{manual}") == 0;
}

static bool refuse(struct mlir_reader *reader, const struct instr *instr)
{
    return diag_error(reader->diag, instr->place,
                      "this shard_map was lowered for GSPMD, and is not one call over every mesh axis") ||
           diag_hint(reader->diag, "export the program with jax_use_shardy_partitioner set");
}

/* Unlike a region, a function reads nothing from around the call. */
static bool calls_for_arrays(const struct mlir_reader *reader, const struct instr *call)
{
    const struct mlir_function *callee = map_find(&reader->functions, call->applied[0]->name);
    bool suits = callee && callee->region == call->applied[0];
    EACH (type, call->mlir->results)
        suits = suits && (*type)->shape.type;
    return suits;
}

/* The call reads the whole arrays, and the custom calls before it are left unread. */
static bool make_manual(struct mlir_reader *reader, struct instr *call)
{
    if (!calls_for_arrays(reader, call))
        return refuse(reader, call);
    struct annotation *annotations = NEW(reader->arena, struct annotation, call->operand_count);
    for (int i = 0; i < call->operand_count; i++) {
        const struct instr *edge = call->operands[i]->instr;
        if (!enters(edge) || !is_all_manual(edge->results))
            return refuse(reader, call);
        call->operands[i] = edge->operands[0];
        annotations[i] = edge->operands[0]->annotation;
    }
    struct mlir_form *form = COPY(reader->arena, struct mlir_form, call->mlir, 1);
    form->is_per_device = true;
    call->mlir = form;
    call->op = OP_MANUAL;
    call->operand_annotations = annotations;
    return true;
}

/* The call's result takes the whole shape, and the two custom calls after it only pass that on. */
static bool leave(struct mlir_reader *reader, struct instr *edge)
{
    struct value *annotated = edge->operands[0];
    if (annotated->instr->op != OP_CONSTRAINT || annotated->instr->operand_count != 1 ||
        !is_all_manual(annotated))
        return refuse(reader, edge);
    struct value *result = annotated->instr->operands[0];
    struct instr *call = result->instr;
    if (call->op == OP_CALL && !make_manual(reader, call))
        return false;
    if (call->op != OP_MANUAL || !call->mlir->is_per_device)
        return refuse(reader, edge);
    result->shape = annotated->shape = edge->results->shape;
    result->annotation = annotated->annotation = edge->results->annotation;
    edge->op = OP_CONSTRAINT;
    edge->target = NULL;
    return true;
}

bool mlir_join_shard_maps(struct mlir_reader *reader, struct region *region)
{
    EACH (instr, region->instrs)
        if (is_edge(*instr, "SPMDShardToFullShape") && !leave(reader, *instr))
            return false;
    /* A body that returns nothing has no custom call after it. */
    EACH (at, region->instrs) {
        struct instr *instr = *at;
        for (int i = 0; i < instr->operand_count; i++)
            if (enters(instr->operands[i]->instr) &&
                !(instr->op == OP_CALL ? make_manual(reader, instr) : refuse(reader, instr)))
                return false;
    }
    return true;
}
