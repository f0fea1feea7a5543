/* Compares meshes and budgets. */
#ifndef SHARDPLAN_SEARCH_SWEEP_H
#define SHARDPLAN_SEARCH_SWEEP_H

#include "shardplan/search/layouts.h"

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
    const char *name;
    struct trials trials;
    const struct trial *best; /* NULL if none fits */
    const struct trial
        *fewest; /* the best on the fewest devices that fit, if the numbers of devices differ */

    /* Of a model's layouts. */
    const struct model_config *config;
    const struct trial *best_layout; /* on the devices of `fewest`, if there is one */
    int considered;                  /* layouts, where the trials are the fastest of them; otherwise 0 */
};

/* With those of all its stages. */
int trial_devices(const struct trial *trial);

/* Each rises. With no budgets, that of the options holds. */
struct sweep_range {
    struct ints devices, budgets;
};

/* For one number of devices and one budget: the free plan and the fastest layouts. For more, the fastest
 * layout of each. */
bool sweep_layouts(struct arena *arena, const struct layout_request *request, struct sweep_range range,
                   struct sweep *sweep, struct diag *diag);

/* Trials of one mesh stand together, by rising budget. Each gets the best plan found for it or for a smaller
 * budget, so time never rises with memory. Warnings are passed on once each. */
bool sweep_run(struct arena *arena, const struct graph *graph, struct trials trials,
               struct describer describer, const struct trial_settings *settings, struct sweep *sweep,
               struct diag *diag);

#endif
