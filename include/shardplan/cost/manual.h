/* The work within a shard_map. No plan changes it, but it is part of the step. */
#ifndef SHARDPLAN_COST_MANUAL_H
#define SHARDPLAN_COST_MANUAL_H

#include "shardplan/cost/evaluate.h"

/* Its dots and its collectives. A collective in a loop is one step that stands for all the trips. */
struct instr_cost manual_cost(struct arena *arena, const struct mesh *mesh, const struct instr *manual);

#endif
