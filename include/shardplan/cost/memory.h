/* A schedule's buffers, and the memory that they take over time. */
#ifndef SHARDPLAN_COST_MEMORY_H
#define SHARDPLAN_COST_MEMORY_H

#include "shardplan/cost/evaluate.h"

/* Fills in the evaluation's liveness, memory and peak from its schedule and instructions. */
void measure_memory(struct arena *arena, const struct plan *plan, struct evaluation *evaluation);

#endif
