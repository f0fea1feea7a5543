/* How often each region runs in a step. */
#ifndef SHARDPLAN_PLAN_FREQUENCY_H
#define SHARDPLAN_PLAN_FREQUENCY_H

#include "shardplan/plan/setup.h"

/* Fills in the setup's `trips` and `weight`, and warns of loops whose count is assumed. */
bool weigh_regions(struct arena *arena, struct setup *setup, struct diag *diag);

/* Of the regions from `inner` out to `outer`, the one that runs least often; the innermost among equals. */
const struct region *rarest_region(const struct setup *setup, const struct region *inner,
                                   const struct region *outer);

#endif
