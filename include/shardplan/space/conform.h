/* Holds a stored plan to the options that ask for as much as the rules allow. The evaluator cannot: only the
 * menus know how much that is. */
#ifndef SHARDPLAN_SPACE_CONFORM_H
#define SHARDPLAN_SPACE_CONFORM_H

#include "shardplan/plan/report.h"

/* Whether its inputs and gradients meet --batch-axis, --zero and --no-replicated-parameters. Fails with
 * STATUS_NO. */
bool plan_conforms(struct arena *arena, const struct plan *plan, const struct report *stored,
                   struct diag *diag);

#endif
