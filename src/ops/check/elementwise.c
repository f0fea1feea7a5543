/* Shape checks of elementwise ops, and of those whose shape is simply stated. */
#include "shardplan/ops/checks.h"

static bool yields_like(struct check *c, int operand, const struct dtype *type)
{
    struct shape shape = operand_shape(c, operand);
    shape.type = type;
    return yields(c, 0, shape);
}

static bool needs_scalar_or_like(struct check *c, int operand, int other)
{
    return operand_shape(c, operand).rank == 0 ||
           shape_same_sizes(operand_shape(c, operand), operand_shape(c, other)) ||
           check_fail(c, "operand %d must be a scalar or have the size of operand %d", operand, other);
}

bool check_elementwise(struct check *c)
{
    return needs_same_sizes(c, 0, c->instr->operand_count) &&
           needs_same_type(c, 0, c->instr->operand_count) && yields(c, 0, operand_shape(c, 0));
}

bool check_real_part(struct check *c)
{
    const struct dtype *type = operand_shape(c, 0).type;
    return yields_like(c, 0,
                       type->kind != DTYPE_COMPLEX ? type : dtype_named(type->bits == 64 ? "f32" : "f64"));
}

bool check_complex(struct check *c)
{
    return needs_same_sizes(c, 0, 2) && needs_same_type(c, 0, c->instr->operand_count) &&
           yields_like(c, 0, dtype_named(operand_shape(c, 0).type->bits == 64 ? "c128" : "c64"));
}

bool check_predicate(struct check *c)
{
    return yields_like(c, 0, dtype_named("pred"));
}

bool check_compare(struct check *c)
{
    return needs_same_sizes(c, 0, 2) && needs_same_type(c, 0, c->instr->operand_count) &&
           needs_list(c, ATTR_DIRECTION, 1, 0) && check_predicate(c);
}

bool check_select(struct check *c)
{
    if (operand_shape(c, 0).type->kind != DTYPE_PRED)
        return check_fail(c, "operand 0 must be of type pred");
    return needs_same_sizes(c, 1, 2) && needs_scalar_or_like(c, 0, 1) &&
           needs_same_type(c, 1, c->instr->operand_count - 1) && yields(c, 0, operand_shape(c, 1));
}

bool check_clamp(struct check *c)
{
    return needs_scalar_or_like(c, 0, 1) && needs_scalar_or_like(c, 2, 1) &&
           needs_same_type(c, 0, c->instr->operand_count) && yields(c, 0, operand_shape(c, 1));
}

bool check_given(struct check *c)
{
    for (int i = 0; i < c->instr->result_count; i++)
        if (!c->instr->results[i].shape.type)
            return check_fail(c, "it needs a shape, which cannot be inferred");
    return true;
}

bool check_convert(struct check *c)
{
    if (c->instr->operand_count == 0)
        return check_fail(c, "it needs an operand");
    return check_given(c) && needs_same_sizes(c, 0, c->instr->operand_count) &&
           yields_like(c, 0, c->instr->results->shape.type);
}

bool check_map(struct check *c)
{
    int count = c->instr->operand_count;
    if (count == 0)
        return check_fail(c, "it needs an operand");
    return needs_same_sizes(c, 0, count) && needs_scalar_function(c, 0, count, 1) &&
           yields_like(c, 0, region_return(c->instr->applied[0])->operands[0]->shape.type);
}

bool check_identity(struct check *c)
{
    bool ok = needs_results(c, c->instr->operand_count);
    for (int i = 0; ok && i < c->instr->operand_count; i++)
        ok = yields(c, i, operand_shape(c, i));
    return ok;
}

bool check_iota(struct check *c)
{
    uint64_t taken = 0;
    return check_given(c) && needs_list(c, ATTR_IOTA_DIMENSION, 1, 0) &&
           needs_dimensions(c, ATTR_IOTA_DIMENSION, c->instr->results->shape.rank, &taken);
}

bool check_rng_bit_generator(struct check *c)
{
    return needs_results(c, 2) && yields(c, 0, operand_shape(c, 0)) && check_given(c);
}

bool check_after_all(struct check *c)
{
    return yields(c, 0, (struct shape){.type = dtype_named("token")});
}
