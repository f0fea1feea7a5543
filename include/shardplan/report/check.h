/* Is a stored plan valid for a graph, and what does it cost now? */
#ifndef SHARDPLAN_REPORT_CHECK_H
#define SHARDPLAN_REPORT_CHECK_H

#include "shardplan/report/report.h"

/* Restores and evaluates a report that matches the graph, under the setup's pins and prices. Fails with
 * STATUS_NO, naming the value and the rule that it breaks. Missing the budget is no failure. `stale` is set
 * to NULL, or describes the first stored figure that differs from today's; the stored bound is then dropped.
 */
bool plan_check(struct arena *arena, const struct setup *setup, const struct report *stored,
                struct outcome *outcome, const char **stale, struct diag *diag);

/* Fails if the plan misses a budget that was asked for or that it claims to meet; else warns if it misses
 * one. */
bool plan_check_budget(struct arena *arena, const struct report *stored, const struct outcome *outcome,
                       struct diag *diag);

#endif
