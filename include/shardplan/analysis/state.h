/* Which weight each array of optimizer state belongs to. */
#ifndef SHARDPLAN_ANALYSIS_STATE_H
#define SHARDPLAN_ANALYSIS_STATE_H

#include "shardplan/analysis/roles.h"

/* By parameter number: the weight whose update it goes into, element by element; or NULL. */
const struct value *const *state_weights(struct arena *arena, const struct graph *graph,
                                         const enum role *roles);

#endif
