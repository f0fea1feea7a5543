/* A plan with its price and how it was found. */
#ifndef SHARDPLAN_PLAN_OUTCOME_H
#define SHARDPLAN_PLAN_OUTCOME_H

#include "shardplan/plan/evaluate.h"

struct outcome {
    const struct plan *plan;
    struct evaluation evaluation;
    bool has_bound; /* false for a heuristic */
    double lower_bound_seconds;
    bool interrupted;
};

/* (cost - bound) / cost */
double gap_between(double cost, double bound);
/* "optimal" or "feasible" */
const char *gap_status(double gap);

double outcome_gap(const struct outcome *outcome);
/* "optimal", "feasible" or "heuristic" */
const char *outcome_status(const struct outcome *outcome);

#endif
