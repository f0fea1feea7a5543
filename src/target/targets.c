#include "shardplan/target/targets.h"

const struct target *target_for(const struct mesh *mesh, const struct options *options, struct diag *diag)
{
    bool is_grid = mesh->profile->tile > 0;
    if (options->runner == RUNNER_XLA)
        return is_grid ? &grid_target : &xla_target;
    if (!is_grid)
        return &torch_target;
    diag_error(diag, (struct place){.file = "--target"}, "PyTorch does not run on a grid of cores");
    diag_hint(diag, "leave --target out, or choose another profile");
    return NULL;
}
