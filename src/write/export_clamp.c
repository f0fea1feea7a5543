/* Where a dimension is split, XLA drops a row that is written past its end, rather than clamp the start. */
#include "shardplan/transform/make.h"
#include "shardplan/write/export.h"

static struct value *place(struct plan_builder *builder, const struct value *made)
{
    struct instr *instr = builder_copy(builder, made->instr, 0, &(spec){SPEC_WHOLE});
    instr->origin = NULL;
    builder_place(builder, instr);
    return instr->results;
}

static int64_t largest_of(const struct dtype *type)
{
    int bits = type->bits - (type->kind == DTYPE_SIGNED);
    return bits < 63 ? ((int64_t)1 << bits) - 1 : INT64_MAX;
}

void clamp_split_starts(struct arena *arena, struct plan_builder *builder, struct instr *update)
{
    enum { FIRST_START = 2 };
    struct shape whole = update->operands[0]->shape, part = update->operands[1]->shape;
    struct maker maker = {arena, region_new(arena, "starts", NULL), update->name, update};
    for (int d = 0; d < whole.rank; d++) {
        if (whole.size[d] == part.size[d] || !spec_axes(builder_spec(builder, update->operands[0]), d).count)
            continue;
        struct value **start = &update->operands[FIRST_START + d];
        const struct dtype *type = (*start)->shape.type;
        int64_t last = MIN(whole.size[d] - part.size[d], largest_of(type));
        struct value *operands[] = {NULL, *start, NULL};
        operands[0] = place(builder, make_constant(maker, type, 0));
        operands[2] = place(builder, make_constant(maker, type, last));
        *start = place(builder, make_op(maker, OP_CLAMP, (*start)->shape, operands, COUNT(operands)));
    }
}
