/* The systems that run plans. */
#ifndef SHARDPLAN_TARGET_TARGETS_H
#define SHARDPLAN_TARGET_TARGETS_H

#include "shardplan/sharding/target.h"

extern const struct target xla_target, grid_target, torch_target;

/* NULL if the runner that the options name cannot use the mesh. */
const struct target *target_for(const struct mesh *mesh, const struct options *options, struct diag *diag);

#endif
