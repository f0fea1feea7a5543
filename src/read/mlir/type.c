/* MLIR's types. Each spelling is parsed once, since a program repeats a few of them many thousand times. */
#include <string.h>
#include <strings.h>

#include "shardplan/read/mlir_syntax.h"

/* The names that differ from HLO's by more than letter case or the prefix of an integer. */
static const struct {
    const char *mlir, *hlo;
} element_names[] = {{"i1", "pred"}, {"index", "s64"}, {"tf32", "f32"}};

static const struct dtype *find_element(struct arena *arena, struct mlir_span word)
{
    const char *name = arena_strndup(arena, word.at, mlir_length(word));
    for (int i = 0; i < COUNT(element_names); i++)
        if (strcasecmp(name, element_names[i].mlir) == 0)
            return dtype_named(element_names[i].hlo);
    if (strncasecmp(name, "i", 1) == 0)
        name = arena_printf(arena, "s%s", name + 1);
    else if (strncasecmp(name, "ui", 2) == 0 || strncasecmp(name, "si", 2) == 0)
        name = arena_printf(arena, "%c%s", name[0], name + 2);
    return dtype_find(name, strlen(name));
}

static bool parse_plain_element(struct mlir_parser *parser, const struct dtype **type)
{
    struct mlir_span word = mlir_word(parser);
    if (!mlir_length(word))
        return mlir_expected(parser, "an element type");
    *type = find_element(parser->scratch, word);
    return *type || mlir_error(parser, word.at, "unknown element type '%.*s'", SPAN(word)) ||
           diag_hint(parser->diag, "use a type of StableHLO, such as f32, bf16, i32, ui8 or i1");
}

static bool skip_to_closing_angle(struct mlir_parser *parser)
{
    while (!mlir_accept(parser, ">"))
        if (!mlir_skip(parser))
            return false;
    return true;
}

/* element := name | `complex<` name `>` | `!quant.uniform<` storage ... `>` | `!` alias */
static bool parse_element(struct mlir_parser *parser, struct mlir_type *whole)
{
    const struct dtype **type = &whole->shape.type;
    whole->is_quantized = mlir_accept(parser, "!quant.uniform");
    if (whole->is_quantized)
        return mlir_expect(parser, "<") && parse_plain_element(parser, type) && skip_to_closing_angle(parser);
    if (mlir_peek(parser) == '!') {
        const struct mlir_type *alias;
        const char *start = parser->at;
        if (!mlir_parse_type(parser, &alias))
            return false;
        *type = alias->shape.type;
        whole->is_quantized = alias->is_quantized;
        return *type || mlir_error(parser, start, "a tensor cannot hold tuples") ||
               diag_hint(parser->diag, "use a tuple of tensors");
    }
    if (!mlir_accept(parser, "complex"))
        return parse_plain_element(parser, type);
    if (!mlir_expect(parser, "<") || !parse_plain_element(parser, type))
        return false;
    *type = dtype_named((*type)->bits == 64 ? "c128" : "c64");
    return mlir_expect(parser, ">");
}

static bool refuse_dynamic(struct mlir_parser *parser, const struct mlir_type *type, int dimension)
{
    if (*parser->at == '*')
        mlir_error(parser, parser->at, "the rank of %.200s is dynamic", type->text);
    else
        mlir_error(parser, parser->at, "dimension %d of %.200s is dynamic", dimension, type->text);
    return diag_hint(parser->diag, "export the program with fixed sizes; in JAX, use no symbolic shapes");
}

/* tensor := `<` (size `x`)* element (`,` encoding)? `>` */
static bool parse_tensor(struct mlir_parser *parser, struct mlir_type *type)
{
    const char *start = parser->at;
    VEC(int64_t) sizes = {0};
    if (!mlir_expect(parser, "<"))
        return false;
    for (char c; (c = mlir_peek(parser)) == '?' || c == '*' || (c >= '0' && c <= '9');) {
        int64_t size;
        if (c == '?' || c == '*')
            return refuse_dynamic(parser, type, sizes.count);
        if (sizes.count > MAX_RANK)
            return mlir_error(parser, start, "an array has more than %d dimensions", MAX_RANK) ||
                   diag_hint(parser->diag, "that is the limit");
        if (!mlir_number(parser, &size))
            return false;
        if (mlir_peek(parser) != 'x' && *parser->at != 'X')
            return mlir_expected(parser, "'x'");
        parser->at++;
        PUSH(parser->scratch, sizes, size);
    }
    type->shape.rank = sizes.count;
    type->shape.size = COPY(parser->arena, int64_t, sizes.at, sizes.count);
    if (!parse_element(parser, type))
        return false;
    if (!shape_check_limits(type->shape, NOWHERE, &(struct diag){.arena = parser->scratch}))
        return shape_check_limits(type->shape, source_place(parser->source, start), parser->diag);
    return mlir_accept(parser, ",") ? skip_to_closing_angle(parser) : mlir_expect(parser, ">");
}

