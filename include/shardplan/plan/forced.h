/* Strategies for an op that is asked for a result which its rule does not give directly. */
#ifndef SHARDPLAN_PLAN_FORCED_H
#define SHARDPLAN_PLAN_FORCED_H

#include "shardplan/plan/setup.h"

/* Instructions are those of the input graph. */

/* For an op that is not made once: the strategy without communication that gives `wanted`, or else the
 * finest spec that `wanted` is a slice of. */
const struct strategy *strategy_to_make(const struct setup *setup, const struct instr *instr, spec wanted);

/* A strategy of the rule, with the routes to the results' pins added to its own steps. */
struct forced_strategy {
    struct strategy whole;
    const struct strategy *base;
};

/* For a pinned op none of whose strategies meets the pins, such as a sort pinned along its dimension. Returns
 * how many there are; none for any other op. */
int forced_strategies(struct arena *arena, const struct setup *setup, const struct instr *instr,
                      struct forced_strategy **forced);
/* The cheapest of those with these specs, or NULL. */
const struct forced_strategy *forced_match(struct arena *arena, const struct setup *setup,
                                           const struct instr *instr, const spec *operands,
                                           const spec *results);

#endif
