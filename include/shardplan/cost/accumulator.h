/* Under --micro-batches the graph is one trip of a loop that we do not see. Each gradient is reduced once for
 * all the trips, so a device must hold its own unreduced sum throughout. */
#ifndef SHARDPLAN_COST_ACCUMULATOR_H
#define SHARDPLAN_COST_ACCUMULATOR_H

#include "shardplan/cost/evaluate.h"

/* How many sums of this op's result there are: one for each layer of a scan, and 0 unless it is a gradient.
 */
int64_t accumulator_count(const struct setup *setup, const struct instr *instr);
/* Of them all, on one device. `costs` are by instruction id of the plan. */
int64_t accumulator_bytes(const struct plan *plan, const struct instr_cost *costs);

#endif
