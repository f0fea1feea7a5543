/* The first replica group of a collective, from a table of devices or from the axes of a mesh. */
#include <string.h>

#include "shardplan/read/mlir_lower.h"

enum { LARGEST_GROUP = 1 << 20 };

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

/* Moves to just past the next `word<` of the value; false if there is none. */
static bool find_next(struct mlir_parser *parser, struct mlir_span value, const char *word)
{
    for (; parser->at + strlen(word) < value.end; parser->at++)
        if (strncmp(parser->at, word, strlen(word)) == 0)
            return mlir_accept(parser, word);
    return false;
}

/* named := `name` `=` string */
static bool parse_name(struct mlir_reader *reader, struct mlir_parser *parser, const char **name)
{
    struct mlir_span span;
    if (!mlir_expect(parser, "name") || !mlir_expect(parser, "=") ||
        !mlir_word_or_string(parser, "an axis", &span))
        return false;
    *name = mlir_string(reader->scratch, span);
    return true;
}

/* The mesh is written out, as `mesh_axis<name = "x", size = 2>` for each axis, or else is the program's. */
static bool read_axes(struct mlir_reader *reader, struct mlir_span value, struct own_axes *axes)
{
    struct mlir_parser parser = mlir_reread(reader->parser, value);
    while (find_next(&parser, value, "mesh_axis<")) {
        const char *name;
        int64_t size;
        if (!parse_name(reader, &parser, &name) || !mlir_expect(&parser, ",") ||
            !mlir_expect(&parser, "size") || !mlir_expect(&parser, "=") || !mlir_number(&parser, &size))
            return false;
        PUSH(reader->scratch, *axes, (struct graph_axis){name, (int)MAX(0, MIN(size, LARGEST_GROUP))});
    }
    if (!axes->count)
        *axes = first_mesh_axes(reader->graph);
    return true;
}

/* Only a group's size and axes are priced, so a part of an axis counts as all of it. */
static bool read_mesh_group(struct mlir_reader *reader, struct mlir_span value, struct ints *numbers)
{
    struct own_axes axes = {0};
    if (!read_axes(reader, value, &axes))
        return false;
    VEC(int64_t) group = {0};
    PUSH(reader->scratch, group, 0);
    struct mlir_parser parser = mlir_reread(reader->parser, value);
    for (const char *name; find_next(&parser, value, "axis_ref<");) {
        if (!parse_name(reader, &parser, &name))
            return false;
        const struct graph_axis *axis = own_axis_named(axes, name);
        if (!axis || axis->size < 1 || axis->size > LARGEST_GROUP / group.count)
            return mlir_error(&parser, parser.last, "the mesh of these replica groups has no such axis") ||
                   diag_hint(reader->diag, "name each axis of the group once, as the mesh does");
        int64_t stride = 1;
        for (const struct graph_axis *minor = axis + 1; minor < axes.at + axes.count; minor++)
            stride = MIN(stride * minor->size, LARGEST_GROUP);
        for (int i = 0, added = group.count * (axis->size - 1); i < added; i++) {
            int64_t device = group.at[i] + stride;
            PUSH(reader->scratch, group, device);
        }
    }
    *numbers = (struct ints){group.at, group.count};
    return true;
}

bool mlir_first_group(struct mlir_reader *reader, struct mlir_span value, struct ints *numbers)
{
    struct mlir_parser parser = mlir_reread(reader->parser, value);
    if (find_next(&parser, value, "replica_group_mesh_axes<"))
        return read_mesh_group(reader, value, numbers);
    return mlir_integers(reader->parser, value, numbers) && keep_first_row(reader, value, numbers);
}
