/* HLO's tuple types, and the table of its attributes. */
#include "shardplan/ops/hlo.h"

#include <string.h>
#include <strings.h>

struct hlo_type hlo_array(struct shape shape)
{
    return (struct hlo_type){.leaves = 1, .size = 1, .shape = shape};
}

struct hlo_type hlo_tuple(struct hlo_type *elements, int count)
{
    struct hlo_type tuple = {.is_tuple = true, .count = count, .depth = 1, .size = 1, .elements = elements};
    for (int i = 0; i < count; i++) {
        elements[i].first_leaf = tuple.leaves;
        tuple.leaves += elements[i].leaves;
        tuple.size += elements[i].size;
        tuple.depth = MAX(tuple.depth, elements[i].depth + 1);
    }
    return tuple;
}

struct hlo_type hlo_flat(struct arena *arena, const struct value *values, int count)
{
    if (count == 1)
        return hlo_array(values->shape);
    struct hlo_type *elements = NEW(arena, struct hlo_type, count);
    for (int i = 0; i < count; i++)
        elements[i] = hlo_array(values[i].shape);
    return hlo_tuple(elements, count);
}

int hlo_element_of(const struct hlo_type *tuple, int leaf)
{
    int low = 0, high = tuple->count - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (tuple->elements[middle].first_leaf <= leaf)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

const struct hlo_type *hlo_leaf(const struct hlo_type *type, int leaf)
{
    while (type->is_tuple) {
        type = &type->elements[hlo_element_of(type, leaf)];
        leaf -= type->first_leaf;
    }
    return type;
}

#define DOTS " dot ragged-dot "
#define GROUPED " all-reduce all-gather reduce-scatter all-to-all "

static const char *const directions[] = {"EQ", "NE", "GE", "GT", "LE", "LT", NULL};
static const char *const fft_types[] = {"FFT", "IFFT", "RFFT", "IRFFT", NULL};

const struct attr_spelling attr_spellings[] = {
    {"dimensions", FORM_LIST, ATTR_DIMENSIONS,
     .ops = " broadcast reduce transpose reverse concatenate sort all-gather reduce-scatter "},
    {"lhs_batch_dims", FORM_LIST, ATTR_LHS_BATCH_DIMS, .ops = DOTS},
    {"lhs_contracting_dims", FORM_LIST, ATTR_LHS_CONTRACTING_DIMS, .ops = DOTS},
    {"rhs_batch_dims", FORM_LIST, ATTR_RHS_BATCH_DIMS, .ops = DOTS},
    {"rhs_contracting_dims", FORM_LIST, ATTR_RHS_CONTRACTING_DIMS, .ops = DOTS},
    {"lhs_ragged_dims", FORM_LIST, ATTR_LHS_RAGGED_DIMS, .ops = " ragged-dot "},
    {"rhs_group_dims", FORM_LIST, ATTR_RHS_GROUP_DIMS, .ops = " ragged-dot "},
    {"iota_dimension", FORM_INT, ATTR_IOTA_DIMENSION, .ops = " iota "},
    {"direction", FORM_WORD, ATTR_DIRECTION, .ops = " compare ", .words = directions},
    {"slice", FORM_SLICE, ATTR_SLICE_STARTS, .ops = " slice "},
    {"dynamic_slice_sizes", FORM_LIST, ATTR_SLICE_SIZES, .ops = " dynamic-slice "},
    {"padding", FORM_PADDING, ATTR_PAD_LOW, .ops = " pad "},
    {"window", FORM_WINDOW, ATTR_WINDOW_SIZE, .ops = " convolution reduce-window select-and-scatter "},
    {"dim_labels", FORM_DIM_LABELS, ATTR_CONV_INPUT_DIMS, .ops = " convolution "},
    {"feature_group_count", FORM_INT, ATTR_FEATURE_GROUP_COUNT, .ops = " convolution "},
    {"batch_group_count", FORM_INT, ATTR_BATCH_GROUP_COUNT, .ops = " convolution "},
    {"offset_dims", FORM_LIST, ATTR_OFFSET_DIMS, .ops = " gather "},
    {"collapsed_slice_dims", FORM_LIST, ATTR_COLLAPSED_DIMS, .ops = " gather "},
    {"start_index_map", FORM_LIST, ATTR_START_INDEX_MAP, .ops = " gather "},
    {"operand_batching_dims", FORM_LIST, ATTR_OPERAND_BATCHING_DIMS, .ops = " gather "},
    {"start_indices_batching_dims", FORM_LIST, ATTR_INDICES_BATCHING_DIMS, .ops = " gather "},
    {"update_window_dims", FORM_LIST, ATTR_OFFSET_DIMS, .ops = " scatter "},
    {"inserted_window_dims", FORM_LIST, ATTR_COLLAPSED_DIMS, .ops = " scatter "},
    {"scatter_dims_to_operand_dims", FORM_LIST, ATTR_START_INDEX_MAP, .ops = " scatter "},
    {"input_batching_dims", FORM_LIST, ATTR_OPERAND_BATCHING_DIMS, .ops = " scatter "},
    {"scatter_indices_batching_dims", FORM_LIST, ATTR_INDICES_BATCHING_DIMS, .ops = " scatter "},
    {"index_vector_dim", FORM_INT, ATTR_INDEX_VECTOR_DIM, .ops = " gather scatter "},
    {"slice_sizes", FORM_LIST, ATTR_SLICE_SIZES, .ops = " gather "},
    {"k", FORM_INT, ATTR_K, .ops = " topk "},
    {"fft_type", FORM_WORD, ATTR_FFT_TYPE, .ops = " fft ", .words = fft_types},
    {"fft_length", FORM_LIST, ATTR_FFT_LENGTH, .ops = " fft "},
    {"left_side", FORM_BOOL, ATTR_LEFT_SIDE, .ops = " triangular-solve "},
    {"feature_index", FORM_INT, ATTR_FEATURE_INDEX,
     .ops = " batch-norm-inference batch-norm-training batch-norm-grad "},
    {"known_trip_count", FORM_INT, ATTR_TRIP_COUNT, .ops = " while "},
    {"num_batch_dims", FORM_INT, ATTR_NUM_BATCH_DIMS, .ops = " custom-call "},
    {"replica_groups", FORM_GROUPS, ATTR_GROUP, .ops = GROUPED},
    {"source_target_pairs", FORM_PAIRS, ATTR_GROUP, .ops = " collective-permute "},
    {"algorithm", FORM_TEXT, .ops = " dot "},
    {"algorithm", FORM_TEXT, .ops = " rng-bit-generator ", .usual = "rng_default"},
    {"channel_id", FORM_TEXT, .ops = GROUPED "collective-permute "},
    {"dimensions", FORM_TEXT, .ops = " map all-to-all "},
    {"distribution", FORM_TEXT, .ops = " rng ", .usual = "rng_uniform"},
    {"epsilon", FORM_TEXT, .ops = " batch-norm-inference batch-norm-training batch-norm-grad "},
    {"exponent_bits", FORM_TEXT, .ops = " reduce-precision "},
    {"indices_are_sorted", FORM_TEXT, .ops = " gather scatter "},
    {"is_stable", FORM_TEXT, .ops = " sort "},
    {"largest", FORM_TEXT, .ops = " topk "},
    {"lower", FORM_TEXT, .ops = " cholesky triangular-solve "},
    {"mantissa_bits", FORM_TEXT, .ops = " reduce-precision "},
    {"operand_precision", FORM_TEXT, .ops = DOTS "convolution "},
    {"transpose_a", FORM_TEXT, .ops = " triangular-solve "},
    {"type", FORM_TEXT, .ops = " compare "},
    {"unique_indices", FORM_TEXT, .ops = " scatter "},
    {"unit_diagonal", FORM_TEXT, .ops = " triangular-solve "},
    {"use_global_device_ids", FORM_TEXT, .ops = GROUPED},
    {0},
};

const struct window_field window_fields[] = {
    {"size", ATTR_WINDOW_SIZE, -1, false},
    {"stride", ATTR_WINDOW_STRIDE, 1, false},
    {"pad", ATTR_PAD_LOW, 0, true},
    {"lhs_dilate", ATTR_LHS_DILATE, 1, false},
    {"rhs_dilate", ATTR_RHS_DILATE, 1, false},
    {"rhs_reversal", ATTR_RHS_REVERSAL, 0, false},
    {0},
};

bool spelling_suits(const struct attr_spelling *spelling, enum op op)
{
    const char *name = op_info(op)->name;
    for (const char *at = strstr(spelling->ops, name); at; at = strstr(at + 1, name))
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

const struct attr_spelling *spelling_find(enum op op, const char *name)
{
    for (const struct attr_spelling *row = attr_spellings; row->name; row++)
        if (row->name[0] == name[0] && strcmp(row->name, name) == 0 && spelling_suits(row, op))
            return row;
    return NULL;
}

int spelling_word(const struct attr_spelling *spelling, const char *word)
{
    for (int i = 0; spelling->words[i]; i++)
        if (strcasecmp(spelling->words[i], word) == 0)
            return i;
    return -1;
}

const char *attr_name(enum op op, enum attr_key key)
{
    /* A key without a row is one of several that one attribute fills. */
    const char *compound = "dim_labels";
    bool is_label = key == ATTR_CONV_KERNEL_DIMS || key == ATTR_CONV_OUTPUT_DIMS;
    for (const struct attr_spelling *row = attr_spellings; row->name; row++) {
        if (row->form == FORM_TEXT || !spelling_suits(row, op))
            continue;
        if (row->key == key)
            return row->name;
        if (!is_label && (row->form == FORM_SLICE || row->form == FORM_PADDING || row->form == FORM_WINDOW))
            compound = row->name;
    }
    return compound;
}

void hlo_quote(struct text *out, const char *string)
{
    text_quote(out, string, (struct quoting){"\\", 3, .is_octal = true});
}
