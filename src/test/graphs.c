/* Graphs for tests. */
#include "shardplan/test/graphs.h"

#include <string.h>

#include "shardplan/read/graph.h"
#include "shardplan/sharding/notation.h"
#include "shardplan/test/suite.h"

static struct graph *read_or_fail(const struct source *source)
{
    struct diag diag = {.arena = test_arena};
    struct graph *graph = read_graph(test_arena, source, &diag);
    ck_assert_msg(graph, "%s:%d: %s", source->name, diag.place.line, diag.message);
    return graph;
}

struct graph *test_graph(const char *text)
{
    return read_or_fail(&(struct source){"graph", text, strlen(text)});
}

struct graph *test_graph_file(const char *path)
{
    struct diag diag = {.arena = test_arena};
    struct source source;
    ck_assert_msg(file_read(test_arena, path, &source, &diag), "%s: %s", path, diag.message);
    return read_or_fail(&source);
}

struct diag test_graph_error(const char *text)
{
    struct diag diag = {.arena = test_arena};
    ck_assert_msg(!read_graph(test_arena, &(struct source){"graph", text, strlen(text)}, &diag),
                  "it was read: %.300s", text);
    ck_assert_int_eq(diag.status, STATUS_BAD_INPUT);
    ck_assert_msg(diag.place.file && diag.hint, "no place or no hint: %s", diag.message);
    return diag;
}

struct value *test_value(const struct graph *graph, const char *name)
{
    EACH (value, graph->values)
        if (strcmp((*value)->name, name) == 0)
            return *value;
    ck_abort_msg("the graph has no value '%s'", name);
    return NULL;
}

struct instr *test_instr(const struct graph *graph, const char *name)
{
    EACH (instr, graph->instrs)
        if (strcmp((*instr)->name, name) == 0)
            return *instr;
    ck_abort_msg("the graph has no instruction '%s'", name);
    return NULL;
}

spec test_spec(const struct mesh *mesh, const char *text, int rank)
{
    struct diag diag = {.arena = test_arena};
    struct pin pin = {.text = text};
    int found;
    ck_assert_msg(
        pin_parse(&(struct notation){.arena = test_arena, .mesh = mesh, .diag = &diag}, &pin, &found), "%s",
        diag.message);
    ck_assert_int_eq(found, rank);
    return pin.spec;
}
