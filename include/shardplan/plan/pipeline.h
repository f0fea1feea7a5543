/* A step cut into the stages of a pipeline. Each stage's graph is then planned as any graph is. */
#ifndef SHARDPLAN_PLAN_PIPELINE_H
#define SHARDPLAN_PLAN_PIPELINE_H

#include "shardplan/analysis/chain.h"
#include "shardplan/plan/plan.h"
#include "shardplan/plan/tasks.h"
#include "shardplan/transform/split_scans.h"
#include "shardplan/transform/stages.h"

/* Whether the mesh has stages, and the graph is not one of them already. */
bool is_pipeline(const struct setup *setup);

/* What is known before a cut is chosen. */
struct pipeline_source {
    const struct setup *user;  /* of the user's graph */
    const struct setup *setup; /* of that graph with what a named policy recomputes */
    const struct graph *graph; /* the same again, with the same ids, and the pins as its annotations */
    struct layer_chain chain;
    int chunks; /* on each stage */
    bool trains;
};

/* Fails if the options contradict each other, or there are more chunks than layers. */
bool pipeline_source_new(struct arena *arena, const struct setup *setup, struct pipeline_source *source,
                         struct diag *diag);

/* The step with its loop over micro-batches, and the chunk of each op. */
struct chunked_step {
    struct split_graph split; /* the graph that the loop was made from */
    struct chunk_map map;
    const int *batch_dimension; /* by value id of the map's graph */
};

/* `cuts` has the first layer of each chunk, and then the number of layers. If it is NULL, each block of the
 * chain counts as a chunk, and scans stay whole. */
bool pipeline_chunks(struct arena *arena, const struct pipeline_source *source, const int *cuts,
                     int micro_batches, struct chunked_step *step, struct diag *diag);

struct pipeline {
    const struct pipeline_source *source;
    struct pipeline_shape shape;
    const int *cuts;
    struct split_graph split;
    struct stage_graphs graphs;
    const struct tasks *tasks; /* by stage */
    const int *in_flight;      /* by function */
};

bool pipeline_cut(struct arena *arena, const struct pipeline_source *source, const int *cuts,
                  int micro_batches, struct pipeline *pipeline, struct diag *diag);

/* What a stage is planned under: the user's options, without those that the cut has carried out. */
struct options *stage_options(struct arena *arena, const struct options *options);

/* With the options' recomputation carried out, and no warnings: the setup of the whole has given them. */
const struct setup *stage_setup(struct arena *arena, const struct pipeline *pipeline, int stage,
                                const struct options *options, struct diag *diag);

/* The values that the OP_SENDs and OP_RECEIVEs give, as the stage's `transfers` list them. */
struct value_list stage_ports(struct arena *arena, const struct graph *stage);

/* The same plan, for a setup whose graph differs only in its names. */
const struct plan *plan_for_twin(struct arena *arena, const struct plan *plan, const struct setup *twin);

#endif
