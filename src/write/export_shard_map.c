/* Makes an op that XLA would gather into a shard_map, so that each device runs it on its own shards. */
#include "shardplan/transform/make.h"
#include "shardplan/transform/resize.h"
#include "shardplan/write/export.h"

/* The positions in the mesh that differ only along the axes: "{{0,4},{1,5}}". */
static const char *replica_groups(struct arena *arena, const struct mesh *mesh, unsigned axes)
{
    int devices = mesh_devices(mesh), size = mesh_group_size(mesh, axes);
    int *positions = NEW(arena, int, devices);
    for (int position = 0; position < devices; position++) {
        int place[2] = {0, 0}, stride[2] = {1, 1}; /* of its group, and within that */
        for (int axis = mesh->rank - 1, rest = position; axis >= 0; rest /= mesh->axes[axis--].size) {
            unsigned within = axes >> axis & 1;
            place[within] += rest % mesh->axes[axis].size * stride[within];
            stride[within] *= mesh->axes[axis].size;
        }
        positions[place[0] * size + place[1]] = position;
    }
    struct text text = {.arena = arena};
    for (int i = 0; i < devices; i++)
        text_printf(&text, "%s%d", i == 0 ? "{{" : i % size ? "," : "},{", positions[i]);
    text_put(&text, "}}");
    return text_string(&text);
}

static struct region *reducer(struct arena *arena, enum op op, const struct dtype *type)
{
    struct maker maker = {arena, region_new(arena, op_info(op)->name, NULL), "combine", NULL};
    struct value *left = make_parameter(maker, (struct shape){.type = type});
    struct value *right = make_parameter(maker, (struct shape){.type = type});
    struct instr *end = instr_new(arena, OP_RETURN, 1, 0);
    end->operands[0] = make_binary(maker, op, left, right);
    region_append(arena, maker.region, end);
    return maker.region;
}

/* The only kernels whose parts are not added are those that return largest magnitudes. */
static struct value *all_reduce(struct maker maker, struct value *part, const char *groups,
                                enum combiner combiner)
{
    struct value *whole = make_op(maker, OP_ALL_REDUCE, part->shape, &part, 1);
    struct region *applied =
        reducer(maker.arena, combiner == COMBINER_SUM ? OP_ADD : OP_MAXIMUM, part->shape.type);
    whole->instr->applied = COPY(maker.arena, struct region *, &applied, 1);
    whole->instr->applied_count = 1;
    struct extra extras[] = {
        {"replica_groups", groups}, {"channel_id", "1"}, {"use_global_device_ids", "true"}};
    for (int i = 0; i < COUNT(extras); i++)
        PUSH(maker.arena, whole->instr->extras, extras[i]);
    return whole;
}

void wrap_in_shard_map(struct arena *arena, const struct mesh *mesh, struct instr *instr,
                       const spec *operands, const spec *results, const struct rule *rule,
                       const struct strategy *strategy)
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
    for (int i = 0; i < instr->result_count; i++)
        if (strategy->reduced_in[i])
            end->operands[i] =
                all_reduce((struct maker){arena, body, "sum", NULL}, end->operands[i],
                           replica_groups(arena, mesh, strategy->reduced_in[i]), rule->combiner);
    region_append(arena, body, end);

    instr->op = OP_MANUAL;
    instr->applied = COPY(arena, struct region *, &body, 1);
    instr->applied_count = 1;
}
