/* Everything that is known before a choice is made. Its tables are by the ids of the input graph. */
#ifndef SHARDPLAN_PLAN_SETUP_H
#define SHARDPLAN_PLAN_SETUP_H

#include "shardplan/sharding/pins.h"
#include "shardplan/sharding/strategy.h"

struct setup {
    const struct graph *graph;
    const struct mesh *mesh;
    const struct options *options;
    struct pins pins;
    struct router *router;
    struct catalog *catalog;
    const int64_t *trips; /* by region: how often it runs in a step, if every branch around it is taken */
};

/* Binds pins and runs the analyses. It adds their warnings to `diag`. */
struct setup *setup_new(struct arena *arena, struct graph *graph, const struct mesh *mesh,
                        const struct options *options, struct diag *diag);

#endif
