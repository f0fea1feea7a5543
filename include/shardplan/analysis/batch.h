/* Finds the batch dimension of every value. */
#ifndef SHARDPLAN_ANALYSIS_BATCH_H
#define SHARDPLAN_ANALYSIS_BATCH_H

#include "shardplan/analysis/cloning.h"
#include "shardplan/ops/rule.h"

/* Both are by value id, with -1 where there is none. */
struct batch {
    const int *dimension;
    const int *rows; /* the same, except that a batch of one example gives way to that example's sequence */
};

/* `rules` is by instruction id, NULL for control flow. `named` is by parameter number, and says which start
 * with the batch, or have it second if a loop walks along their first dimension; if it is NULL they are
 * guessed. */
struct batch batch_analyse(struct arena *arena, const struct graph *graph, const struct rule *const *rules,
                           const enum cloning *cloning, const bool *named);

#endif
