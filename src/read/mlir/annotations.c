/* The meshes and shardings that a StableHLO program carries. An annotation stays text until a mesh is chosen.
 */
#include <limits.h>
#include <string.h>

#include "shardplan/read/mlir_lower.h"

bool mlir_is_sharding(struct mlir_span attribute_name)
{
    return mlir_is(attribute_name, "sdy.sharding") || mlir_is(attribute_name, "mhlo.sharding");
}

/* A parser at the first `<` of a value, which is past its optional `#sdy.name`. */
static struct mlir_parser after_mnemonic(const struct mlir_reader *reader, struct mlir_span value)
{
    struct mlir_parser parser = mlir_reread(reader->parser, value);
    mlir_accept(&parser, "#");
    mlir_word(&parser);
    return parser;
}

/* axis := string `=` size */
static bool parse_axis(struct mlir_reader *reader, struct mlir_parser *parser, struct graph_axis *axis)
{
    struct mlir_span name;
    int64_t size;
    if (!mlir_word_or_string(parser, "the name of an axis", &name) || !mlir_expect(parser, "=") ||
        !mlir_number(parser, &size))
        return false;
    if (size < 1 || size > INT_MAX)
        return mlir_error(parser, name.at, "axis '%.*s' cannot have this size", SPAN(name)) ||
               diag_hint(reader->diag, "give the number of devices along it");
    *axis = (struct graph_axis){mlir_string(reader->arena, name), (int)size};
    return true;
}

struct mlir_mesh {
    bool has_axes;
    struct mlir_span text; /* of one that is not the graph's, which annotations then spell out */
};

static bool same_but_for_blanks(struct mlir_span a, struct mlir_span b)
{
    for (;; a.at++, b.at++) {
        a.at += strspn(a.at, " \t\r\n");
        b.at += strspn(b.at, " \t\r\n");
        if (a.at >= a.end || b.at >= b.end || *a.at != *b.at)
            return a.at >= a.end && b.at >= b.end;
    }
}

/* mesh := `<` `[` axis,* `]` ... `>` */
static bool parse_mesh(struct mlir_reader *reader, struct mlir_parser *parser, struct mlir_mesh *mesh)
{
    struct mlir_parser inside = *parser;
    if (!mlir_expect(&inside, "<") || !mlir_expect(&inside, "["))
        return false;
    mlir_peek(parser);
    struct mlir_span text = {.at = parser->at};
    if (!mlir_skip(parser))
        return false;
    text.end = parser->last;
    mesh->has_axes = !mlir_sees(&inside, "]");
    if (mesh->has_axes && reader->graph->mesh.count && !same_but_for_blanks(text, reader->first_mesh))
        mesh->text = text;
    if (!mesh->has_axes || reader->graph->mesh.count)
        return true;
    reader->first_mesh = text;
    do {
        struct graph_axis axis;
        if (!parse_axis(reader, &inside, &axis))
            return false;
        PUSH(reader->arena, reader->graph->mesh, axis);
    } while (mlir_accept(&inside, ","));
    return mlir_expect(&inside, "]");
}

bool mlir_read_mesh(struct mlir_reader *reader, const struct mlir_op *op, struct mlir_span symbol)
{
    struct mlir_span value = mlir_find(&op->attributes, "mesh");
    if (!value.at)
        return diag_error(reader->diag, op->place, "this mesh has no axes attribute") ||
               diag_hint(reader->diag, "write it as sdy.mesh @mesh = <[\"x\"=2]>");
    struct mlir_parser parser = after_mnemonic(reader, value);
    struct mlir_mesh *mesh = NEW(reader->scratch, struct mlir_mesh, 1);
    *map_slot(&reader->meshes, symbol.at, mlir_length(symbol)) = mesh;
    if (!parse_mesh(reader, &parser, mesh))
        return false;
    if (mesh->has_axes && !reader->graph->mesh_symbol)
        reader->graph->mesh_symbol = arena_strndup(reader->arena, symbol.at, mlir_length(symbol));
    return true;
}

