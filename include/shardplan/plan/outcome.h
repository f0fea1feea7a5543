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

/* (objective - bound) / objective */
double outcome_gap(const struct outcome *outcome);
/* "optimal", "feasible" or "heuristic" */
const char *outcome_status(const struct outcome *outcome);

#endif
