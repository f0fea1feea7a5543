/* The batch, weights and gradients of a step, as the options about training need them. */
#ifndef SHARDPLAN_PLAN_TRAINING_H
#define SHARDPLAN_PLAN_TRAINING_H

#include "shardplan/plan/setup.h"

/* Fills in the setup's `batch_dimension` and `roles`, and warns of options that find nothing to act on.
 * `rules` is by instruction id. */
bool find_roles(struct arena *arena, struct setup *setup, const struct rule *const *rules, struct diag *diag);

#endif
