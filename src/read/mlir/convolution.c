/* A convolution's dimension numbers, in their compact and their raw spelling. */
#include <string.h>

#include "shardplan/read/mlir_lower.h"

/* Input, kernel and output. */
static const struct layout {
    enum attr_key key;
    const char *letters[2]; /* of the two dimensions that are not spatial */
    const char *fields[3];  /* the raw spelling */
    const char *separator;  /* before it */
} layouts[] = {
    {ATTR_CONV_INPUT_DIMS,
     {"b", "f"},
     {"input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"},
     NULL},
    {ATTR_CONV_KERNEL_DIMS,
     {"i", "o"},
     {"kernel_input_feature_dimension", "kernel_output_feature_dimension", "kernel_spatial_dimensions"},
     "x"},
    {ATTR_CONV_OUTPUT_DIMS,
     {"b", "f"},
     {"output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"},
     "->"},
};

/* label := letter | number. `role` is its place in the attribute. */
static bool parse_label(struct mlir_parser *parser, const struct layout *layout, int64_t *role)
{
    for (*role = 0; *role < COUNT(layout->letters); ++*role)
        if (mlir_accept(parser, layout->letters[*role]))
            return true;
    if (!mlir_number(parser, role))
        return false;
    *role = *role < 0 ? MAX_RANK : *role + COUNT(layout->letters);
    return true;
}

/* labels := `[` label,+ `]`. A role that no label takes stays -1, which the shape check refuses. */
static bool parse_labels(struct mlir_reader *reader, struct mlir_parser *parser, const struct layout *layout,
                         struct instr *instr)
{
    int64_t dimensions[MAX_RANK];
    memset(dimensions, -1, sizeof dimensions);
    int rank = 0;
    if ((layout->separator && !mlir_expect(parser, layout->separator)) || !mlir_expect(parser, "["))
        return false;
    do {
        int64_t role;
        if (!parse_label(parser, layout, &role))
            return false;
        if (role < MAX_RANK)
            dimensions[role] = rank;
    } while (++rank < MAX_RANK && mlir_accept(parser, ","));
    attr_set(reader->arena, instr, layout->key, dimensions, rank);
    return mlir_expect(parser, "]");
}

static bool read_raw(struct mlir_reader *reader, struct mlir_span numbers, const struct layout *layout,
                     struct instr *instr)
{
    VEC(int64_t) dimensions = {0};
    for (int i = 0; i < COUNT(layout->fields); i++) {
        struct mlir_span field = mlir_field(reader->parser, numbers, layout->fields[i]);
        /* A field with its default value is left out. */
        struct ints listed = {(const int64_t[]){0}, i < COUNT(layout->letters)};
        if (field.at && !mlir_integers(reader->parser, field, &listed))
            return false;
        EACH (dimension, listed)
            PUSH(reader->scratch, dimensions, *dimension);
    }
    attr_set(reader->arena, instr, layout->key, dimensions.at, dimensions.count);
    return true;
}

/* HLO states the window's size; StableHLO takes it from the kernel. */
static void set_window_size(struct mlir_reader *reader, struct instr *instr)
{
    struct shape kernel = instr->operands[1]->shape;
    struct ints dimensions = attr_ints(instr, ATTR_CONV_KERNEL_DIMS);
    VEC(int64_t) sizes = {0};
    for (int i = 2; i < dimensions.count; i++)
        if (dimensions.at[i] >= 0 && dimensions.at[i] < kernel.rank)
            PUSH(reader->scratch, sizes, kernel.size[dimensions.at[i]]);
    attr_set(reader->arena, instr, ATTR_WINDOW_SIZE, sizes.at, sizes.count);
}

bool mlir_read_convolution(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    struct mlir_span numbers = mlir_setting(reader, op, "dimension_numbers", "dim_numbers");
    if (!numbers.at || instr->operand_count != 2)
        return diag_error(reader->diag, op->place,
                          "a convolution needs two operands and dimension numbers") ||
               diag_hint(reader->diag, "write them as dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f]");
    struct mlir_parser parser = mlir_reread(reader->parser, numbers);
    if (mlir_accept(&parser, "#")) {
        mlir_word(&parser);
        mlir_accept(&parser, "<");
    }
    bool is_compact = mlir_sees(&parser, "[");
    for (const struct layout *layout = layouts; layout < layouts + COUNT(layouts); layout++)
        if (!(is_compact ? parse_labels(reader, &parser, layout, instr)
                         : read_raw(reader, numbers, layout, instr)))
            return false;
    set_window_size(reader, instr);
    return true;
}
