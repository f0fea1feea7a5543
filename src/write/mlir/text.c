/* The pieces of StableHLO text: names, copied text, shardings and tuples. */
#include <string.h>

#include "shardplan/write/mlir.h"

const char *mlir_quoted(struct arena *arena, const char *name)
{
    struct text text = {.arena = arena};
    text_quote(&text, name, (struct quoting){"\\", 2, .is_octal = false});
    return text_string(&text);
}

void mlir_begin_line(struct mlir_writer *writer)
{
    text_printf(writer->out, "\n%*s", 2 * writer->indent, "");
}

void mlir_begin_op(struct mlir_writer *writer, struct mlir_value *results, int count)
{
    mlir_begin_line(writer);
    if (count == 0)
        return;
    const char *name = arena_printf(writer->arena, "%%%d", writer->next_name++);
    for (int i = 0; i < count; i++)
        results[i].name = count == 1 ? name : arena_printf(writer->arena, "%s#%d", name, i);
    text_put(writer->out, name);
    if (count > 1)
        text_printf(writer->out, ":%d", count);
    text_put(writer->out, " = ");
}

void mlir_put_location(struct mlir_writer *writer, struct mlir_span location)
{
    if (location.at)
        text_printf(writer->out, " %.*s", SPAN(location));
}

void mlir_put_dictionary(struct mlir_writer *writer, const char *keyword, struct mlir_entries kept,
                         const char *ours)
{
    if (!kept.count && !*ours)
        return;
    text_printf(writer->out, "%s%s {", *keyword ? " " : "", keyword);
    for (int i = 0; i < kept.count; i++) {
        mlir_copy(writer, kept.at[i]);
        text_put(writer->out, i + 1 < kept.count || *ours ? ", " : "");
    }
    text_printf(writer->out, "%s}", ours);
}

/* `at` is just past an @. */
static void want_symbol(struct mlir_writer *writer, const char *at)
{
    const char *end = *at == '"' ? mlir_string_end(at) : NULL;
    if (end) {
        at++;
        end--;
    } else {
        for (end = at; mlir_is_name_character(*end);)
            end++;
    }
    struct mlir_span *definition = map_get(&writer->module->symbols, at, (size_t)(end - at));
    void **wanted = map_slot(&writer->wanted, at, (size_t)(end - at));
    if (definition && !*wanted) {
        *wanted = definition;
        PUSH(writer->arena, writer->definitions, definition);
    }
}

/* Ours are numbers and %argN. A reducer may not reuse a name from around it, so its own all begin with _. */
void mlir_copy(struct mlir_writer *writer, struct mlir_span text)
{
    const char *copied = text.at;
    for (const char *at = text.at; at < text.end;) {
        const char *string_end = *at == '"' ? mlir_string_end(at) : NULL;
        if (string_end) {
            at = string_end;
            continue;
        }
        char c = *at++;
        if (c == '@')
            want_symbol(writer, at);
        if (c == '%' || c == '\r') {
            text_append(writer->out, copied, (size_t)(at - 1 - copied));
            text_put(writer->out, c == '%' ? "%_" : "");
            copied = at;
        }
    }
    text_append(writer->out, copied, (size_t)(text.end - copied));
}

static void put_axes(struct mlir_writer *writer, struct text *text, struct axis_list axes)
{
    text_put(text, "{");
    for (int i = 0; i < axes.count; i++) {
        text_put(text, i ? ", " : "");
        text_put(text, writer->axis_names[axes.at[i]]);
    }
    text_put(text, "}");
}

const char *mlir_sharding(struct mlir_writer *writer, const struct value *value)
{
    spec s = writer->plan->specs[value->id];
    struct text text = {.arena = writer->arena};
    text_printf(&text, "<%s, [", writer->mesh_symbol);
    for (int d = 0; d < value->shape.rank; d++) {
        text_put(&text, d ? ", " : "");
        put_axes(writer, &text, spec_axes(s, d));
    }
    text_put(&text, "]");
    struct axis_list partial = {0};
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (spec_partial(s) >> axis & 1)
            partial.at[partial.count++] = axis;
    if (partial.count) {
        text_put(&text, ", unreduced=");
        put_axes(writer, &text, partial);
    }
    text_put(&text, ">");
    return text_string(&text);
}

struct mlir_value mlir_pack(struct mlir_writer *writer, const struct mlir_type *type,
                            struct value *const **leaves)
{
    if (type->shape.type)
        return writer->values[(*(*leaves)++)->id];
    struct mlir_value tuple = {.type = type->text};
    struct mlir_value *elements = NEW(writer->arena, struct mlir_value, type->elements.count);
    for (int i = 0; i < type->elements.count; i++)
        elements[i] = mlir_pack(writer, type->elements.at[i], leaves);
    mlir_begin_op(writer, &tuple, 1);
    text_put(writer->out, "stablehlo.tuple");
    for (int i = 0; i < type->elements.count; i++)
        text_printf(writer->out, "%s %s", i ? "," : "", elements[i].name);
    text_printf(writer->out, " : %s", type->text);
    return tuple;
}

struct mlir_value *mlir_unpack(struct mlir_writer *writer, const struct mlir_type *type, const char *name,
                               struct mlir_value *leaves)
{
    if (type->shape.type)
        *leaves++ = (struct mlir_value){name, type->text};
    for (int i = 0; i < type->elements.count; i++) {
        struct mlir_value element;
        mlir_begin_op(writer, &element, 1);
        text_printf(writer->out, "stablehlo.get_tuple_element %s[%d] : (%s) -> %s", name, i, type->text,
                    type->elements.at[i]->text);
        leaves = mlir_unpack(writer, type->elements.at[i], element.name, leaves);
    }
    return leaves;
}
