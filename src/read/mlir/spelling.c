/* The ops of StableHLO, MHLO, CHLO and Shardy, and which of the graph's each one is. */
#include <string.h>

#include "shardplan/base/suggest.h"
#include "shardplan/ops/op.h"
#include "shardplan/read/mlir_lower.h"

/* An elementwise op that has HLO's name needs no row. */
static const struct mlir_spelling spellings[] = {
    {"after_all", .op = OP_AFTER_ALL},
    {"all_gather", .op = OP_ALL_GATHER},
    {"all_reduce", .op = OP_ALL_REDUCE},
    {"all_to_all", .op = OP_ALL_TO_ALL},
    {"batch_norm_grad", .op = OP_BATCH_NORM_GRAD},
    {"batch_norm_inference", .op = OP_BATCH_NORM_INFERENCE},
    {"batch_norm_training", .op = OP_BATCH_NORM_TRAINING},
    {"bitcast", .op = OP_BITCAST},
    {"bitcast_convert", .op = OP_BITCAST_CONVERT},
    {"broadcast", OP_BROADCAST, .read = mlir_read_plain_broadcast},
    {"broadcast_in_dim", .op = OP_BROADCAST},
    {"case", .op = OP_CONDITIONAL},
    {"cholesky", .op = OP_CHOLESKY},
    {"collective_permute", .op = OP_COLLECTIVE_PERMUTE},
    {"compare", OP_COMPARE, .read = mlir_read_compare},
    {"composite", OP_CALL, .read = mlir_read_composite},
    {"concatenate", .op = OP_CONCATENATE},
    {"constant", OP_CONSTANT, .read = mlir_read_constant},
    {"convolution", OP_CONVOLUTION, .read = mlir_read_convolution},
    {"create_token", .op = OP_AFTER_ALL},
    {"custom_call", OP_CUSTOM_CALL, .read = mlir_read_custom_call},
    {"dot", OP_DOT, .read = mlir_read_plain_dot},
    {"dot_general", .op = OP_DOT},
    {"dynamic_broadcast_in_dim", OP_BROADCAST, .ends_with_shape = true},
    {"dynamic_iota", OP_IOTA, .ends_with_shape = true},
    {"dynamic_reshape", OP_RESHAPE, .ends_with_shape = true},
    {"dynamic_slice", .op = OP_DYNAMIC_SLICE},
    {"dynamic_update_slice", .op = OP_DYNAMIC_UPDATE_SLICE},
    {"fft", OP_FFT, .read = mlir_read_fft},
    {"fusion", .op = OP_CALL},
    {"gather", .op = OP_GATHER},
    {"if", .op = OP_CONDITIONAL},
    {"iota", .op = OP_IOTA},
    {"optimization_barrier", .op = OP_OPT_BARRIER},
    {"pad", .op = OP_PAD},
    {"partition_id", .op = OP_PARTITION_ID},
    {"ragged_dot", .op = OP_RAGGED_DOT},
    {"reduce", .op = OP_REDUCE},
    {"reduce_precision", OP_REDUCE_PRECISION, .read = mlir_read_format},
    {"reduce_scatter", .op = OP_REDUCE_SCATTER},
    {"reduce_window", .op = OP_REDUCE_WINDOW},
    {"replica_id", .op = OP_REPLICA_ID},
    {"reshape", .op = OP_RESHAPE},
    {"return", .op = OP_RETURN},
    {"reverse", .op = OP_REVERSE},
    {"rng", OP_RNG, mlir_read_generator, .ends_with_shape = true},
    {"rng_bit_generator", OP_RNG_BIT_GENERATOR, .read = mlir_read_generator},
    {"scatter", .op = OP_SCATTER},
    {"select_and_scatter", .op = OP_SELECT_AND_SCATTER},
    {"slice", OP_SLICE, .read = mlir_read_slice},
    {"sort", OP_SORT, .read = mlir_read_sort},
    {"top_k", .op = OP_TOPK},
    {"topk", .op = OP_TOPK},
    {"transpose", .op = OP_TRANSPOSE},
    {"triangular_solve", .op = OP_TRIANGULAR_SOLVE},
    {"uniform_dequantize", .op = OP_CONVERT},
    {"uniform_quantize", .op = OP_CONVERT},
    {"while", .op = OP_WHILE},

    /* These have no rule, and are here so as not to be taken for slips of the pen. */
    {"collective_broadcast", OP_UNKNOWN, .read = mlir_read_unknown},
    {"dynamic_conv", OP_UNKNOWN, .read = mlir_read_unknown},
    {"dynamic_gather", OP_UNKNOWN, .read = mlir_read_unknown},
    {"dynamic_pad", OP_UNKNOWN, .read = mlir_read_unknown},
    {"real_dynamic_slice", OP_UNKNOWN, .read = mlir_read_unknown},
    {"recv", OP_UNKNOWN, .read = mlir_read_unknown},
    {"send", OP_UNKNOWN, .read = mlir_read_unknown},

    {"arith.constant", OP_CONSTANT, .read = mlir_read_constant},
    {"call", .op = OP_CALL},
    {"func.call", .op = OP_CALL},
    {"func.return", .op = OP_RETURN},
    {"sdy.constant", OP_CONSTANT, .read = mlir_read_constant},
    {"sdy.manual_computation", OP_MANUAL, .read = mlir_read_manual},
    {"sdy.named_computation", .op = OP_CALL},
    {"sdy.propagation_barrier", .op = OP_CONSTRAINT},
    {"sdy.reshard", OP_CONSTRAINT, .read = mlir_read_constraint},
    {"sdy.return", .op = OP_RETURN},
    {"sdy.sharding_constraint", OP_CONSTRAINT, .read = mlir_read_constraint},
};

