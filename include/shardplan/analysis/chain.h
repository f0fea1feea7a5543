/* The forward pass as a chain of layers, between any two of which a pipeline may be cut. */
#ifndef SHARDPLAN_ANALYSIS_CHAIN_H
#define SHARDPLAN_ANALYSIS_CHAIN_H

#include "shardplan/analysis/scan.h"
#include "shardplan/analysis/sources.h"

/* A run of forward ops: one layer, a scan of layers, or what stands before or after a scan. */
struct block {
    const struct scan *scan; /* or NULL */
    int first_layer, layers; /* one of no layers goes with `first_layer` */
    int64_t passing_bytes;   /* of the activations that reach it, or go from trip to trip */
};

struct layer_chain {
    VEC(struct block) blocks;
    int layers;
    const int *block_of; /* by instruction id; -1 for all but the entry's forward ops */
};

/* `forward` is by instruction id and `roles` by parameter. A transformer's layers are its own, with the
 * embedding in the first and the head in the last. Another model is cut where only one array passes, and if
 * that gives fewer layers than `wanted`, also where more do. */
struct layer_chain chain_analyse(struct arena *arena, const struct graph *graph, const bool *forward,
                                 const enum role *roles, int wanted);

#endif
