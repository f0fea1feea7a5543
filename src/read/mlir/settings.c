/* Which attribute of a StableHLO op is which of the graph's. */
#include <string.h>

#include "shardplan/read/mlir_lower.h"

/* Which of a value's numbers are meant. */
enum part {
    ALL,
    LOWS, /* of a list of pairs */
    HIGHS,
    LEFT, /* of `[0] x [1]` */
    RIGHT,
    FIRST_ROW,
};

static const struct setting {
    enum op op;
    enum attr_key key;
    const char *generic, *pretty;
    enum part part;
} settings[] = {
    {OP_IOTA, ATTR_IOTA_DIMENSION, "iota_dimension", "dim", ALL},
    {OP_BROADCAST, ATTR_DIMENSIONS, "broadcast_dimensions", "dims", ALL},
    {OP_TRANSPOSE, ATTR_DIMENSIONS, "permutation", "dims", ALL},
    {OP_REVERSE, ATTR_DIMENSIONS, "dimensions", "dims", ALL},
    {OP_CONCATENATE, ATTR_DIMENSIONS, "dimension", "dim", ALL},
    {OP_REDUCE, ATTR_DIMENSIONS, "dimensions", NULL, ALL},
    {OP_MAP, ATTR_DIMENSIONS, "dimensions", NULL, ALL},
    {OP_SORT, ATTR_DIMENSIONS, "dimension", NULL, ALL},
    {OP_TOPK, ATTR_K, "k", NULL, ALL},
    {OP_SLICE, ATTR_SLICE_STARTS, "start_indices", NULL, ALL},
    {OP_SLICE, ATTR_SLICE_LIMITS, "limit_indices", NULL, ALL},
    {OP_SLICE, ATTR_SLICE_STRIDES, "strides", NULL, ALL},
    {OP_DYNAMIC_SLICE, ATTR_SLICE_SIZES, "slice_sizes", "sizes", ALL},
    {OP_PAD, ATTR_PAD_LOW, "edge_padding_low", "low", ALL},
    {OP_PAD, ATTR_PAD_HIGH, "edge_padding_high", "high", ALL},
    {OP_PAD, ATTR_PAD_INTERIOR, "interior_padding", "interior", ALL},
    {OP_DOT, ATTR_LHS_BATCH_DIMS, "lhs_batching_dimensions", "batching_dims", LEFT},
    {OP_DOT, ATTR_RHS_BATCH_DIMS, "rhs_batching_dimensions", "batching_dims", RIGHT},
    {OP_DOT, ATTR_LHS_CONTRACTING_DIMS, "lhs_contracting_dimensions", "contracting_dims", LEFT},
    {OP_DOT, ATTR_RHS_CONTRACTING_DIMS, "rhs_contracting_dimensions", "contracting_dims", RIGHT},
    {OP_RAGGED_DOT, ATTR_LHS_BATCH_DIMS, "lhs_batching_dimensions", NULL, ALL},
    {OP_RAGGED_DOT, ATTR_RHS_BATCH_DIMS, "rhs_batching_dimensions", NULL, ALL},
    {OP_RAGGED_DOT, ATTR_LHS_CONTRACTING_DIMS, "lhs_contracting_dimensions", NULL, ALL},
    {OP_RAGGED_DOT, ATTR_RHS_CONTRACTING_DIMS, "rhs_contracting_dimensions", NULL, ALL},
    {OP_RAGGED_DOT, ATTR_LHS_RAGGED_DIMS, "lhs_ragged_dimensions", NULL, ALL},
    {OP_RAGGED_DOT, ATTR_RHS_GROUP_DIMS, "rhs_group_dimensions", NULL, ALL},
    {OP_CONVOLUTION, ATTR_WINDOW_STRIDE, "window_strides", "stride", ALL},
    {OP_CONVOLUTION, ATTR_PAD_LOW, "padding", "pad", LOWS},
    {OP_CONVOLUTION, ATTR_PAD_HIGH, "padding", "pad", HIGHS},
    {OP_CONVOLUTION, ATTR_LHS_DILATE, "lhs_dilation", "lhs_dilate", ALL},
    {OP_CONVOLUTION, ATTR_RHS_DILATE, "rhs_dilation", "rhs_dilate", ALL},
    {OP_CONVOLUTION, ATTR_RHS_REVERSAL, "window_reversal", "reverse", ALL},
    {OP_CONVOLUTION, ATTR_FEATURE_GROUP_COUNT, "feature_group_count", NULL, ALL},
    {OP_CONVOLUTION, ATTR_BATCH_GROUP_COUNT, "batch_group_count", NULL, ALL},
    {OP_REDUCE_WINDOW, ATTR_WINDOW_SIZE, "window_dimensions", NULL, ALL},
    {OP_REDUCE_WINDOW, ATTR_WINDOW_STRIDE, "window_strides", NULL, ALL},
    {OP_REDUCE_WINDOW, ATTR_PAD_LOW, "padding", NULL, LOWS},
    {OP_REDUCE_WINDOW, ATTR_PAD_HIGH, "padding", NULL, HIGHS},
    {OP_REDUCE_WINDOW, ATTR_LHS_DILATE, "base_dilations", NULL, ALL},
    {OP_REDUCE_WINDOW, ATTR_RHS_DILATE, "window_dilations", NULL, ALL},
    {OP_SELECT_AND_SCATTER, ATTR_WINDOW_SIZE, "window_dimensions", NULL, ALL},
    {OP_SELECT_AND_SCATTER, ATTR_WINDOW_STRIDE, "window_strides", NULL, ALL},
    {OP_SELECT_AND_SCATTER, ATTR_PAD_LOW, "padding", NULL, LOWS},
    {OP_SELECT_AND_SCATTER, ATTR_PAD_HIGH, "padding", NULL, HIGHS},
    {OP_GATHER, ATTR_OFFSET_DIMS, "offset_dims", NULL, ALL},
    {OP_GATHER, ATTR_COLLAPSED_DIMS, "collapsed_slice_dims", NULL, ALL},
    {OP_GATHER, ATTR_START_INDEX_MAP, "start_index_map", NULL, ALL},
    {OP_GATHER, ATTR_OPERAND_BATCHING_DIMS, "operand_batching_dims", NULL, ALL},
    {OP_GATHER, ATTR_INDICES_BATCHING_DIMS, "start_indices_batching_dims", NULL, ALL},
    {OP_GATHER, ATTR_INDEX_VECTOR_DIM, "index_vector_dim", NULL, ALL},
    {OP_GATHER, ATTR_SLICE_SIZES, "slice_sizes", NULL, ALL},
    {OP_SCATTER, ATTR_OFFSET_DIMS, "update_window_dims", NULL, ALL},
    {OP_SCATTER, ATTR_COLLAPSED_DIMS, "inserted_window_dims", NULL, ALL},
    {OP_SCATTER, ATTR_START_INDEX_MAP, "scatter_dims_to_operand_dims", NULL, ALL},
    {OP_SCATTER, ATTR_OPERAND_BATCHING_DIMS, "input_batching_dims", NULL, ALL},
    {OP_SCATTER, ATTR_INDICES_BATCHING_DIMS, "scatter_indices_batching_dims", NULL, ALL},
    {OP_SCATTER, ATTR_INDEX_VECTOR_DIM, "index_vector_dim", NULL, ALL},
    {OP_FFT, ATTR_FFT_LENGTH, "fft_length", "length", ALL},
    {OP_TRIANGULAR_SOLVE, ATTR_LEFT_SIDE, "left_side", NULL, ALL},
    {OP_BATCH_NORM_INFERENCE, ATTR_FEATURE_INDEX, "feature_index", NULL, ALL},
    {OP_BATCH_NORM_TRAINING, ATTR_FEATURE_INDEX, "feature_index", NULL, ALL},
    {OP_BATCH_NORM_GRAD, ATTR_FEATURE_INDEX, "feature_index", NULL, ALL},
    {OP_CUSTOM_CALL, ATTR_NUM_BATCH_DIMS, "num_batch_dims", NULL, ALL},
    {OP_ALL_REDUCE, ATTR_GROUP, "replica_groups", NULL, FIRST_ROW},
    {OP_ALL_GATHER, ATTR_GROUP, "replica_groups", NULL, FIRST_ROW},
    {OP_ALL_GATHER, ATTR_DIMENSIONS, "all_gather_dim", NULL, ALL},
    {OP_REDUCE_SCATTER, ATTR_GROUP, "replica_groups", NULL, FIRST_ROW},
    {OP_REDUCE_SCATTER, ATTR_DIMENSIONS, "scatter_dimension", NULL, ALL},
    {OP_ALL_TO_ALL, ATTR_GROUP, "replica_groups", NULL, FIRST_ROW},
    {OP_COLLECTIVE_PERMUTE, ATTR_GROUP, "source_target_pairs", NULL, ALL},
};

