/* Reads a stored plan. */
#ifndef SHARDPLAN_READ_PLAN_H
#define SHARDPLAN_READ_PLAN_H

#include "shardplan/base/file.h"
#include "shardplan/report/report.h"

/* NULL with an error. A spec that no array could have, such as one with an axis twice, is STATUS_NO. */
struct report *read_plan(struct arena *arena, const struct source *source, struct diag *diag);

#endif
