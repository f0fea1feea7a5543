/* Specs grow as rank to the power of axes, and the good ones treat neighbouring axes alike. With the axes in
 * order from the slowest, a run is a stretch of them that do the same thing. On many axes, a search and its
 * routes keep to a few runs. */
#ifndef SHARDPLAN_SHARDING_RUNS_H
#define SHARDPLAN_SHARDING_RUNS_H

#include "shardplan/sharding/options.h"
#include "shardplan/sharding/spec.h"

enum { MOST_RUNS = 3 };

/* Whether runs are limited. Options that ban collectives or mixed axes may need every spec to be met. */
bool runs_are_limited(const struct mesh *mesh, const struct options *options);
/* The axes of more than one device: the slowest first, and the smallest among those of one speed. */
struct axis_list axes_by_speed(const struct mesh *mesh);
/* A run is idle, or partial, or on one dimension; a dimension whose axes are out of order has several. */
int spec_runs(const struct axis_list *by_speed, spec s);

#endif
