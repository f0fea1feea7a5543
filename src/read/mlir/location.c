/* MLIR's locations, which hold the names of arguments and ops, and the user's source lines. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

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

/* JAX names an op loc("jit(f)/layer/add"(stack)), and may wrap that in "primitive:". The names in a bare
 * stack of call sites are those of Python functions. */
static const char *find_label(struct mlir_reader *reader, struct mlir_span location)
{
    for (int jumps = 0; jumps < MAX_NESTING; jumps++) {
        const char *at = location.at + strspn(location.at, "loc( "), *end = at + 1;
        if (*at == '#') {
            while (mlir_is_name_character(*end))
                end++;
            const struct mlir_span *aliased = map_get(&reader->parser->aliases, at, (size_t)(end - at));
            if (!aliased)
                return NULL;
            location = *aliased;
            continue;
        }
        end = *at == '"' ? mlir_string_end(at) : NULL;
        if (!end || *end == ':' || end - at <= 2)
            return NULL;
        if (end[-2] != ':')
            return mlir_string(reader->arena, (struct mlir_span){at, end});
        location.at = end;
    }
    return NULL;
}

struct located_op {
    struct place source;
    const char *label;
};

void mlir_locate(struct mlir_reader *reader, struct mlir_span location, struct instr *instr)
{
    if (!location.at)
        return;
    struct located_op **known =
        (struct located_op **)map_slot(&reader->sources, location.at, mlir_length(location));
    if (!*known) {
        *known = NEW(reader->scratch, struct located_op, 1);
        **known = (struct located_op){find_source(reader, location), find_label(reader, location)};
    }
    instr->user_source = (*known)->source;
    for (int i = 0; i < instr->result_count; i++)
        instr->results[i].label = (*known)->label;
}
