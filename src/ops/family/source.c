/* Ops that make an array from no other: arguments, constants, counters and random numbers. */
#include "shardplan/ops/family.h"

static bool check_iota(struct check *c)
{
    uint64_t taken = 0;
    return check_given(c) && needs_list(c, ATTR_IOTA_DIMENSION, 1, 0) &&
           needs_dimensions(c, ATTR_IOTA_DIMENSION, c->instr->results->shape.rank, &taken);
}

static void rule_rng(struct rule *rule, const struct instr *instr)
{
    rule_elementwise(rule, instr);
    rule->shares_draw = true;
}

static bool check_rng_bit_generator(struct check *c)
{
    return needs_results(c, 2) && yields(c, 0, operand_shape(c, 0)) && check_given(c);
}

static bool check_after_all(struct check *c)
{
    return yields(c, 0, (struct shape){.type = dtype_named("token")});
}

static const struct op_attr iota_attrs[] = {
    {"iota_dimension", FORM_INT, ATTR_IOTA_DIMENSION, .generic = "iota_dimension", .pretty = "dim"},
};

static const struct op_attr rng_attrs[] = {
    {"distribution", .form = FORM_TEXT, .usual = "rng_uniform"},
};

static const struct op_attr rng_bit_generator_attrs[] = {
    {"algorithm", .form = FORM_TEXT, .usual = "rng_default"},
};

static const struct op_info ops[] = {
    {OP_PARAMETER, "parameter", 0, 0, check_given, .rule = rule_elementwise, .stablehlo = ""},
    {OP_CONSTANT, "constant", 0, 0, check_given, .rule = rule_elementwise},
    {OP_IOTA, "iota", 0, 0, check_iota, .rule = rule_elementwise, .attrs = ROWS(iota_attrs)},
    {OP_RNG, "rng", 2, STORES | ONCE, check_given, .rule = rule_rng, .attrs = ROWS(rng_attrs)},
    {OP_RNG_BIT_GENERATOR, "rng-bit-generator", 1, KERNEL | ONCE | TUPLE, check_rng_bit_generator,
     .rule = rule_whole, .attrs = ROWS(rng_bit_generator_attrs)},
    {OP_AFTER_ALL, "after-all", ANY_ARITY, ONCE, check_after_all, .rule = rule_whole,
     .stablehlo = "after_all create_token"},
};

const struct op_family source_ops = ROWS(ops);
