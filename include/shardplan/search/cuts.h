/* Chooses where a pipeline is cut, from an estimate of each layer's time. */
#ifndef SHARDPLAN_SEARCH_CUTS_H
#define SHARDPLAN_SEARCH_CUTS_H

#include "shardplan/cost/pipeline.h"

/* For the whole batch, as if a stage's devices shared all work evenly. */
struct layer_estimates {
    const struct pipeline_source *source;
    double *seconds;          /* by layer, forwards and backwards */
    double *transfer_seconds; /* by layer: of what passes just before it, one way */
    int *room;                /* by chunk: the most layers that it may hold */
};

/* By the evaluator, on one device. */
bool estimate_layers(struct arena *arena, const struct pipeline_source *source,
                     struct layer_estimates *estimates, struct diag *diag);
/* Scales each chunk's layers to what its plan takes. */
void correct_estimates(struct layer_estimates *estimates, const struct pipeline *pipeline,
                       const struct pipeline_cost *cost);

/* As balance_chain gives them; NULL if the layers have no room. */
const int *balanced_cuts(struct arena *arena, const struct layer_estimates *estimates, int micro_batches);
/* The step that the estimates foresee. */
double estimated_step(const struct layer_estimates *estimates, const int *cuts, int micro_batches);
/* Those that the options give or imply; else NULL. */
const int *given_cuts(struct arena *arena, const struct pipeline_source *source);

#endif
