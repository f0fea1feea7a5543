/* The report of a pipeline, which has one for each stage within it, and the check of a stored one. */
#ifndef SHARDPLAN_REPORT_PIPELINE_H
#define SHARDPLAN_REPORT_PIPELINE_H

#include "shardplan/report/report.h"
#include "shardplan/search/pipeline.h"

struct report_stage {
    struct report report; /* of the stage's own graph, as the evaluator prices it alone */
    VEC(const char *) parameters;
    double seconds;
    int64_t peak_bytes;
};

/* By stage, each with its own names. */
const struct outcome *stage_outcomes(struct arena *arena, const struct pipeline_outcome *planned);

/* report_new calls this for an outcome that is a pipeline's. The lists of values and reshards are those of
 * all the stages, and the signature is the whole graph's. */
void report_pipeline(struct arena *arena, const struct pipeline_outcome *planned, struct report *report);

/* Of a report that has been read: gives each stage its own entries of the lists. */
bool report_share_out(struct arena *arena, struct report *report, struct diag *diag);

/* As plan_check, plan_conforms and plan_check_budget together, for the setup of the user's graph. */
bool pipeline_check(struct arena *arena, const struct setup *setup, const struct report *stored,
                    struct outcome *outcome, const char **stale, struct diag *diag);

/* As --schedule and --cuts take them; "none" for a plan without. */
const char *schedule_text(const struct report *report);
const char *cuts_text(struct arena *arena, const struct report *report);
/* "0-3", or "0-1, 8-9" for two chunks. */
const char *stage_layers_text(struct arena *arena, const struct report *report, int stage);

#endif
