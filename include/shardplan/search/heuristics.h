/* The solvers that prove nothing. Each offers its plans to `best`. */
#ifndef SHARDPLAN_SEARCH_HEURISTICS_H
#define SHARDPLAN_SEARCH_HEURISTICS_H

#include "shardplan/search/best.h"

/* Spreads the pins, as Shardy does. The shard-first, shard-last and shard-largest solvers start it from a
 * fixed pattern on the parameters and outputs. */
bool search_propagate(struct best *best, struct diag *diag);

/* Each op in turn takes the strategy that uses the most devices, as tt-mlir's layout picker does. */
bool search_greedy(struct best *best, struct diag *diag);

#endif
