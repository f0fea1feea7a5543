/* An op's strategies on a grid of cores, where its sharded operands and results share a layout. */
#ifndef SHARDPLAN_SHARDING_LAYOUT_STRATEGY_H
#define SHARDPLAN_SHARDING_LAYOUT_STRATEGY_H

#include "shardplan/sharding/strategy.h"

/* `flops` is the whole op's. */
struct strategies layout_strategies(struct arena *arena, const struct mesh *mesh,
                                    const struct options *options, const struct rule *rule, double flops);

/* `specs` are the operands', then the results'. Otherwise NULL, with the rule that they break in `why`. */
const struct strategy *layout_match(const struct strategies *strategies, const struct instr *instr,
                                    const spec *specs, const char **why);

#endif
