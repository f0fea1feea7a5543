#include "shardplan/plan/outcome.h"

#define OPTIMAL_GAP 1e-6

double outcome_gap(const struct outcome *outcome)
{
    double objective = outcome->evaluation.cost.objective_seconds;
    return objective > 0 ? (objective - outcome->lower_bound_seconds) / objective : 0;
}

const char *outcome_status(const struct outcome *outcome)
{
    if (!outcome->has_bound)
        return "heuristic";
    return outcome_gap(outcome) <= OPTIMAL_GAP ? "optimal" : "feasible";
}
