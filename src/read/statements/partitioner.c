/* The custom calls by which JAX speaks to XLA's partitioner: constraints, and the edges of a shard_map. */
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/read/assemble.h"
#include "shardplan/sharding/notation.h"

static bool is_either(const char *target, const char *shardy, const char *gspmd)
{
    return target && (strcmp(target, shardy) == 0 || strcmp(target, gspmd) == 0);
}

static bool enters_manual(const char *target)
{
    return is_either(target, "xla.sdy.GlobalToLocalShape", "SPMDFullToShardShape");
}

static bool leaves_manual(const char *target)
{
    return is_either(target, "xla.sdy.LocalToGlobalShape", "SPMDShardToFullShape");
}

bool is_partitioner_call(const struct statement *statement)
{
    const char *target = statement->target;
    return target && (strcmp(target, "Sharding") == 0 || starts_with(target, "xla.sdy.") ||
                      enters_manual(target) || leaves_manual(target));
}

static bool refuse_manual(const struct assembly *a)
{
    return diag_error(a->parsed->diag, a->statement->place,
                      "'%s' is part of a shard_map whose body is not one call", a->statement->name) ||
           diag_hint(a->parsed->diag, "export the program before it is compiled, with lowered.as_text()");
}

/* The instruction stays out of the region, which tells the call that reads it what that call is. */
static bool enter_manual(struct assembly *a, const struct hlo_type *type)
{
    struct instr *edge = assembly_instr(a, OP_CUSTOM_CALL, type);
    if (edge->operand_count != edge->result_count)
        return refuse_manual(a);
    a->result = (struct binding){type, NEW(a->parsed->scratch, struct value *, type->leaves), NULL};
    for (int i = 0; i < edge->result_count; i++) {
        const char *text = leaf_text(a->statement->operand_annotations, i);
        edge->results[i].annotation =
            text ? (struct annotation){text, edge->place} : edge->operands[i]->annotation;
        a->result.leaves[i] = &edge->results[i];
    }
    return true;
}

/* Gives the results of the OP_MANUAL their whole shapes. */
static bool leave_manual(struct assembly *a, const struct hlo_type *type)
{
    struct instr *edge = assembly_instr(a, OP_CUSTOM_CALL, type);
    if (edge->operand_count != edge->result_count)
        return refuse_manual(a);
    a->result = (struct binding){type, edge->operands, NULL};
    for (int i = 0; i < edge->operand_count; i++) {
        struct value *value = edge->operands[i];
        const char *text = leaf_text(a->statement->annotations, i);
        if (value->instr->op != OP_MANUAL)
            return refuse_manual(a);
        value->shape = edge->results[i].shape;
        value->annotation = text ? (struct annotation){text, edge->place} : value->annotation;
    }
    return true;
}

bool assemble_partitioner_call(struct assembly *a)
{
    const struct statement *s = a->statement;
    const struct hlo_type *type = s->type ? s->type : s->operands.count > 0 ? a->operands->type : NULL;
    if (type && enters_manual(s->target))
        return enter_manual(a, type);
    if (type && leaves_manual(s->target))
        return leave_manual(a, type);
    if (s->sharding_group && s->operands.count == 1 && a->operands->type->leaves == 1)
        annotation_add_group(a->parsed->arena, &a->operands->leaves[0]->annotation, s->sharding_group,
                             s->place);
    if (type && type->leaves == 0) {
        a->result.type = type;
        return true;
    }
    if (!type || s->operands.count != 1 || type->is_tuple || a->operands->type->is_tuple ||
        !shape_equal(type->shape, a->operands->type->shape))
        return diag_error(a->parsed->diag, s->place, "'%s' must have one operand, of its own shape",
                          s->name) ||
               diag_hint(a->parsed->diag, "a %s custom call passes one array on", s->target);
    if (!leaf_text(s->annotations, 0)) {
        a->result = a->operands[0];
        return true;
    }
    struct instr *constraint = assembly_instr(a, OP_CONSTRAINT, type);
    if (strcmp(s->target, "xla.sdy.FuncResultSharding") == 0)
        *map_slot(&a->parsed->result_annotations, &constraint, sizeof(struct instr *)) = constraint;
    return assemble_manual(a, constraint) && assembly_place(a, constraint, type);
}

bool assemble_manual(struct assembly *a, struct instr *instr)
{
    /* A body without operands is known only by its name. */
    const char *callee = instr->op == OP_CALL && instr->applied_count > 0 ? instr->applied[0]->name : "";
    bool is_manual = instr->op == OP_MANUAL ||
                     (instr->operand_count == 0 &&
                      (strstr(callee, "manual_computation_body") || strstr(callee, "shmap_body")));
    for (int i = 0; i < instr->operand_count; i++)
        is_manual |= !instr->operands[i]->instr->region;
    if (!is_manual)
        return true;
    if (instr->op != OP_CALL && instr->op != OP_MANUAL)
        return refuse_manual(a);
    struct annotation *annotations = NEW(a->parsed->arena, struct annotation, instr->operand_count);
    for (int i = 0; i < instr->operand_count; i++) {
        const struct value *local = instr->operands[i];
        annotations[i] = (struct annotation){leaf_text(a->statement->operand_annotations, i), instr->place};
        if (!local->instr->region) {
            instr->operands[i] = local->instr->operands[local->index];
            annotations[i] = annotations[i].text ? annotations[i] : local->annotation;
        }
        if (!instr->operands[i]->instr->region)
            return refuse_manual(a);
    }
    instr->op = OP_MANUAL;
    instr->operand_annotations = annotations;
    return true;
}
