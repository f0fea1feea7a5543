/* The driver for a mesh with an axis of stages. It chooses the cut and the number of micro-batches, and has
 * the ordinary driver plan each stage. */
#ifndef SHARDPLAN_SEARCH_PIPELINE_H
#define SHARDPLAN_SEARCH_PIPELINE_H

#include "shardplan/base/map.h"
#include "shardplan/cost/pipeline.h"
#include "shardplan/search/search.h"

struct pipeline_outcome {
    struct pipeline pipeline;
    const struct outcome **stages; /* equal stages may share one */
    bool *has_own_names;           /* by stage: its outcome was found for its own graph */
    struct pipeline_cost cost;
};

/* As search_fit. The outcome's own plan and evaluation are those of the busiest stage. It has no bound: each
 * stage's holds only for this cut, these micro-batches and these specs of its transfers. */
bool search_pipeline(struct arena *arena, const struct setup *setup, const struct search_settings *settings,
                     struct outcome *outcome, struct diag *diag);

/* Plans each stage of `planned->pipeline`, and prices the whole. `solved` keeps the stages' outcomes for
 * later calls. If `gives_up`, a stage that does not fit ends the work, and only that stage's peak is filled
 * in. */
bool plan_stages(struct arena *arena, const struct search_settings *settings, struct map *solved,
                 bool gives_up, struct pipeline_outcome *planned, struct diag *diag);
/* From the outcomes of all its stages. */
bool pipeline_price(struct arena *arena, struct pipeline_outcome *planned, struct diag *diag);
struct outcome outcome_of_pipeline(const struct pipeline_outcome *planned);
struct cost_figures pipeline_figures(const struct pipeline_outcome *planned);

/* Tells each OP_YIELD how many micro-batches wait there. Equal stages all get the largest of their numbers.
 * Returns, by stage, a text that only equal stages share. */
const char **mark_in_flight(struct arena *arena, const struct pipeline *pipeline);

#endif
