/* Whether a plan treats equal layers equally. */
#ifndef SHARDPLAN_PLAN_UNIFORM_H
#define SHARDPLAN_PLAN_UNIFORM_H

#include "shardplan/plan/plan.h"

/* NULL if it does; otherwise the first argument or product that differs from the layer before, in words. */
const char *layers_difference(struct arena *arena, const struct plan *plan);

#endif
