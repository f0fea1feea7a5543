/* A transformer's step as a graph. Weights have their checkpoint's names as labels, and the name of each
 * instruction of a layer starts with the layer's, in the backward pass and the update too. */
#ifndef SHARDPLAN_MODEL_MODEL_H
#define SHARDPLAN_MODEL_MODEL_H

#include "shardplan/ir/graph.h"
#include "shardplan/model/config.h"
#include "shardplan/model/options.h"

/* What `graph->model` says of its graph. */
struct model {
    const struct model_config *config;
    int64_t parameters; /* before any padding */
    int64_t tokens;     /* a step */
};

/* `reads_apart` is as for differentiate. NULL with an error. */
struct graph *model_build(struct arena *arena, const struct model_config *config,
                          const struct model_options *options, bool reads_apart, struct diag *diag);

#endif