/* Flags, numbers and enums that planning ignores, and that HLO spells alike. */
static const struct {
    enum op op;
    const char *name;
} extras[] = {
    {OP_GATHER, "indices_are_sorted"},
    {OP_SCATTER, "indices_are_sorted"},
    {OP_SCATTER, "unique_indices"},
    {OP_SORT, "is_stable"},
    {OP_TOPK, "largest"},
    {OP_CHOLESKY, "lower"},
    {OP_TRIANGULAR_SOLVE, "lower"},
    {OP_TRIANGULAR_SOLVE, "unit_diagonal"},
    {OP_TRIANGULAR_SOLVE, "transpose_a"},
    {OP_REDUCE_PRECISION, "exponent_bits"},
    {OP_REDUCE_PRECISION, "mantissa_bits"},
    {OP_BATCH_NORM_INFERENCE, "epsilon"},
    {OP_BATCH_NORM_TRAINING, "epsilon"},
    {OP_BATCH_NORM_GRAD, "epsilon"},
};

static bool is_bundle(struct mlir_span name)
{
    return mlir_ends(name, "dimension_numbers") || mlir_is(name, "window") ||
           mlir_is(name, "mhlo.frontend_attributes");
}

static struct mlir_span find_named(const struct mlir_reader *reader, const struct mlir_op *op,
                                   const char *name)
{
    struct mlir_span value = mlir_find(&op->attributes, name);
    EACH (attribute, op->attributes)
        if (!value.at && is_bundle(attribute->name))
            value = mlir_field(reader->parser, attribute->value, name);
    return value;
}

