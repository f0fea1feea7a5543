/* Compares meshes and budgets. */
#ifndef SHARDPLAN_SEARCH_SWEEP_H
#define SHARDPLAN_SEARCH_SWEEP_H

#include "shardplan/search/trial.h"

struct mesh_shape {
    int rank;
    int size[MAX_AXES];
};

struct mesh_shapes {
    struct mesh_shape *at;
    int count, capacity;
};

/* Every way to write `devices` as a product of `rank` sizes that are at least `least`. */
void mesh_shapes_add(struct arena *arena, struct mesh_shapes *shapes, int devices, int rank, int least);

/* `count` rising budgets from `least` to `most`: evenly spaced, or by equal factors over a wide range. */
int64_t *budgets_between(struct arena *arena, int64_t least, int64_t most, int count);

struct sweep {
    const struct graph *graph;
    struct trials trials;
    const struct trial *best; /* NULL if none fits */
};

/* Trials of one mesh stand together, by rising budget. Each gets the best plan found for it or for a smaller
 * budget, so time never rises with memory. Warnings are passed on once each. */
bool sweep_run(struct arena *arena, const struct graph *graph, struct trials trials,
               struct describer describer, const struct trial_settings *settings, struct sweep *sweep,
               struct diag *diag);

#endif
