/* MLIR's locations, which hold the names of arguments and the user's source lines. */
#include <limits.h>
#include <stdlib.h>

#include "shardplan/read/mlir_lower.h"

/* Moves to the next string, through aliases. A call site names its callee first, and a name comes before the
 * location that it wraps, so the first file in the text is the innermost one. */
static bool next_string(struct mlir_reader *reader, struct mlir_span *rest, int *jumps,
                        struct mlir_span *string)
{
    while (rest->at < rest->end) {
        const char *start = rest->at++;
        if (*start == '"') {
            *string = (struct mlir_span){start, mlir_string_end(start)};
            rest->at = string->end;
            return string->end != NULL;
        }
        if (*start != '#')
            continue;
        while (mlir_is_name_character(*rest->at))
            rest->at++;
        const struct mlir_span *aliased =
            map_get(&reader->parser->aliases, start, (size_t)(rest->at - start));
        if (aliased && ++*jumps <= MAX_NESTING)
            *rest = *aliased;
    }
    return false;
}

const char *mlir_location_name(struct mlir_reader *reader, struct mlir_span location)
{
    struct mlir_span name;
    int jumps = 0;
    bool is_name = location.at && next_string(reader, &location, &jumps, &name) && *name.end != ':';
    return is_name ? mlir_string(reader->arena, name) : NULL;
}

static int bounded_number(const char *text, char **end)
{
    long number = strtol(text, end, 10);
    return number > 0 && number <= INT_MAX ? (int)number : 0;
}

static struct place find_source(struct mlir_reader *reader, struct mlir_span location)
{
    struct mlir_span file;
    for (int jumps = 0; next_string(reader, &location, &jumps, &file);) {
        if (*file.end != ':')
            continue;
        char *end;
        struct place place = {.file = mlir_string(reader->arena, file),
                              .line = bounded_number(file.end + 1, &end)};
        place.column = *end == ':' ? bounded_number(end + 1, NULL) : 0;
        return place;
    }
    return NOWHERE;
}

struct place mlir_location_source(struct mlir_reader *reader, struct mlir_span location)
{
    if (!location.at)
        return NOWHERE;
    struct place **known = (struct place **)map_slot(&reader->sources, location.at, mlir_length(location));
    if (!*known) {
        *known = NEW(reader->scratch, struct place, 1);
        **known = find_source(reader, location);
    }
    return **known;
}
