/* A constant's elements: whether they are all one number, and their text in HLO. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/read/mlir_lower.h"

/* A longer table counts as elided, except to the StableHLO writer, which copies its text. */
enum { MAX_WRITTEN = 1 << 14 };

struct numbers {
    const char **at; /* two for each complex element */
    int count, capacity;
};

static const struct {
    const char *name;
    int exponent_bits, mantissa_bits;
} float_formats[] = {
    {"f16", 5, 10},   {"bf16", 8, 7},   {"f32", 8, 23},   {"f64", 11, 52},  {"c64", 8, 23},
    {"c128", 11, 52}, {"f8e5m2", 5, 2}, {"f8e4m3", 4, 3}, {"f8e3m4", 3, 4},
};

static double decode_float(uint64_t bits, int exponent_bits, int mantissa_bits)
{
    int top = (1 << exponent_bits) - 1, exponent = (int)(bits >> mantissa_bits & (uint64_t)top);
    double fraction = ldexp((double)(bits & ((UINT64_C(1) << mantissa_bits) - 1)), -mantissa_bits);
    if (exponent == top && fraction > 0)
        return NAN;
    double size = exponent == top ? INFINITY : ldexp((exponent > 0) + fraction, MAX(exponent, 1) - top / 2);
    return bits >> (exponent_bits + mantissa_bits) & 1 ? -size : size;
}

/* NULL for a float that is not laid out as IEEE 754's are. */
static const char *bits_text(struct arena *arena, const struct dtype *type, uint64_t bits)
{
    if (type->kind == DTYPE_UNSIGNED)
        return arena_printf(arena, "%" PRIu64, bits);
    if (type->kind == DTYPE_SIGNED)
        return arena_printf(arena, "%" PRId64, (int64_t)(bits << (64 - type->bits)) >> (64 - type->bits));
    for (int i = 0; i < COUNT(float_formats); i++) {
        if (strcmp(type->name, float_formats[i].name) != 0)
            continue;
        int mantissa_bits = float_formats[i].mantissa_bits;
        return arena_printf(arena, "%.*g", mantissa_bits > 23 ? 17 : 9,
                            decode_float(bits, float_formats[i].exponent_bits, mantissa_bits));
    }
    return NULL;
}

static int parts_of(const struct dtype *type)
{
    return type->kind == DTYPE_COMPLEX ? 2 : 1;
}

/* `"0x..."` holds the elements' bytes. */
static bool list_packed(struct arena *arena, const struct dtype *type, struct mlir_span digits,
                        struct numbers *numbers)
{
    int bytes = (int)dtype_bytes(type, 1) / parts_of(type);
    for (const char *at = digits.at; bytes && digits.end - at >= 2 * bytes; at += 2 * bytes) {
        const char *number = bits_text(arena, type, mlir_hex_bits(at, bytes));
        if (!number || numbers->count > 2 * MAX_WRITTEN)
            return false;
        PUSH(arena, *numbers, number);
    }
    return true;
}

/* Numbers among brackets. An infinity or a NaN is given by its bits. */
static bool list_written(struct arena *arena, const struct dtype *type, struct mlir_span text,
                         struct numbers *numbers)
{
    static const char separators[] = "[](),> \t\r\n";
    for (const char *at = text.at; (at += strspn(at, separators)) < text.end;) {
        size_t length = strcspn(at, separators);
        const char *number = strncmp(at, "0x", 2) == 0 ? bits_text(arena, type, strtoull(at, NULL, 16))
                                                       : arena_strndup(arena, at, length);
        if (!number || numbers->count > 2 * MAX_WRITTEN)
            return false;
        PUSH(arena, *numbers, number);
        at += length;
    }
    return true;
}

static bool list_numbers(struct arena *arena, struct shape shape, struct mlir_span value,
                         struct numbers *numbers)
{
    if (!mlir_starts(value, "dense<"))
        return false;
    value.at += strlen("dense<");
    value.end = value.at + strcspn(value.at, ">");
    if (!mlir_starts(value, "\"0x"))
        return list_written(arena, shape.type, value, numbers);
    return shape_elements(shape) <= MAX_WRITTEN &&
           list_packed(arena, shape.type, (struct mlir_span){value.at + strlen("\"0x"), value.end}, numbers);
}

static double number_value(const char *number)
{
    return strcmp(number, "true") == 0 ? 1 : strtod(number, NULL);
}

/* NULL if all are numbers. */
static const char *first_stray(struct numbers numbers)
{
    EACH (number, numbers) {
        char *end;
        (void)strtod(*number, &end);
        if (*end && strcmp(*number, "true") != 0 && strcmp(*number, "false") != 0)
            return *number;
    }
    return NULL;
}

static bool is_uniform(struct numbers numbers, int parts)
{
    for (int i = parts; i < numbers.count; i++)
        if (strcmp(numbers.at[i], numbers.at[i % parts]) != 0)
            return false;
    return numbers.count > 0 && (parts == 1 || number_value(numbers.at[1]) == 0);
}

/* `next` counts the numbers written so far; one element stands for all. */
static void write_nested(struct text *out, struct shape shape, int dimension, struct numbers numbers,
                         int *next)
{
    if (dimension == shape.rank) {
        const char **element = &numbers.at[*next % numbers.count];
        if (shape.type->kind == DTYPE_COMPLEX)
            text_printf(out, "(%s, %s)", element[0], element[1]);
        else
            text_put(out, element[0]);
        *next += parts_of(shape.type);
        return;
    }
    text_put(out, "{");
    for (int64_t i = 0; i < shape.size[dimension]; i++) {
        text_put(out, i ? ", " : "");
        write_nested(out, shape, dimension + 1, numbers, next);
    }
    text_put(out, "}");
}

static const char *literal_text(struct arena *arena, struct shape shape, struct numbers numbers)
{
    struct text out = {.arena = arena};
    int next = 0;
    write_nested(&out, shape, 0, numbers, &next);
    return text_string(&out);
}

bool mlir_read_constant(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    struct mlir_span value = mlir_setting_or_first(op, "value");
    if (!value.at || instr->result_count != 1)
        return diag_error(reader->diag, op->place, "a constant needs one value and one result") ||
               diag_hint(reader->diag, "write it as %%c = stablehlo.constant dense<0> : tensor<i32>");
    struct shape shape = instr->results->shape;
    struct numbers numbers = {0};
    int64_t elements = shape_elements(shape);
    int parts = parts_of(shape.type);
    if (!elements || !list_numbers(reader->scratch, shape, value, &numbers))
        return true;
    const char *stray = first_stray(numbers);
    if (stray)
        return diag_error(reader->diag, op->place, "the constant holds '%.40s', which is not a number",
                          stray) ||
               diag_hint(
                   reader->diag,
                   "export the program with its constants whole, or elided as dense_resource<__elided__>");
    bool is_splat = numbers.count == parts;
    if (!is_splat && numbers.count != elements * parts)
        return diag_error(reader->diag, op->place, "the constant has %d numbers, and its type holds %" PRId64,
                          numbers.count, elements * parts) ||
               diag_hint(reader->diag, "give every element, or one for all");
    instr->is_uniform = is_uniform(numbers, parts);
    instr->number = instr->is_uniform ? number_value(numbers.at[0]) : 0;
    /* A uniform array is better known by its number than by a list. */
    if (!is_splat || elements == 1)
        instr->literal = literal_text(reader->arena, shape, numbers);
    return true;
}
