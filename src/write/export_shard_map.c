/* Makes an op that XLA would gather into a shard_map, so that each device runs it on its own shards. */
#include "shardplan/transform/resize.h"
#include "shardplan/write/export.h"

void wrap_in_shard_map(struct arena *arena, const struct mesh *mesh, struct instr *instr,
                       const spec *operands, const spec *results)
{
    struct region *body = region_new(arena, "per_shard", NULL);
    struct instr *inner = instr_copy(arena, instr),
                 *end = instr_new(arena, OP_RETURN, instr->result_count, 0);
    for (int i = 0; i < instr->operand_count; i++) {
        struct instr *parameter = instr_new(arena, OP_PARAMETER, 0, 1);
        parameter->name = parameter->results->name = "shard";
        parameter->results->shape = shard_shape(arena, mesh, instr->operands[i]->shape, operands[i]);
        region_append(arena, body, parameter);
        inner->operands[i] = parameter->results;
    }
    for (int i = 0; i < instr->result_count; i++) {
        inner->results[i].shape = shard_shape(arena, mesh, instr->results[i].shape, results[i]);
        end->operands[i] = &inner->results[i];
    }
    instr_resize(arena, inner, instr);
    body->parameter_count = instr->operand_count;
    region_append(arena, body, inner);
    region_append(arena, body, end);

    instr->op = OP_MANUAL;
    instr->applied = COPY(arena, struct region *, &body, 1);
    instr->applied_count = 1;
}
