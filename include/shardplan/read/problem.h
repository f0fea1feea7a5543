/* Problems in the format of the IOPDDL contest. */
#ifndef SHARDPLAN_READ_PROBLEM_H
#define SHARDPLAN_READ_PROBLEM_H

#include "shardplan/base/diag.h"
#include "shardplan/problem/problem.h"

/* Streams a path or "-", gzipped or not. Equal lists are kept once. */
bool read_problem(struct arena *arena, const char *path, struct problem *problem, struct diag *diag);

#endif
