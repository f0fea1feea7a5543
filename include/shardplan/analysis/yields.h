/* The functions within the graph of a pipeline's stage, or within a plan of it. */
#ifndef SHARDPLAN_ANALYSIS_YIELDS_H
#define SHARDPLAN_ANALYSIS_YIELDS_H

#include "shardplan/analysis/liveness.h"

/* The loop over micro-batches; NULL for a graph that is no stage. */
const struct instr *stage_loop(const struct graph *graph);

/* By instruction id: the number of its function within the stage. What follows the last OP_YIELD before the
 * loop, within it or after it goes with a function before: a reshard with its operand's. */
const int *functions_of_ops(struct arena *arena, const struct graph *stage);

/* The OP_YIELDs of the loop over micro-batches. */
struct yields {
    const struct instr *loop;
    VEC(const struct instr *) list;
};

struct yields yields_of(struct arena *arena, const struct graph *graph);

/* For how many micro-batches a buffer is there at once: more than one if it is made in the loop, and waits at
 * a yield. Its lifetime is in instruction ids. */
int buffer_copies(struct yields yields, struct lifetime ids);

#endif
