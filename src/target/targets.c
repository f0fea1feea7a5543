#include "shardplan/target/targets.h"

const struct target *target_for(const struct mesh *mesh)
{
    return mesh->profile->tile > 0 ? &grid_target : &xla_target;
}
