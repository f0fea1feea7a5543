/* Problems in forms that other solvers read. */
#ifndef SHARDPLAN_WRITE_PROBLEM_H
#define SHARDPLAN_WRITE_PROBLEM_H

#include "shardplan/base/text.h"
#include "shardplan/problem/problem.h"

/* As IOPDDL. That gives a node one usage, so each further one becomes a node after the problem's own, tied to
 * its owner. */
void write_problem(struct text *out, const struct problem *problem);

/* As Alpa's integer program in CPLEX's LP format: a binary for each label and each permitted matrix entry. */
void write_lp(struct text *out, const struct problem *problem);

#endif
