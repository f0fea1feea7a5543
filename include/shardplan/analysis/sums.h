/* Finds the sums of dots and reductions whose terms can be added first and reduced once. */
#ifndef SHARDPLAN_ANALYSIS_SUMS_H
#define SHARDPLAN_ANALYSIS_SUMS_H

#include "shardplan/analysis/cloning.h"

/* By value id: whether the value may stay a partial sum. It then has one user, which adds it to another such
 * value or passes it on linearly towards that. So may a loop's accumulator, with the zeros that it starts
 * from; a reshard finishes it if no linear op does. */
const bool *sums_analyse(struct arena *arena, const struct graph *graph, const enum cloning *cloning,
                         const bool *pinned);
/* Zeros are a partial sum along any axes. */
bool is_zeros(const struct value *value);

#endif