struct mlir_span mlir_setting(const struct mlir_reader *reader, const struct mlir_op *op, const char *generic,
                              const char *pretty)
{
    struct mlir_span value = find_named(reader, op, generic);
    return value.at || !pretty ? value : find_named(reader, op, pretty);
}

struct mlir_span mlir_setting_or_first(const struct mlir_op *op, const char *name)
{
    struct mlir_span value = mlir_find(&op->attributes, name);
    return value.at ? value : mlir_find(&op->attributes, "");
}

static struct mlir_span side_of(struct mlir_span value, enum part part)
{
    const char *cross = part == LEFT || part == RIGHT ? memchr(value.at, 'x', mlir_length(value)) : NULL;
    if (!cross)
        return value;
    return part == LEFT ? (struct mlir_span){value.at, cross} : (struct mlir_span){cross + 1, value.end};
}

static bool keep_first_row(struct mlir_reader *reader, struct mlir_span value, struct ints *numbers)
{
    const char *colon = memchr(value.at, ':', mlir_length(value));
    if (!colon)
        return true;
    const struct mlir_type *type;
    reader->parser->at = colon + 1;
    if (!mlir_parse_type(reader->parser, &type))
        return false;
    if (type->shape.rank == 2)
        numbers->count = (int)MIN(numbers->count, type->shape.size[1]);
    /* Groups of different sizes are filled up with -1. */
    while (numbers->count && numbers->at[numbers->count - 1] < 0)
        numbers->count--;
    return true;
}

static struct ints every_other(struct arena *arena, struct ints pairs, int first)
{
    VEC(int64_t) numbers = {0};
    for (int i = first; i < pairs.count; i += 2)
        PUSH(arena, numbers, pairs.at[i]);
    return (struct ints){numbers.at, numbers.count};
}

static bool read_setting(struct mlir_reader *reader, const struct mlir_op *op, const struct setting *setting,
                         struct instr *instr)
{
    struct mlir_span value = mlir_setting(reader, op, setting->generic, setting->pretty);
    /* Dimension numbers leave out an index_vector_dim of 0. */
    if (!value.at && setting->key == ATTR_INDEX_VECTOR_DIM)
        value = mlir_span_of("0");
    if (!value.at)
        return true;
    value = side_of(mlir_unquoted(value), setting->part);
    struct ints numbers;
    if (!mlir_integers(reader->parser, value, &numbers) ||
        (setting->part == FIRST_ROW && !keep_first_row(reader, value, &numbers)))
        return false;
    if (setting->part == LOWS || setting->part == HIGHS)
        numbers = every_other(reader->scratch, numbers, setting->part == HIGHS);
    attr_set(reader->arena, instr, setting->key, numbers.at, numbers.count);
    return true;
}

bool mlir_read_settings(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    if (!op->attributes.count)
        return true;
    for (int i = 0; i < COUNT(settings); i++)
        if (settings[i].op == instr->op && !read_setting(reader, op, &settings[i], instr))
            return false;
    for (int i = 0; i < COUNT(extras); i++) {
        if (extras[i].op != instr->op)
            continue;
        struct mlir_span word = mlir_keyword(mlir_find(&op->attributes, extras[i].name));
        if (mlir_length(word))
            PUSH(reader->arena, instr->extras,
                 (struct extra){extras[i].name, mlir_string(reader->arena, word)});
    }
    return true;
}

/* The writer states these anew. */
static bool is_rewritten(struct mlir_span name)
{
    static const char *const names[] = {"tf.aliasing_output", "jax.buffer_donor", "mhlo.num_partitions",
                                        "sym_name",           "sym_visibility",   "function_type",
                                        "arg_attrs",          "res_attrs"};
    for (int i = 0; i < COUNT(names); i++)
        if (mlir_is(name, names[i]))
            return true;
    return mlir_is_sharding(name);
}

struct mlir_entries mlir_kept_entries(struct arena *arena, const struct mlir_attributes *attributes)
{
    struct mlir_entries entries = {0};
    EACH (attribute, *attributes)
        if (attribute->text.at && !is_rewritten(attribute->name))
            PUSH(arena, entries, attribute->text);
    return entries;
}
