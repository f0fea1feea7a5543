/* Reshards: the cheapest way from one spec to another, in single steps that XLA performs faithfully. */
#ifndef SHARDPLAN_SHARDING_ROUTE_H
#define SHARDPLAN_SHARDING_ROUTE_H

#include "shardplan/sharding/options.h"
#include "shardplan/sharding/step.h"

/* Caches routes by shape. */
struct router;
struct target;
struct router *router_new(struct arena *arena, const struct mesh *mesh, const struct options *options,
                          const struct target *target);

/* Lets a route start by finishing a partial sum, as one that leaves a loop needs. Call it before any other.
 */
void router_allow_finishing(struct router *router);

/* INFINITY where the options forbid every route, and for a partial sum, which cannot otherwise be moved. */
double route_seconds(struct router *router, struct shape shape, spec from, spec to);
/* The same for every pair, row-major, and far faster. */
const double *route_table(struct arena *arena, struct router *router, struct shape shape, const spec *from,
                          int rows, const spec *to, int cols);
/* The steps of a route that exists; none when the specs are equal. */
struct steps route_steps(struct router *router, struct shape shape, spec from, spec to);
/* Whether one allowed step leads from one spec to the other, and which. */
bool route_single_step(struct router *router, struct shape shape, spec from, spec to, struct step *step);

#endif
