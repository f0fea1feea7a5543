/* Carries the specs of a stored plan's arguments over to another program that shares its state. */
#ifndef SHARDPLAN_REPORT_LIKE_H
#define SHARDPLAN_REPORT_LIKE_H

#include "shardplan/report/report.h"

/* Puts a pin for each argument or result that matches before the options' own pins, which therefore win.
 * Warns of what does not match. Fails if nothing does, or if the plan is for another mesh. */
bool pin_like(struct arena *arena, const struct graph *graph, const struct mesh *mesh,
              const struct report *other, struct options *options, struct diag *diag);

#endif
