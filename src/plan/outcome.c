#include "shardplan/plan/outcome.h"

#define OPTIMAL_GAP 1e-6

double gap_between(double cost, double bound)
{
    return cost > 0 ? (cost - bound) / cost : 0;
}

const char *gap_status(double gap)
{
    return gap <= OPTIMAL_GAP ? "optimal" : "feasible";
}

double outcome_gap(const struct outcome *outcome)
{
    return gap_between(outcome->evaluation.cost.objective_seconds, outcome->lower_bound_seconds);
}

const char *outcome_status(const struct outcome *outcome)
{
    return outcome->has_bound ? gap_status(outcome_gap(outcome)) : "heuristic";
}
