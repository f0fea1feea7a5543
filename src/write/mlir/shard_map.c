/* Writes a shard_map around one op: a call of per-device code, or an op that the plan's spelling has put in
 * one. That keeps its text, with the types of shards. */
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/ops/op.h"
#include "shardplan/write/mlir_made.h"

/* The op's text with the types of shards. NULL if it has tuples. */
static const struct mlir_form *shard_form(struct arena *arena, const struct instr *inner)
{
    EACH (splice, inner->mlir->splices)
        if (splice->type && !splice->type->shape.type)
            return NULL;
    EACH (type, inner->mlir->results)
        if (!(*type)->shape.type)
            return NULL;
    return mlir_current_form(arena, inner);
}

/* Only a function's own body may leave out the dialect of a call. */
static const struct mlir_form *call_form(struct arena *arena, const struct mlir_form *call)
{
    if (!starts_with(call->text.at, "call"))
        return call;
    struct mlir_form *form = COPY(arena, struct mlir_form, call, 1);
    memset(&form->splices, 0, sizeof form->splices);
    PUSH(arena, form->splices,
         (struct mlir_splice){.text = {call->text.at, call->text.at}, .replacement = "func."});
    EACH (splice, call->splices)
        PUSH(arena, form->splices, *splice);
    return form;
}

static const struct mlir_form *form_within(struct arena *arena, const struct instr *instr)
{
    if (instr->origin->op != OP_MANUAL)
        return shard_form(arena, instr->applied[0]->instrs.at[instr->operand_count]);
    return instr->mlir->is_per_device ? call_form(arena, instr->mlir) : NULL;
}

static void put_shardings(struct mlir_writer *writer, const struct instr *instr)
{
    text_put(writer->out, " in_shardings=[");
    for (int i = 0; i < instr->operand_count; i++)
        text_printf(writer->out, "%s%s", i ? ", " : "", mlir_sharding(writer, instr->operands[i]));
    text_put(writer->out, "] out_shardings=[");
    for (int i = 0; i < instr->result_count; i++)
        text_printf(writer->out, "%s%s", i ? ", " : "", mlir_sharding(writer, &instr->results[i]));
    text_put(writer->out, "] manual_axes={");
    for (int axis = 0; axis < writer->plan->setup->mesh->rank; axis++)
        text_printf(writer->out, "%s%s", axis ? ", " : "", writer->axis_names[axis]);
    text_put(writer->out, "}");
}

static struct mlir_value write_all_reduce(struct mlir_writer *writer, const struct instr *instr,
                                          struct mlir_value part)
{
    char *groups = arena_printf(writer->arena, "%s", instr_extra(instr, "replica_groups"));
    int count = 0;
    for (char *at = groups; (at = strpbrk(at, "{}")); at++) {
        count += *at == '{' && at != groups;
        *at = *at == '{' ? '[' : ']';
    }
    const char *scalar = mlir_resized(writer->arena, part.type, (struct shape){0});
    struct mlir_value whole = {.type = part.type};
    mlir_begin_op(writer, &whole, 1);
    text_printf(
        writer->out,
        "\"stablehlo.all_reduce\"(%s) ({^bb0(%%_a: %s, %%_b: %s): %%_c = stablehlo.%s %%_a, %%_b : %s "
        "stablehlo.return %%_c : %s}) {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, "
        "replica_groups = dense<%s> : tensor<%dx%dxi64>, use_global_device_ids} : (%s) -> %s",
        part.name, scalar, scalar, instr_op_name(region_return(instr->applied[0])->operands[0]->instr),
        scalar, scalar, groups, count, mesh_devices(writer->plan->setup->mesh) / MAX(count, 1), part.type,
        part.type);
    return whole;
}

/* Within the body, each operand stands for its shard. */
static void write_shard_body(struct mlir_writer *writer, const struct instr *instr,
                             const struct mlir_form *form, const struct mlir_value *operands)
{
    const struct region *body = instr->applied[0];
    text_put(writer->out, " (");
    for (int i = 0; i < instr->operand_count; i++) {
        struct mlir_value shard = {
            arena_printf(writer->arena, "%%shard%d", writer->next_name++),
            mlir_resized(writer->arena, operands[i].type, region_parameter(body, i)->shape)};
        text_printf(writer->out, "%s%s: %s", i ? ", " : "", shard.name, shard.type);
        writer->values[instr->operands[i]->id] = shard;
    }
    text_put(writer->out, ") {");
    writer->indent++;
    struct mlir_value *shards = mlir_write_form(writer, form, instr->operands);
    for (int i = 0; i < instr->result_count; i++) {
        const struct value *returned = region_return(body)->operands[i];
        shards[i].type = mlir_resized(writer->arena, form->results.at[i]->text, returned->shape);
        if (instr->origin->op != OP_MANUAL && returned->instr->op == OP_ALL_REDUCE)
            shards[i] = write_all_reduce(writer, returned->instr, shards[i]);
    }
    mlir_write_return(writer, "sdy.return", shards, instr->result_count);
    writer->indent--;
    mlir_begin_line(writer);
    text_put(writer->out, "}");
    for (int i = 0; i < instr->operand_count; i++)
        writer->values[instr->operands[i]->id] = operands[i];
}

bool mlir_write_shard_map(struct mlir_writer *writer, const struct instr *instr)
{
    const struct mlir_form *form = form_within(writer->arena, instr);
    if (!form)
        return false;
    const struct mlir_value *operands = mlir_operands_of(writer, instr);
    struct mlir_value *results = NEW(writer->arena, struct mlir_value, instr->result_count);
    mlir_begin_op(writer, results, instr->result_count);
    text_put(writer->out, "sdy.manual_computation(");
    mlir_put_names(writer, operands, instr->operand_count);
    text_put(writer->out, ")");
    put_shardings(writer, instr);
    write_shard_body(writer, instr, form, operands);
    for (int i = 0; i < instr->result_count; i++)
        results[i].type = mlir_resized(writer->arena, form->results.at[i]->text, instr->results[i].shape);
    mlir_put_signature(writer, instr, operands, results);
    for (int i = 0; i < instr->result_count; i++)
        mlir_constrain(writer, &instr->results[i], results[i]);
    return true;
}
