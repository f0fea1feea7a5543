/* Cuts scans of layers by their trips. Every stack along those trips is cut with them: the weights, what the
 * backward loop keeps and fills, and the optimizer's state. */
#ifndef SHARDPLAN_TRANSFORM_SPLIT_SCANS_H
#define SHARDPLAN_TRANSFORM_SPLIT_SCANS_H

#include "shardplan/analysis/stacks.h"

/* Which argument or result of the whole a parameter or an output is, or is a piece of. */
struct piece {
    int position;
    int dimension; /* -1 for all of it */
    int64_t start, limit;
};

struct pieces {
    struct piece *at;
    int count, capacity;
};

/* Where an op of the new graph comes from. */
struct piece_origin {
    const struct instr *instr; /* NULL for one that was made */
    int trip;                  /* for a piece of a loop, its first */
};

struct split_graph {
    const struct graph *graph;          /* no op of it is derived from another */
    struct pieces inputs, outputs;      /* by position */
    const struct piece_origin *origins; /* by instruction id */
};

/* No op of `graph` may be derived from another. The new graph computes the same values. */
struct split_graph graph_split_scans(struct arena *arena, const struct graph *graph, struct scan_cuts cuts);

#endif
