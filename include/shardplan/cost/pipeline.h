/* A pipeline's step, composed from the evaluator's figures for its stages and from its transfers. */
#ifndef SHARDPLAN_COST_PIPELINE_H
#define SHARDPLAN_COST_PIPELINE_H

#include "shardplan/cost/evaluate.h"
#include "shardplan/cost/pipeline_timeline.h"
#include "shardplan/plan/pipeline.h"

struct evaluated_stage {
    const struct plan *plan; /* of the stage's graph, or of an equal one */
    const struct evaluation *evaluation;
};

/* Over a whole step. */
struct stage_cost {
    double seconds;                         /* for which it is busy */
    double blocked_seconds;                 /* the part of them in which it only sends */
    struct collective_total sent, gathered; /* the latter from parts that it was sent */
    int64_t peak_bytes;
    double live_micro_batches; /* at most; a chunk counts for its share of one */
};

struct pipeline_cost {
    struct stage_cost *stages;
    double *seconds; /* by function, for one call */
    spec *specs;     /* by transfer: in which it travels */
    struct pipeline_timeline timeline;
    int busiest, fullest; /* stages */
    bool fits;
};

/* Fails with STATUS_NO if the two ends of a transfer have different specs. */
bool pipeline_evaluate(struct arena *arena, const struct pipeline *pipeline,
                       const struct evaluated_stage *stages, struct pipeline_cost *cost, struct diag *diag);

/* One stage's peak, with as many micro-batches under way as its tasks have. */
int64_t stage_peak_bytes(struct arena *arena, const struct pipeline *pipeline, int stage,
                         struct evaluated_stage evaluated);

#endif