/* Elementwise functions of CHLO that HLO has no opcode for; so is each of its `broadcast_` ops. */
static const char *const functions[] = {
    "atan",      "bessel_i1e", "conj",       "constant_like",     "digamma", "erf_inv",
    "erfc",      "is_inf",     "is_neg_inf", "is_pos_inf",        "lgamma",  "next_after",
    "polygamma", "square",     "zeta",       "_asin_acos_kernel",
};

static const struct mlir_spelling math = {"", OP_MATH, .read = mlir_read_math};
static const struct mlir_spelling unknown = {"", OP_UNKNOWN, .read = mlir_read_unknown};

struct mlir_span mlir_short_name(struct mlir_span name)
{
    static const char *const dialects[] = {"stablehlo.", "mhlo.", "chlo."};
    for (int i = 0; i < COUNT(dialects); i++)
        if (mlir_starts(name, dialects[i]))
            return (struct mlir_span){name.at + strlen(dialects[i]), name.end};
    return name;
}

static const char *mlir_name_of(struct arena *arena, enum op op)
{
    char *name = arena_printf(arena, "%s", op_info(op)->name);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static const struct mlir_spelling *find_spelling(struct arena *arena, struct mlir_span full_name)
{
    struct mlir_span name = mlir_short_name(full_name);
    for (int i = 0; i < COUNT(spellings); i++)
        if (mlir_is(name, spellings[i].name))
            return &spellings[i];
    for (int i = 0; i < COUNT(functions); i++)
        if (mlir_is(name, functions[i]))
            return &math;
    for (enum op op = 0; op < OP_MATH; op++)
        if (op_has(op, TRAIT_ELEMENTWISE) && mlir_is(name, mlir_name_of(arena, op)))
            return COPY(arena, struct mlir_spelling, &(struct mlir_spelling){.op = op}, 1);
    return mlir_starts(full_name, "chlo.broadcast_") ? &math : &unknown;
}

static const char *near_miss(struct arena *arena, struct mlir_span name)
{
    VEC(const char *) names = {0};
    for (int i = 0; i < COUNT(spellings); i++)
        PUSH(arena, names, spellings[i].name);
    for (enum op op = 0; op < OP_MATH; op++)
        if (op_has(op, TRAIT_ELEMENTWISE))
            PUSH(arena, names, mlir_name_of(arena, op));
    return suggest(mlir_string(arena, name), names.at, names.count);
}

const struct mlir_spelling *mlir_spelling(struct mlir_reader *reader, struct mlir_span name)
{
    const struct mlir_spelling **known = (void *)map_slot(&reader->spellings, name.at, mlir_length(name));
    if (*known)
        return *known;
    *known = find_spelling(reader->scratch, name);
    bool is_suspect = *known == &unknown && mlir_starts(name, "stablehlo.");
    const char *meant = is_suspect ? near_miss(reader->scratch, mlir_short_name(name)) : NULL;
    if (meant)
        diag_warn(reader->diag, "unknown-op", NULL, "unknown op '%.*s'; did you mean 'stablehlo.%s'?",
                  SPAN(name), meant);
    return *known;
}
