/* Makes a graph for each stage of a pipeline. It has the stage's functions one after another, each ended by
 * an OP_YIELD, with those of a micro-batch in a loop. A function starts with its OP_RECEIVEs and ends with
 * its OP_SENDs. Run together, the graphs compute what the whole does. */
#ifndef SHARDPLAN_TRANSFORM_STAGES_H
#define SHARDPLAN_TRANSFORM_STAGES_H

#include "shardplan/analysis/chunks.h"

struct transfer {
    const struct value *value; /* of the whole */
    int from, to;              /* functions */
};

struct stage_graph {
    struct graph *graph;
    VEC(int) inputs, outputs; /* their positions in the whole */
    VEC(int) functions;       /* one for each OP_YIELD, in order */
    VEC(int) transfers;       /* one for each OP_SEND and OP_RECEIVE, in order */
};

struct stage_graphs {
    struct stage_graph *stages;
    struct stage_functions functions;
    VEC(struct transfer) transfers;
    const int *homes; /* by parameter of the whole: the stage that keeps it, or the first that is given it */
};

/* `batch_dimension` is by value id. */
struct stage_graphs graph_cut_stages(struct arena *arena, const struct chunk_map *map,
                                     const int *batch_dimension);

#endif
