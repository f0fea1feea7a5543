/* An op's strategies on a grid of cores. */
#ifndef SHARDPLAN_TARGET_GRID_STRATEGY_H
#define SHARDPLAN_TARGET_GRID_STRATEGY_H

#include "shardplan/sharding/target.h"

struct strategies layout_strategies(const struct splitter *splitter, unsigned extras);
const struct strategy *layout_match(const struct splitter *splitter, const spec *specs, const char **why);

#endif
