/* Reads a program. Each of these returns a finished graph, or NULL with an error. */
#ifndef SHARDPLAN_READ_GRAPH_H
#define SHARDPLAN_READ_GRAPH_H

#include "shardplan/base/file.h"
#include "shardplan/ir/graph.h"

/* Finds the format from the content. */
struct graph *read_graph(struct arena *arena, const struct source *source, struct diag *diag);

struct graph *read_json_graph(struct arena *arena, const struct source *source, struct diag *diag);
struct graph *read_hlo(struct arena *arena, const struct source *source, struct diag *diag);
struct graph *read_stablehlo(struct arena *arena, const struct source *source, struct diag *diag);

/* Refuses one device's program, and partial sums at an edge. It also finds the mesh of
 * XLA's named shardings. */
bool graph_admit(struct arena *arena, struct graph *graph, struct diag *diag);

#endif
