/* Makes an op that XLA would gather into a shard_map, so that each device runs it on its own shards. */
#include <inttypes.h>
#include <string.h>

#include "shardplan/ops/hlo.h"
#include "shardplan/write/export.h"

static struct hlo_type with_shapes(struct arena *arena, struct hlo_type type, struct value *const *leaves)
{
    struct hlo_type *elements = NEW(arena, struct hlo_type, type.count);
    for (int i = 0; i < type.count; i++)
        elements[i] = with_shapes(arena, type.elements[i], leaves + type.elements[i].first_leaf);
    type.elements = elements;
    if (!type.is_tuple)
        type.shape = leaves[0]->shape;
    return type;
}

/* Each pair of square brackets in the text gets the sizes of the next operand. */
static const char *with_operand_sizes(struct arena *arena, const char *types, const struct instr *instr)
{
    struct text text = {.arena = arena};
    for (int i = 0; i < instr->operand_count && strchr(types, '['); i++) {
        struct shape shape = instr->operands[i]->shape;
        text_append(&text, types, strcspn(types, "[") + 1);
        for (int d = 0; d < shape.rank; d++)
            text_printf(&text, "%s%" PRId64, d ? "," : "", shape.size[d]);
        types += strcspn(types, "[");
        types += strcspn(types, "]");
    }
    text_put(&text, types);
    return text_string(&text);
}

/* A custom call repeats its shapes in what is kept of its HLO. */
static void resize_hlo(struct arena *arena, struct instr *instr, struct value *const *results)
{
    struct hlo_form *form = COPY(arena, struct hlo_form, instr->hlo, 1);
    form->operands = with_shapes(arena, form->operands, instr->operands);
    form->result = with_shapes(arena, form->result, results);
    instr->hlo = form;
    instr->extras.at = COPY(arena, struct extra, instr->extras.at, instr->extras.count);
    instr->extras.capacity = instr->extras.count;
    EACH (extra, instr->extras)
        if (strcmp(extra->name, "operand_layout_constraints") == 0)
            extra->text = with_operand_sizes(arena, extra->text, instr);
}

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
    if (inner->hlo)
        resize_hlo(arena, inner, end->operands);
    body->parameter_count = instr->operand_count;
    region_append(arena, body, inner);
    region_append(arena, body, end);

    instr->op = OP_MANUAL;
    instr->applied = COPY(arena, struct region *, &body, 1);
    instr->applied_count = 1;
}