/* tuple := `<` types? `>`. Through aliases a short text can spell a huge tuple, so the tree is measured. */
static bool parse_tuple(struct mlir_parser *parser, struct mlir_type *type)
{
    const char *start = parser->at;
    if (!mlir_expect(parser, "<") || (!mlir_sees(parser, ">") && !mlir_parse_types(parser, &type->elements)))
        return false;
    type->leaf_count = 0;
    EACH (element, type->elements) {
        type->leaf_count += (*element)->leaf_count;
        type->size += (*element)->size;
        type->depth = MAX(type->depth, (*element)->depth + 1);
        if (type->size > MAX_INSTRUCTIONS || type->depth > MAX_NESTING)
            return mlir_error(parser, start, "this tuple is too large") ||
                   diag_hint(parser->diag, "the limits are %d parts and %d levels", MAX_INSTRUCTIONS,
                             MAX_NESTING);
    }
    return mlir_expect(parser, ">");
}

/* type := `tensor` tensor | `tuple` tuple | token | element, which is taken as a scalar */
static bool parse_new_type(struct mlir_parser *parser, struct mlir_type *type)
{
    if (mlir_accept(parser, "tensor"))
        return parse_tensor(parser, type);
    if (mlir_accept(parser, "tuple"))
        return parse_tuple(parser, type);
    if (mlir_accept(parser, "!stablehlo.token") || mlir_accept(parser, "!mhlo.token")) {
        type->shape.type = dtype_named("token");
        return true;
    }
    if (mlir_peek(parser) == '!' && !mlir_sees(parser, "!quant.uniform"))
        return mlir_error(parser, parser->at, "unknown type %.200s", type->text) ||
               diag_hint(parser->diag, "lower the program to StableHLO's tensors, tuples and tokens");
    return parse_element(parser, type);
}

bool mlir_parse_type(struct mlir_parser *parser, const struct mlir_type **type)
{
    char first = mlir_peek(parser);
    const char *start = parser->at;
    if (first != '!' && !mlir_is_name_character(first))
        return mlir_expected(parser, "a type");
    if (!mlir_skip(parser) || (mlir_peek(parser) == '<' && !mlir_skip(parser)))
        return false;
    size_t length = (size_t)(parser->last - start);
    *type = map_get(&parser->types, start, length);
    if (*type)
        return true;

    struct mlir_type *parsed = NEW(parser->arena, struct mlir_type, 1);
    *parsed =
        (struct mlir_type){.text = arena_strndup(parser->arena, start, length), .leaf_count = 1, .size = 1};
    parser->at = start;
    if (!parse_new_type(parser, parsed))
        return false;
    *type = *map_slot(&parser->types, start, length) = parsed;
    return true;
}

bool mlir_parse_types(struct mlir_parser *parser, struct mlir_types *types)
{
    do {
        const struct mlir_type *type;
        if (!mlir_parse_type(parser, &type))
            return false;
        PUSH(parser->arena, *types, type);
    } while (mlir_accept(parser, ","));
    return true;
}

bool mlir_parse_type_group(struct mlir_parser *parser, struct mlir_types *types)
{
    if (mlir_accept(parser, "("))
        return mlir_accept(parser, ")") || (mlir_parse_types(parser, types) && mlir_expect(parser, ")"));
    types->at = NEW(parser->arena, const struct mlir_type *, 1);
    types->count = types->capacity = 1;
    return mlir_parse_type(parser, types->at);
}

bool mlir_types_match(const struct mlir_type *a, const struct mlir_type *b)
{
    if (a == b)
        return true;
    if (!shape_equal(a->shape, b->shape) || a->elements.count != b->elements.count)
        return false;
    for (int i = 0; i < a->elements.count; i++)
        if (!mlir_types_match(a->elements.at[i], b->elements.at[i]))
            return false;
    return true;
}
