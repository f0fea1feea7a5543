/* Hubs: users in different groups pay once for a reshard that they share, and its copy takes memory. */
#ifndef SHARDPLAN_FORMULATE_HUB_H
#define SHARDPLAN_FORMULATE_HUB_H

#include "shardplan/formulate/reshards.h"

/* What a matrix over two sets of specs permits. */
enum reach {
    REACH_ANY,
    REACH_NO_GROWTH, /* a gather comes before a hub, where its memory is counted */
    REACH_FREE,      /* only slices */
};

/* An edge that costs the route from one choice's spec to the other's. */
void add_route_edge(struct reshard_pricer *pricer, const struct value *value, struct spec_choice from,
                    struct spec_choice to, double weight, enum reach reach);

/* For the demands of one place. */
void add_hub(struct reshard_pricer *pricer, const struct value *value, const struct demand *const *demands,
             int count);

/* The seconds that one trip of a reshard in this region adds to the objective. */
double reshard_weight(const struct setup *setup, const struct value *value, const struct region *region);

#endif
