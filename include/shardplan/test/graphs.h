/* Graphs for tests, in any format. They live in test_arena, and a fault in one fails the test. */
#ifndef SHARDPLAN_TEST_GRAPHS_H
#define SHARDPLAN_TEST_GRAPHS_H

#include "shardplan/ir/graph.h"
#include "shardplan/sharding/spec.h"

/* HLO may be just "ENTRY e { a = f32[8] parameter(0)  b = negate(a) }". */
struct graph *test_graph(const char *text);
struct graph *test_graph_file(const char *path);
/* The error that the text must give. */
struct diag test_graph_error(const char *text);

/* The value or instruction of this name, which must be there. */
struct value *test_value(const struct graph *graph, const char *name);
struct instr *test_instr(const struct graph *graph, const char *name);

/* From our notation, such as "[x*y,-]". */
spec test_spec(const struct mesh *mesh, const char *text, int rank);

#endif
