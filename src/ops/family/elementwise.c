/* Ops whose every element depends on the same element of each operand. */
#include "shardplan/ops/family.h"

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

static bool check_real_part(struct check *c)
{
    const struct dtype *type = operand_shape(c, 0).type;
    return yields_like(c, 0,
                       type->kind != DTYPE_COMPLEX ? type : dtype_named(type->bits == 64 ? "f32" : "f64"));
}

static bool check_complex(struct check *c)
{
    return needs_same_sizes(c, 0, 2) && needs_same_type(c, 0, c->instr->operand_count) &&
           yields_like(c, 0, dtype_named(operand_shape(c, 0).type->bits == 64 ? "c128" : "c64"));
}

static bool check_predicate(struct check *c)
{
    return yields_like(c, 0, dtype_named("pred"));
}

static bool check_compare(struct check *c)
{
    return needs_same_sizes(c, 0, 2) && needs_same_type(c, 0, c->instr->operand_count) &&
           needs_list(c, ATTR_DIRECTION, 1, 0) && check_predicate(c);
}

static bool check_select(struct check *c)
{
    if (operand_shape(c, 0).type->kind != DTYPE_PRED)
        return check_fail(c, "operand 0 must be of type pred");
    return needs_same_sizes(c, 1, 2) && needs_scalar_or_like(c, 0, 1) &&
           needs_same_type(c, 1, c->instr->operand_count - 1) && yields(c, 0, operand_shape(c, 1));
}

static bool check_clamp(struct check *c)
{
    return needs_scalar_or_like(c, 0, 1) && needs_scalar_or_like(c, 2, 1) &&
           needs_same_type(c, 0, c->instr->operand_count) && yields(c, 0, operand_shape(c, 1));
}

static bool check_convert(struct check *c)
{
    if (c->instr->operand_count == 0)
        return check_fail(c, "it needs an operand");
    return check_given(c) && needs_same_sizes(c, 0, c->instr->operand_count) &&
           yields_like(c, 0, c->instr->results->shape.type);
}

static bool check_map(struct check *c)
{
    int count = c->instr->operand_count;
    if (count == 0)
        return check_fail(c, "it needs an operand");
    return needs_same_sizes(c, 0, count) && needs_scalar_function(c, 0, count, 1) &&
           yields_like(c, 0, region_return(c->instr->applied[0])->operands[0]->shape.type);
}

static const char *const directions[] = {"EQ", "NE", "GE", "GT", "LE", "LT", NULL};

static const struct op_attr compare_attrs[] = {
    {"direction", FORM_WORD, ATTR_DIRECTION, .words = directions},
    {"type", .form = FORM_TEXT},
};

static const struct op_attr reduce_precision_attrs[] = {
    {"exponent_bits", .form = FORM_TEXT, .generic = "exponent_bits"},
    {"mantissa_bits", .form = FORM_TEXT, .generic = "mantissa_bits"},
};

static const struct op_attr map_attrs[] = {
    {"dimensions", .form = FORM_TEXT},
    {"dimensions", FORM_PART, ATTR_DIMENSIONS, .generic = "dimensions"},
};

static const struct op_info ops[] = {
    {OP_ABS, "abs", 1, CHEAP, check_real_part, .rule = rule_elementwise},
    {OP_ACOS, "acos", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_ACOSH, "acosh", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_ADD, "add", 2, CHEAP | LINEAR, check_elementwise, .rule = rule_elementwise},
    {OP_AND, "and", 2, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_ASIN, "asin", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_ASINH, "asinh", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_ATAN, "atan", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_ATAN2, "atan2", 2, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_ATANH, "atanh", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_CBRT, "cbrt", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_CEIL, "ceil", 1, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_CLAMP, "clamp", 3, CHEAP, check_clamp, .rule = rule_elementwise},
    {OP_COMPARE, "compare", 2, CHEAP, check_compare, .rule = rule_elementwise, .attrs = ROWS(compare_attrs)},
    {OP_COMPLEX, "complex", 2, CHEAP, check_complex, .rule = rule_elementwise},
    {OP_CONVERT, "convert", 1, CHEAP, check_convert, .rule = rule_elementwise,
     .stablehlo = "convert uniform_dequantize uniform_quantize"},
    {OP_COPY, "copy", 1, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_COSH, "cosh", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_COSINE, "cosine", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_COUNT_LEADING_ZEROS, "count-leading-zeros", 1, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_DIVIDE, "divide", 2, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_ERF, "erf", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_EXPONENTIAL, "exponential", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_EXPONENTIAL_MINUS_ONE, "exponential-minus-one", 1, COSTLY, check_elementwise,
     .rule = rule_elementwise},
    {OP_FLOOR, "floor", 1, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_IMAG, "imag", 1, CHEAP, check_real_part, .rule = rule_elementwise},
    {OP_IS_FINITE, "is-finite", 1, CHEAP, check_predicate, .rule = rule_elementwise},
    {OP_LOG, "log", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_LOG_PLUS_ONE, "log-plus-one", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_LOGISTIC, "logistic", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_MAXIMUM, "maximum", 2, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_MINIMUM, "minimum", 2, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_MULHI, "mulhi", 2, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_MULTIPLY, "multiply", 2, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_NEGATE, "negate", 1, CHEAP | LINEAR, check_elementwise, .rule = rule_elementwise},
    {OP_NOT, "not", 1, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_OR, "or", 2, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_POPCNT, "popcnt", 1, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_POWER, "power", 2, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_REAL, "real", 1, CHEAP, check_real_part, .rule = rule_elementwise},
    {OP_REDUCE_PRECISION, "reduce-precision", 1, CHEAP, check_elementwise, .rule = rule_elementwise,
     .attrs = ROWS(reduce_precision_attrs)},
    {OP_REMAINDER, "remainder", 2, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_ROUND_NEAREST_AFZ, "round-nearest-afz", 1, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_ROUND_NEAREST_EVEN, "round-nearest-even", 1, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_RSQRT, "rsqrt", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_SELECT, "select", 3, CHEAP, check_select, .rule = rule_elementwise},
    {OP_SHIFT_LEFT, "shift-left", 2, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_SHIFT_RIGHT_ARITHMETIC, "shift-right-arithmetic", 2, CHEAP, check_elementwise,
     .rule = rule_elementwise},
    {OP_SHIFT_RIGHT_LOGICAL, "shift-right-logical", 2, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_SIGN, "sign", 1, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_SINE, "sine", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_SINH, "sinh", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_SQRT, "sqrt", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_STOCHASTIC_CONVERT, "stochastic-convert", 2, CHEAP, check_convert, .rule = rule_elementwise},
    {OP_SUBTRACT, "subtract", 2, CHEAP | LINEAR, check_elementwise, .rule = rule_elementwise},
    {OP_TAN, "tan", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_TANH, "tanh", 1, COSTLY, check_elementwise, .rule = rule_elementwise},
    {OP_XOR, "xor", 2, CHEAP, check_elementwise, .rule = rule_elementwise},
    {OP_MAP, "map", ANY_ARITY, COSTLY, check_map, .rule = rule_elementwise, .attrs = ROWS(map_attrs)},
    {OP_MATH, "math", ANY_ARITY, COSTLY, check_convert, .rule = rule_elementwise, .stablehlo = ""},
};

const struct op_family elementwise_ops = ROWS(ops);
