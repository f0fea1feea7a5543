/* How one value reaches its users in the specs that they want, paying for each step once. */
#ifndef SHARDPLAN_PLAN_DELIVERY_H
#define SHARDPLAN_PLAN_DELIVERY_H

#include "shardplan/plan/lower.h"

/* Regions are those of the input graph. The value goes to `via` in `via_region`, then on to `to` in `place`.
 */
struct request {
    spec to;
    const struct region *place;
    spec via;
    const struct region *via_region;
};

struct requests {
    VEC(struct request) list;
};

/* Adds it if it is new. */
struct request *request_for(struct arena *arena, struct requests *requests, spec to,
                            const struct region *place);

/* Chooses each request's `via`, and moves before a conditional what all of its branches need.
 */
void requests_route(const struct setup *setup, const struct value *value, spec from,
                    struct requests *requests);

#endif
