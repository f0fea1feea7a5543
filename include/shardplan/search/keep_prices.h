/* Estimates of what it takes to keep each forward value, and to recompute it. They only propose choices;
 * every figure that is reported is the evaluator's. */
#ifndef SHARDPLAN_SEARCH_KEEP_PRICES_H
#define SHARDPLAN_SEARCH_KEEP_PRICES_H

#include "shardplan/analysis/checkpoints.h"
#include "shardplan/search/outcome.h"

/* Times are of the whole step, and bytes of one device if every array were split over them all. */
struct keep_prices {
    const struct passes *passes;
    const double *bytes, *keep_seconds; /* by value id */
    const double *seconds; /* by instruction id; INFINITY for an op that must not be recomputed */
};

/* `reference` is a plan of the base's graph, or of any rewrite of it. */
struct keep_prices keep_prices_new(struct arena *arena, const struct setup *base, const struct passes *passes,
                                   const struct checkpoints *checkpoints, const struct outcome *reference,
                                   int micro_batches);

/* The peak of the setup's graph if every array were split over all the devices, and none ever gathered. */
double evenly_split_peak(const struct setup *setup);

#endif
