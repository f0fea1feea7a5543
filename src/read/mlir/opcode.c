/* The ops of StableHLO, MHLO, CHLO and Shardy, and which of the graph's each one is. */
#include <string.h>

#include "shardplan/base/suggest.h"
#include "shardplan/ops/op.h"
#include "shardplan/read/mlir_lower.h"

/* Those that take more reading than their op's row describes. */
static const struct mlir_opcode irregular[] = {
    {"broadcast", OP_BROADCAST, .read = mlir_read_plain_broadcast},
    {"compare", OP_COMPARE, .read = mlir_read_compare},
    {"composite", OP_CALL, .read = mlir_read_composite},
    {"constant", OP_CONSTANT, .read = mlir_read_constant},
    {"convolution", OP_CONVOLUTION, .read = mlir_read_convolution},
    {"custom_call", OP_CUSTOM_CALL, .read = mlir_read_custom_call},
    {"dot", OP_DOT, .read = mlir_read_plain_dot},
    {"dynamic_broadcast_in_dim", OP_BROADCAST, .ends_with_shape = true},
    {"dynamic_iota", OP_IOTA, .ends_with_shape = true},
    {"dynamic_reshape", OP_RESHAPE, .ends_with_shape = true},
    {"fft", OP_FFT, .read = mlir_read_fft},
    {"reduce_precision", OP_REDUCE_PRECISION, .read = mlir_read_format},
    {"rng", OP_RNG, mlir_read_generator, .ends_with_shape = true},
    {"rng_bit_generator", OP_RNG_BIT_GENERATOR, .read = mlir_read_generator},
    {"slice", OP_SLICE, .read = mlir_read_slice},
    {"sort", OP_SORT, .read = mlir_read_sort},

    /* These have no rule, and are here so as not to be taken for slips of the pen. */
    {"collective_broadcast", OP_UNKNOWN, .read = mlir_read_unknown},
    {"dynamic_conv", OP_UNKNOWN, .read = mlir_read_unknown},
    {"dynamic_gather", OP_UNKNOWN, .read = mlir_read_unknown},
    {"dynamic_pad", OP_UNKNOWN, .read = mlir_read_unknown},
    {"real_dynamic_slice", OP_UNKNOWN, .read = mlir_read_unknown},
    {"recv", OP_UNKNOWN, .read = mlir_read_unknown},
    {"send", OP_UNKNOWN, .read = mlir_read_unknown},

    {"arith.constant", OP_CONSTANT, .read = mlir_read_constant},
    {"sdy.constant", OP_CONSTANT, .read = mlir_read_constant},
    {"sdy.manual_computation", OP_MANUAL, .read = mlir_read_manual},
    {"sdy.reshard", OP_CONSTRAINT, .read = mlir_read_constraint},
    {"sdy.sharding_constraint", OP_CONSTRAINT, .read = mlir_read_constraint},
};

/* Elementwise functions of CHLO that HLO has no opcode for; so is each of its `broadcast_` ops. */
static const char *const functions[] = {
    "atan",      "bessel_i1e", "conj",       "constant_like",     "digamma", "erf_inv",
    "erfc",      "is_inf",     "is_neg_inf", "is_pos_inf",        "lgamma",  "next_after",
    "polygamma", "square",     "zeta",       "_asin_acos_kernel",
};

static const struct mlir_opcode math = {"", OP_MATH, .read = mlir_read_math};
static const struct mlir_opcode unknown = {"", OP_UNKNOWN, .read = mlir_read_unknown};

struct mlir_span mlir_short_name(struct mlir_span name)
{
    static const char *const dialects[] = {"stablehlo.", "mhlo.", "chlo."};
    for (int i = 0; i < COUNT(dialects); i++)
        if (mlir_starts(name, dialects[i]))
            return (struct mlir_span){name.at + strlen(dialects[i]), name.end};
    return name;
}

/* The irregular ones come first. */
static struct mlir_opcodes all_opcodes(struct arena *arena)
{
    struct mlir_opcodes all = {0};
    for (int i = 0; i < COUNT(irregular); i++)
        PUSH(arena, all, irregular[i]);
    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct op_info *info = op_info(op);
        char *names = arena_printf(arena, "%s", info->stablehlo ? info->stablehlo : info->name), *rest;
        for (char *dash = names; (dash = strchr(dash, '-'));)
            *dash = '_';
        for (char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
            PUSH(arena, all, (struct mlir_opcode){name, .op = op});
    }
    return all;
}

static const struct mlir_opcode *find_opcode(struct mlir_opcodes all, struct mlir_span full_name)
{
    struct mlir_span name = mlir_short_name(full_name);
    for (int i = 0; i < COUNT(functions); i++)
        if (mlir_is(name, functions[i]))
            return &math;
    EACH (opcode, all)
        if (mlir_is(name, opcode->name))
            return opcode;
    return mlir_starts(full_name, "chlo.broadcast_") ? &math : &unknown;
}

static const char *near_miss(struct arena *arena, struct mlir_opcodes all, struct mlir_span name)
{
    VEC(const char *) names = {0};
    EACH (opcode, all)
        PUSH(arena, names, opcode->name);
    return suggest(mlir_string(arena, name), names.at, names.count);
}

const struct mlir_opcode *mlir_opcode(struct mlir_reader *reader, struct mlir_span name)
{
    const struct mlir_opcode **known = (void *)map_slot(&reader->opcodes, name.at, mlir_length(name));
    if (*known)
        return *known;
    if (!reader->all_opcodes.count)
        reader->all_opcodes = all_opcodes(reader->scratch);
    *known = find_opcode(reader->all_opcodes, name);
    bool is_suspect = *known == &unknown && mlir_starts(name, "stablehlo.");
    const char *meant =
        is_suspect ? near_miss(reader->scratch, reader->all_opcodes, mlir_short_name(name)) : NULL;
    if (meant)
        diag_warn(reader->diag, "unknown-op", NULL, "unknown op '%.*s'; did you mean 'stablehlo.%s'?",
                  SPAN(name), meant);
    return *known;
}
