/* The systems that run plans. */
#ifndef SHARDPLAN_TARGET_TARGETS_H
#define SHARDPLAN_TARGET_TARGETS_H

#include "shardplan/sharding/target.h"

extern const struct target xla_target, grid_target, torch_target;

const struct target *target_for(const struct mesh *mesh);

#endif
