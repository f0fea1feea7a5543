/* Writes the strategy vectors and resharding matrices. */
#ifndef SHARDPLAN_WRITE_STRATEGIES_H
#define SHARDPLAN_WRITE_STRATEGIES_H

#include "shardplan/base/text.h"
#include "shardplan/formulate/space.h"

void write_strategies(struct text *out, const struct space *space);

#endif
