/* Writes a plan for programs and for people. A `report` is the one that report_new made of the outcome. */
#ifndef SHARDPLAN_WRITE_PLAN_H
#define SHARDPLAN_WRITE_PLAN_H

#include "shardplan/base/text.h"
#include "shardplan/report/report.h"

void write_plan_json(struct text *out, const struct report *report);
/* One screen. */
void write_plan_text(struct text *out, const struct outcome *outcome, const struct report *report,
                     bool colour);
/* One page that needs no network. */
void write_plan_html(struct text *out, const struct outcome *outcome, const struct report *report);
/* Owners, lifetimes and what is live at the peak. */
void write_liveness(struct text *out, const struct outcome *outcome);
/* Patterns for the arguments' specs, and constraints on activations. It warns of what they cannot say. */
void write_partition_rules(struct text *out, const struct plan *plan, struct diag *diag);

/* The verdict of `check` on a valid plan. `stale` is the first stored figure that is not today's, or NULL. */
void write_check_json(struct text *out, const struct report *stored, const struct outcome *outcome,
                      const char *stale);
/* The same in one line, without its end. */
const char *check_summary(struct arena *arena, const struct report *stored, const struct outcome *outcome);

#endif
