/* Shardy's propagation: specs spread through the ops' factors, in rounds of falling priority. */
#ifndef SHARDPLAN_SEARCH_SPREAD_H
#define SHARDPLAN_SEARCH_SPREAD_H

#include "shardplan/plan/setup.h"

/* By value id. `seeds` are the pins to start from, NULL where there is none. */
const spec *spread_specs(struct arena *arena, const struct setup *setup, const struct pin *const *seeds);

#endif
