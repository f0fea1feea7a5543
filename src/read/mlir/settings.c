/* Reads the attributes that an op's row names. */
#include <string.h>

#include "shardplan/ops/op.h"
#include "shardplan/read/mlir_lower.h"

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

static struct mlir_span side_of(struct mlir_span value, enum attr_part part)
{
    const char *cross =
        part == PART_LEFT || part == PART_RIGHT ? memchr(value.at, 'x', mlir_length(value)) : NULL;
    if (!cross)
        return value;
    return part == PART_LEFT ? (struct mlir_span){value.at, cross} : (struct mlir_span){cross + 1, value.end};
}

static struct ints every_other(struct arena *arena, struct ints pairs, int first)
{
    VEC(int64_t) numbers = {0};
    for (int i = first; i < pairs.count; i += 2)
        PUSH(arena, numbers, pairs.at[i]);
    return (struct ints){numbers.at, numbers.count};
}

static bool read_setting(struct mlir_reader *reader, const struct mlir_op *op, const struct op_attr *setting,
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
    if (!(setting->part == PART_FIRST_ROW ? mlir_first_group(reader, value, &numbers)
                                          : mlir_integers(reader->parser, value, &numbers)))
        return false;
    if (setting->part == PART_LOWS || setting->part == PART_HIGHS)
        numbers = every_other(reader->scratch, numbers, setting->part == PART_HIGHS);
    attr_set(reader->arena, instr, setting->key, numbers.at, numbers.count);
    return true;
}

/* A flag, number or enum that planning ignores, and that HLO writes alike. */
static void keep_as_extra(struct mlir_reader *reader, const struct mlir_op *op, const struct op_attr *attr,
                          struct instr *instr)
{
    struct mlir_span word = mlir_keyword(mlir_find(&op->attributes, attr->generic));
    if (mlir_length(word))
        PUSH(reader->arena, instr->extras, (struct extra){attr->name, mlir_string(reader->arena, word)});
}

bool mlir_read_settings(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    if (!op->attributes.count)
        return true;
    EACH (attr, op_info(instr->op)->attrs) {
        if (attr->generic && attr->form == FORM_TEXT)
            keep_as_extra(reader, op, attr, instr);
        else if (attr->generic && !read_setting(reader, op, attr, instr))
            return false;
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
