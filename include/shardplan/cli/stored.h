/* Loads stored plans. Each function returns NULL or false with an error. */
#ifndef SHARDPLAN_CLI_STORED_H
#define SHARDPLAN_CLI_STORED_H

#include "shardplan/cli/run.h"
#include "shardplan/report/report.h"

struct report *load_report(struct run *run, const char *path);

/* The plan of the second operand, checked against the graph of the first under the settings that it carries.
 * `stale` is NULL if its figures are today's. */
bool load_checked_plan(struct run *run, const struct report **stored, struct outcome *outcome,
                       const char **stale);

/* For --from-plan: a plan that is valid under this setup, though it may miss the budget. */
const struct plan *load_start_plan(struct run *run, const struct setup *setup, const char *path);

#endif
