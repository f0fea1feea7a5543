#include "shardplan/sharding/options.h"

const char *const solver_names[SOLVER_COUNT] = {
    "auto",   "glpk",        "decompose",  "propagate",     "greedy",
    "random", "shard-first", "shard-last", "shard-largest",
};

const char *const runner_names[RUNNER_COUNT] = {"xla", "torch"};

const char *const remat_names[REMAT_COUNT] = {"none", "auto", "full", "qkv", "dots", "attention"};

struct options options_default(void)
{
    return (struct options){
        .budget = NO_BUDGET, .micro_batches = 1, .accumulate = 1, .gap = 1e-3, .effort = 1};
}

enum overlap options_overlap(const struct options *options, const struct mesh *mesh)
{
    return options->has_overlap ? options->overlap : mesh->profile->overlap;
}
