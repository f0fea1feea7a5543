/* Where to cut a chain of layers. */
#ifndef SHARDPLAN_SEARCH_BALANCE_H
#define SHARDPLAN_SEARCH_BALANCE_H

#include "shardplan/base/arena.h"

struct chain {
    int layers, chunks;
    /* What a micro-batch takes in this chunk if it holds the layers [first, end); INFINITY if it cannot. */
    double (*seconds)(const void *context, int chunk, int first, int end);
    const void *context;
};

/* The first layer of each chunk, and then the number of layers. The cut has the least sum of the chunks'
 * times plus `repeats` times the largest, which is the step of a pipeline with that many micro-batches after
 * the first; among equals, the most even times. NULL if every cut is impossible. */
int *balance_chain(struct arena *arena, struct chain chain, double repeats);

#endif
