/* The part that each value plays in a training or inference step. */
#ifndef SHARDPLAN_ANALYSIS_ROLES_H
#define SHARDPLAN_ANALYSIS_ROLES_H

#include "shardplan/ir/graph.h"

enum role {
    ROLE_NONE,
    ROLE_WEIGHT,          /* a parameter that the model computes with */
    ROLE_OPTIMIZER_STATE, /* a parameter that only updates read */
    ROLE_GRADIENT,        /* where the batch is summed away, on the way to an update */
    ROLE_UPDATE,          /* computed from gradients */
    ROLE_CACHE,           /* a parameter that is returned with some of its elements overwritten */
};

/* By value id, as is `batch_dimension`. A graph has gradients, updates and optimizer state only if it returns
 * an update in the shape of a weight. */
const enum role *roles_analyse(struct arena *arena, const struct graph *graph, const int *batch_dimension);

#endif
