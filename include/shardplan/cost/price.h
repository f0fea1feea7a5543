/* The price of one op under one strategy. The solver's costs and the evaluator's both come from here. */
#ifndef SHARDPLAN_COST_PRICE_H
#define SHARDPLAN_COST_PRICE_H

#include "shardplan/plan/setup.h"

/* Instructions are those of the input graph. */

/* Its launch, and the larger of the time for its arithmetic and the time for its memory traffic. */
double compute_seconds(const struct setup *setup, const struct instr *instr, const struct strategy *strategy);
/* Ops with the same strategies and the same pattern have the same compute_seconds. */
uint64_t traffic_pattern(const struct setup *setup, const struct instr *instr);
/* What the op holds for a moment besides its results: a result before its own steps shrink it. */
int64_t scratch_bytes(const struct strategy *strategy);

/* The part of the price of a collective on this value that one step bears. Micro-batches share the
 * reductions of their gradients, and the update after them. */
double communication_share(const struct setup *setup, const struct value *value);

#endif
