/* How a split of the batch into micro-batches passes through one op. */
#ifndef SHARDPLAN_ANALYSIS_CUT_H
#define SHARDPLAN_ANALYSIS_CUT_H

#include "shardplan/ops/rule.h"

/* An array's dimension is read as [outer, micro-batches, inner], and a micro-batch has one index in the
 * middle. Examples are thus dealt out in turn, and a batch that is sharded need not move. */
struct cut {
    int dimension; /* -1 for an array that is not cut */
    int64_t inner;
};

#define NO_CUT ((struct cut){-1, 0})

bool same_cut(struct cut a, struct cut b);

/* Given the cut of one array, numbered as by rule_array, fills in those of all. A result without one is then
 * a sum over the micro-batches. False if the op mixes the elements along that dimension in any other way. */
bool cut_through(const struct rule *rule, int array, struct cut cut, int count, struct cut *cuts);

#endif
