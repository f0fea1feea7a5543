#include "shardplan/search/outcome.h"

#include <math.h>

#include "shardplan/cost/mfu.h"
#include "shardplan/model/model.h"
#include "shardplan/search/pipeline.h"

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

struct solver_figures outcome_solver(const struct outcome *outcome, enum solver solver)
{
    bool by_hand = outcome->plan && layout_is_given(outcome->plan->setup->options->model.layout);
    return (struct solver_figures){
        .name = by_hand ? "layout" : solver_names[solver],
        .status = outcome_status(outcome),
        .objective_seconds = outcome->pipeline ? outcome->pipeline->cost.timeline.seconds
                                               : outcome->evaluation.cost.objective_seconds,
        .has_bound = outcome->has_bound,
        .lower_bound_seconds = outcome->lower_bound_seconds,
        .gap = outcome->has_bound ? outcome_gap(outcome) : 0,
        .interrupted = outcome->interrupted,
    };
}

double recomputed_seconds(const struct outcome *outcome, const struct instr *instr)
{
    const struct plan *plan = outcome->plan;
    const struct instr_cost *cost = &outcome->evaluation.instrs[instr->id];
    return instr->is_recomputed && cost->counted
               ? instr_seconds(cost) * (double)plan->setup->trips[plan->region_origin[instr->region->id]->id]
               : 0;
}

struct cost_figures outcome_cost(const struct outcome *outcome)
{
    if (outcome->pipeline)
        return pipeline_figures(outcome->pipeline);
    const struct evaluation *evaluation = &outcome->evaluation;
    const struct cost *cost = &evaluation->cost;
    struct cost_figures result = {
        .total_seconds = cost->compute_seconds + (cost->communication_seconds - cost->saved_seconds),
        .exposed_seconds = cost->communication_seconds - cost->saved_seconds,
        .compute_seconds = cost->compute_seconds,
        .communication_seconds = cost->communication_seconds,
        .flops = cost->flops,
        .has_mfu = true,
        .peak_bytes = evaluation->peak_bytes,
        .fits = evaluation->fits,
        .is_estimate = outcome->plan->setup->options->micro_batches > 1,
    };
    for (int kind = 0; kind < COLLECTIVE_SLICE; kind++)
        result.collectives[kind] = cost->collectives[kind];
    EACH (instr, outcome->plan->graph->instrs)
        result.recomputed_seconds += recomputed_seconds(outcome, *instr);
    if (result.total_seconds > 0)
        result.mfu = peak_rate_seconds(outcome->plan->setup) / result.total_seconds;
    const struct model *model = outcome->plan->setup->graph->model;
    if (model && result.total_seconds > 0)
        result.tokens_per_second = (double)model->tokens / result.total_seconds;
    return result;
}

bool same_figure(double a, double b)
{
    return fabs(a - b) <= 1e-9 * fabs(b);
}
