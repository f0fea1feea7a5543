/* Which arguments and products of an unrolled model are the same in every layer. */
#ifndef SHARDPLAN_ANALYSIS_LAYERS_H
#define SHARDPLAN_ANALYSIS_LAYERS_H

#include "shardplan/analysis/roles.h"

/* By value id: the weight that the value is, or is a slice, cast or scaled copy of; else NULL. */
const struct value **weights_behind(struct arena *arena, const struct graph *graph, const enum role *roles,
                                    const int *batch_dimension);

/* A weight, its optimizer state, a cache or a product with a weight, and the same in the layer before. */
struct repeat {
    const struct instr *instr, *earlier;
};

struct repeats {
    struct repeat *at;
    int count, capacity;
};

struct repeats repeats_analyse(struct arena *arena, const struct graph *graph, const enum role *roles,
                               const int *batch_dimension);

#endif