/* on := `@` symbol | `mesh` mesh */
static bool parse_mesh_reference(struct mlir_reader *reader, struct mlir_parser *parser,
                                 struct mlir_mesh *mesh)
{
    if (mlir_accept(parser, "mesh"))
        return parse_mesh(reader, parser, mesh);
    struct mlir_span symbol;
    if (!mlir_expect(parser, "@") || !mlir_word_or_string(parser, "the name of a mesh", &symbol))
        return false;
    const struct mlir_mesh *known = map_get(&reader->meshes, symbol.at, mlir_length(symbol));
    if (known)
        *mesh = *known;
    return known || mlir_error(parser, symbol.at, "there is no mesh @%.*s", SPAN(symbol)) ||
           diag_hint(reader->diag, "define it in the module, as in sdy.mesh @%.*s = <[\"x\"=2]>",
                     SPAN(symbol));
}

/* sharding := `<` on `,` dimensions ... `>` */
static bool parse_sharding(struct mlir_reader *reader, struct mlir_parser *parser,
                           struct annotation *annotation)
{
    mlir_peek(parser);
    const char *start = parser->at;
    struct mlir_mesh mesh = {0};
    if (!mlir_expect(parser, "<") || !parse_mesh_reference(reader, parser, &mesh))
        return false;
    struct mlir_span rest = {.at = parser->at};
    parser->at = start;
    if (!mlir_skip(parser))
        return false;
    rest.end = MAX(parser->at, rest.at);
    if (mesh.text.at)
        annotation->text = arena_printf(reader->arena, "<mesh%.*s%.*s", SPAN(mesh.text), SPAN(rest));
    else if (mesh.has_axes)
        annotation->text = arena_strndup(reader->arena, start, (size_t)(parser->at - start));
    return true;
}

static bool refuse_count(struct mlir_reader *reader, struct place place, int count)
{
    return diag_error(reader->diag, place, "the number of shardings is not that of the arrays, %d", count) ||
           diag_hint(reader->diag, "give each array one sharding");
}

/* shardings := sharding | `<`? `[` sharding,* `]` */
bool mlir_shardy_annotations(struct mlir_reader *reader, struct mlir_span value, struct place place,
                             struct annotation *annotations, int count)
{
    if (!value.at)
        return !count || refuse_count(reader, place, count);
    struct mlir_parser parser = after_mnemonic(reader, value);
    bool is_list = mlir_accept(&parser, "<[") || mlir_accept(&parser, "[");
    int found = 0;
    for (bool more = !mlir_sees(&parser, "]"); more; more = is_list && mlir_accept(&parser, ",")) {
        struct annotation annotation = {.place = place};
        if (!parse_sharding(reader, &parser, &annotation))
            return false;
        if (found < count)
            annotations[found] = annotation;
        found++;
    }
    /* An op without results may still say where it runs. */
    return found == count || !count || refuse_count(reader, place, count);
}

/* XLA's spelling: one `{...}` for all the arrays, or one for each within another pair of braces. */
static bool xla_annotations(struct mlir_reader *reader, const char *text, struct place place,
                            struct annotation *annotations, int count)
{
    if (strncmp(text, "{{", 2) != 0) {
        for (int i = 0; i < count; i++)
            annotations[i] = (struct annotation){*text ? text : NULL, place};
        return true;
    }
    int found = 0, depth = 0;
    for (const char *at = text + 1, *start = at; *at; at++) {
        if (*at == '{' && depth++ == 0)
            start = at;
        if (*at == '}' && --depth == 0 && found++ < count)
            annotations[found - 1] =
                (struct annotation){arena_strndup(reader->arena, start, (size_t)(at + 1 - start)), place};
    }
    return found == count || refuse_count(reader, place, count);
}

struct annotation *mlir_annotations(struct mlir_reader *reader, const struct mlir_attributes *attributes,
                                    struct place place, int count)
{
    struct annotation *annotations = NEW(reader->scratch, struct annotation, count);
    struct mlir_span shardy = mlir_find(attributes, "sdy.sharding"),
                     xla = mlir_find(attributes, "mhlo.sharding");
    if (shardy.at)
        return mlir_shardy_annotations(reader, shardy, place, annotations, count) ? annotations : NULL;
    return !xla.at || xla_annotations(reader, mlir_string(reader->arena, xla), place, annotations, count)
               ? annotations
               : NULL;
}
