/* Optimizer state under a runner that keeps it like its weight. */
#ifndef SHARDPLAN_PLAN_STATE_H
#define SHARDPLAN_PLAN_STATE_H

#include "shardplan/plan/setup.h"

/* Fills in `placed_like`, once the roles are known. A pin on such state becomes its weight's. */
bool place_state(struct arena *arena, struct setup *setup, struct diag *diag);

/* The weight whose spec this value must have, or NULL. */
const struct value *placed_like(const struct setup *setup, const struct value *value);

#endif
