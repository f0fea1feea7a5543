/* What a user must hear of ops that cannot be split or priced. */
#ifndef SHARDPLAN_PLAN_WARNINGS_H
#define SHARDPLAN_PLAN_WARNINGS_H

#include "shardplan/plan/plan.h"

/* Once for each kind of op. `rules` is by instruction, and NULL for control flow. */
void warn_of_rules(struct arena *arena, const struct graph *graph, const struct rule *const *rules,
                   struct diag *diag);
/* Of copies to the host that are not priced, and of attention that no strategy could spread over more
 * devices. */
void warn_of_plan(const struct plan *plan, struct diag *diag);

#endif
