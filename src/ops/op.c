/* The op table. */
#include "shardplan/ops/op.h"

#include <string.h>

#include "shardplan/ops/checks.h"
#include "shardplan/ops/rules.h"

enum {
    COSTLY = TRAIT_ELEMENTWISE,
    CHEAP = TRAIT_ELEMENTWISE | TRAIT_CHEAP,
    MOVES = TRAIT_MOVES,
    VIEW = TRAIT_VIEW,
    STORES = TRAIT_STORES,
    LOADS = TRAIT_LOADS,
    KERNEL = TRAIT_STORES | TRAIT_LOADS,
    LEADS = TRAIT_LEADS,
    ONCE = TRAIT_ONCE,
    MULTIPLIES = TRAIT_MULTIPLIES,
    LINEAR = TRAIT_LINEAR,
    TUPLE = TRAIT_TUPLE,
    VARIADIC = TRAIT_TUPLE | TRAIT_VARIADIC,
};

static const struct op_info op_table[OP_COUNT] = {
    [OP_ABS] = {"abs", 1, CHEAP, check_real_part, rule_elementwise},
    [OP_ACOS] = {"acos", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_ACOSH] = {"acosh", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_ADD] = {"add", 2, CHEAP | LINEAR, check_elementwise, rule_elementwise},
    [OP_AND] = {"and", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_ASIN] = {"asin", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_ASINH] = {"asinh", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_ATAN] = {"atan", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_ATAN2] = {"atan2", 2, COSTLY, check_elementwise, rule_elementwise},
    [OP_ATANH] = {"atanh", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_CBRT] = {"cbrt", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_CEIL] = {"ceil", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_CLAMP] = {"clamp", 3, CHEAP, check_clamp, rule_elementwise},
    [OP_COMPARE] = {"compare", 2, CHEAP, check_compare, rule_elementwise},
    [OP_COMPLEX] = {"complex", 2, CHEAP, check_complex, rule_elementwise},
    [OP_CONVERT] = {"convert", 1, CHEAP, check_convert, rule_elementwise},
    [OP_COPY] = {"copy", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_COSH] = {"cosh", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_COSINE] = {"cosine", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_COUNT_LEADING_ZEROS] = {"count-leading-zeros", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_DIVIDE] = {"divide", 2, COSTLY, check_elementwise, rule_elementwise},
    [OP_ERF] = {"erf", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_EXPONENTIAL] = {"exponential", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_EXPONENTIAL_MINUS_ONE] = {"exponential-minus-one", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_FLOOR] = {"floor", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_IMAG] = {"imag", 1, CHEAP, check_real_part, rule_elementwise},
    [OP_IS_FINITE] = {"is-finite", 1, CHEAP, check_predicate, rule_elementwise},
    [OP_LOG] = {"log", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_LOG_PLUS_ONE] = {"log-plus-one", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_LOGISTIC] = {"logistic", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_MAXIMUM] = {"maximum", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_MINIMUM] = {"minimum", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_MULHI] = {"mulhi", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_MULTIPLY] = {"multiply", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_NEGATE] = {"negate", 1, CHEAP | LINEAR, check_elementwise, rule_elementwise},
    [OP_NOT] = {"not", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_OR] = {"or", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_POPCNT] = {"popcnt", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_POWER] = {"power", 2, COSTLY, check_elementwise, rule_elementwise},
    [OP_REAL] = {"real", 1, CHEAP, check_real_part, rule_elementwise},
    [OP_REDUCE_PRECISION] = {"reduce-precision", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_REMAINDER] = {"remainder", 2, COSTLY, check_elementwise, rule_elementwise},
    [OP_ROUND_NEAREST_AFZ] = {"round-nearest-afz", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_ROUND_NEAREST_EVEN] = {"round-nearest-even", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_RSQRT] = {"rsqrt", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_SELECT] = {"select", 3, CHEAP, check_select, rule_elementwise},
    [OP_SHIFT_LEFT] = {"shift-left", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_SHIFT_RIGHT_ARITHMETIC] = {"shift-right-arithmetic", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_SHIFT_RIGHT_LOGICAL] = {"shift-right-logical", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_SIGN] = {"sign", 1, CHEAP, check_elementwise, rule_elementwise},
    [OP_SINE] = {"sine", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_SINH] = {"sinh", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_SQRT] = {"sqrt", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_STOCHASTIC_CONVERT] = {"stochastic-convert", 2, CHEAP, check_convert, rule_elementwise},
    [OP_SUBTRACT] = {"subtract", 2, CHEAP | LINEAR, check_elementwise, rule_elementwise},
    [OP_TAN] = {"tan", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_TANH] = {"tanh", 1, COSTLY, check_elementwise, rule_elementwise},
    [OP_XOR] = {"xor", 2, CHEAP, check_elementwise, rule_elementwise},
    [OP_MAP] = {"map", ANY_ARITY, COSTLY, check_map, rule_elementwise},
    [OP_PARAMETER] = {"parameter", 0, 0, check_given, rule_elementwise},
    [OP_CONSTANT] = {"constant", 0, 0, check_given, rule_elementwise},
    [OP_IOTA] = {"iota", 0, 0, check_iota, rule_elementwise},
    [OP_BITCAST] = {"bitcast", 1, MOVES | VIEW, check_given, rule_reshape},
    [OP_BITCAST_CONVERT] = {"bitcast-convert", 1, MOVES, check_bitcast_convert, rule_bitcast_convert},
    [OP_BROADCAST] = {"broadcast", 1, MOVES, check_broadcast, rule_broadcast},
    [OP_RESHAPE] = {"reshape", 1, MOVES | VIEW | LINEAR, check_reshape, rule_reshape},
    [OP_TRANSPOSE] = {"transpose", 1, MOVES | LINEAR, check_transpose, rule_transpose},
    [OP_REVERSE] = {"reverse", 1, MOVES, check_reverse, rule_except_dimensions},
    [OP_SLICE] = {"slice", 1, MOVES, check_slice, rule_slice},
    [OP_DYNAMIC_SLICE] = {"dynamic-slice", ANY_ARITY, MOVES, check_dynamic_slice, rule_slice},
    [OP_DYNAMIC_UPDATE_SLICE] = {"dynamic-update-slice", ANY_ARITY, 0, check_dynamic_update_slice,
                                 rule_dynamic_update_slice},
    [OP_PAD] = {"pad", 2, MOVES, check_pad, rule_pad},
    [OP_CONCATENATE] = {"concatenate", ANY_ARITY, 0, check_concatenate, rule_except_dimensions},
    [OP_DOT] = {"dot", 2, KERNEL | LEADS | MULTIPLIES, check_dot, rule_dot},
    [OP_RAGGED_DOT] = {"ragged-dot", 3, KERNEL | LEADS | MULTIPLIES, check_ragged_dot, rule_ragged_dot},
    [OP_CONVOLUTION] = {"convolution", 2, KERNEL | LEADS | MULTIPLIES, check_convolution, rule_convolution},
    [OP_GATHER] = {"gather", 2, STORES | LEADS, check_gather, rule_gather},
    [OP_SCATTER] = {"scatter", ANY_ARITY, KERNEL | LEADS | VARIADIC, check_scatter, rule_scatter},
    [OP_REDUCE] = {"reduce", ANY_ARITY, STORES | VARIADIC, check_reduce, rule_reduce},
    [OP_REDUCE_WINDOW] = {"reduce-window", ANY_ARITY, STORES | VARIADIC, check_reduce_window,
                          rule_reduce_window},
    [OP_SELECT_AND_SCATTER] = {"select-and-scatter", 3, KERNEL, check_select_and_scatter,
                               rule_select_and_scatter},
    [OP_SORT] = {"sort", ANY_ARITY, KERNEL | VARIADIC, check_sort, rule_except_dimensions},
    [OP_TOPK] = {"topk", 1, KERNEL | TUPLE, check_topk, rule_select_top},
    [OP_FFT] = {"fft", 1, KERNEL, check_fft, rule_fft},
    [OP_CHOLESKY] = {"cholesky", 1, KERNEL, check_cholesky, rule_matrices},
    [OP_TRIANGULAR_SOLVE] = {"triangular-solve", 2, KERNEL, check_triangular_solve, rule_matrices},
    [OP_BATCH_NORM_INFERENCE] = {"batch-norm-inference", 5, STORES, check_batch_norm, rule_batch_norm},
    [OP_BATCH_NORM_TRAINING] = {"batch-norm-training", 3, STORES | TUPLE, check_batch_norm, rule_batch_norm},
    [OP_BATCH_NORM_GRAD] = {"batch-norm-grad", 5, STORES | TUPLE, check_batch_norm, rule_batch_norm},
    [OP_RNG] = {"rng", 2, STORES | ONCE, check_given, rule_rng},
    [OP_RNG_BIT_GENERATOR] = {"rng-bit-generator", 1, KERNEL | ONCE | TUPLE, check_rng_bit_generator,
                              rule_whole},
    [OP_OPT_BARRIER] = {"opt-barrier", ANY_ARITY, VIEW | LOADS | TUPLE, check_identity, rule_barrier},
    [OP_AFTER_ALL] = {"after-all", ANY_ARITY, ONCE, check_after_all, rule_whole},
    [OP_CUSTOM_CALL] = {"custom-call", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, rule_custom_call},
    [OP_WHILE] = {"while", ANY_ARITY, LOADS | TUPLE, check_while, NULL},
    [OP_CONDITIONAL] = {"conditional", ANY_ARITY, KERNEL | TUPLE, check_conditional, NULL},
    [OP_ALL_REDUCE] = {"all-reduce", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, rule_whole},
    [OP_ALL_GATHER] = {"all-gather", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, rule_whole},
    [OP_REDUCE_SCATTER] = {"reduce-scatter", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, rule_whole},
    [OP_ALL_TO_ALL] = {"all-to-all", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, rule_whole},
    [OP_COLLECTIVE_PERMUTE] = {"collective-permute", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given,
                               rule_whole},
    [OP_PARTITION_ID] = {"partition-id", 0, STORES | ONCE, check_given, rule_whole},
    [OP_REPLICA_ID] = {"replica-id", 0, STORES | ONCE, check_given, rule_whole},
    [OP_MATH] = {"math", ANY_ARITY, COSTLY, check_convert, rule_elementwise},
    [OP_UNKNOWN] = {"unknown", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, NULL},
    [OP_CONSTRAINT] = {"constraint", 1, CHEAP | VIEW, check_identity, rule_elementwise},
    [OP_MANUAL] = {"manual", ANY_ARITY, KERNEL | ONCE | TUPLE, check_manual, rule_manual},
    [OP_RETURN] = {"return", ANY_ARITY, LOADS | TUPLE, check_given, NULL},
    [OP_RESHARD] = {"reshard", 1, 0, check_identity, NULL},
    [OP_CALL] = {"call", ANY_ARITY, TUPLE, check_call, NULL},
};

const struct op_info *op_info(enum op op)
{
    return &op_table[op];
}

bool op_has(enum op op, enum op_trait trait)
{
    return (op_table[op].traits & trait) != 0;
}

enum op op_find(const char *name, size_t length)
{
    for (enum op op = 0; op < OP_COUNT && length > 0; op++) {
        const char *row = op_table[op].name;
        if (row[0] == name[0] && strncmp(row, name, length) == 0 && row[length] == '\0')
            return op < OP_MATH || op == OP_CALL ? op : OP_UNKNOWN;
    }
    return OP_UNKNOWN;
}

bool instr_is_linear(const struct instr *instr)
{
    if (instr->op == OP_CONVERT)
        return instr->operands[0]->shape.type->kind == DTYPE_FLOAT &&
               instr->results[0].shape.type->kind == DTYPE_FLOAT;
    return op_has(instr->op, TRAIT_LINEAR);
}

const char *instr_op_name(const struct instr *instr)
{
    return instr->target ? instr->target : op_info(instr->op)->name;
}
