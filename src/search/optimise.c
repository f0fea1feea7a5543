/* The problem without memory is far smaller, and its optimum often fits, so it comes first. The rows of the
 * problem with memory may count less than the evaluator, and its limit is then tightened until a plan fits.
 */
#include "shardplan/search/optimise.h"

#include <math.h>

#include "shardplan/base/clock.h"
#include "shardplan/formulate/space.h"
#include "shardplan/search/ranking.h"
#include "shardplan/search/scramble.h"
#include "shardplan/solve/solve.h"

enum {
    MOST_ROUNDS = 12,
    MOST_PROBES = 4,
    MOST_LOOSENINGS = 2,
    /* A problem of so few labels is solved in a moment, so its solutions can be tried one by one. */
    TINY_PROBLEM = 1000,
    MOST_RANKING_SOLVES = 100,
    LARGE_GRAPH = 30000, /* instructions */
};
#define CLOSE_PEAK 1.01      /* a peak this near the estimate is not worth lowering */
#define WORTH_LOOSENING 1.04 /* of the cost of the last plan that did not fit */
#define FIRST_MARGIN 0.001   /* of the budget; it doubles each round */
#define TIE_MARGIN 5e-7      /* what tie-breaks add to a reported gap */
#define ROUGH_GAP 1e-3       /* enough to see whether the fastest plan fits */
#define ROUNDING 1e-12       /* the evaluator adds the same terms in another order */
#define MISSED_SHARE                                                                                         \
    0.02 /* of the step: overlap that the problem counted on in vain, and is worth a search */
#define TIGHTENED_EFFORT 0.5 /* a limit below the budget proves nothing, and most work goes into proofs */
#define WIDE_GAP 0.1
#define RANDOM_GAP 0.05 /* any solution of a scrambled problem will do */

struct optimiser {
    struct best *best;
    const struct search_settings *settings;
    const struct options *options;
    struct diag *diag;

    struct weights weights;
    bool weights_bound; /* they price no plan above its timeline */
    bool is_retry;      /* under other weights, from the best plan so far */
    int64_t headroom;   /* below the budget, for collectives in flight */

    struct arena *arena; /* of the space and its solutions */
    const struct space *space;
    struct problem problem;
    struct solution solution;
    double opening_seconds; /* from the start of the time limit until the first space was built */
    double deadline;        /* for solving, leaving time to write the plan; 0 for none */
};

static double seconds_of_bound(const struct space *space, double bound)
{
    return fmax(0, bound - space->builder.tie_slack) / space->builder.scale * (1 - ROUNDING);
}

static void pass_on_progress(void *context, double cost, double bound)
{
    const struct optimiser *optimiser = context;
    const struct space *space = optimiser->space;
    optimiser->settings->progress(optimiser->settings->context,
                                  cost < (double)COST_FORBIDDEN ? cost / space->builder.scale : INFINITY,
                                  seconds_of_bound(space, bound));
}

static bool open_space(struct optimiser *optimiser, bool with_memory)
{
    const struct search_settings *settings = optimiser->settings;
    arena_free(optimiser->arena);
    optimiser->arena = arena_new();
    optimiser->space = space_build_weighted(optimiser->arena, optimiser->best->setup, with_memory,
                                            optimiser->weights, optimiser->diag);
    if (!optimiser->space)
        return false;
    optimiser->problem = optimiser->space->problem;
    if (with_memory)
        optimiser->problem.limit -= optimiser->headroom;
    if (optimiser->options->solver == SOLVER_RANDOM)
        optimiser->problem =
            problem_scrambled(optimiser->arena, &optimiser->problem, optimiser->options->seed);
    const struct plan *start = optimiser->is_retry ? optimiser->best->outcome.plan : settings->start;
    optimiser->solution = (struct solution){
        .labels = start ? space_labels_near(optimiser->arena, optimiser->space, start) : NULL};
    /* Lowering and writing take about as long as reading and building did. */
    if (optimiser->options->time_limit > 0 && optimiser->deadline == 0) {
        optimiser->opening_seconds = clock_seconds() - settings->started;
        optimiser->deadline = settings->started + optimiser->options->time_limit - optimiser->opening_seconds;
    }
    return true;
}

/* Whether something that cannot be cut short would pass the time limit. */
static bool is_too_late(const struct optimiser *optimiser, double seconds)
{
    return optimiser->deadline != 0 && clock_seconds() + seconds >= optimiser->deadline;
}

/* Only the want of any plan within a hard budget is a reason to overrun. */
static bool must_stop(const struct optimiser *optimiser, double seconds)
{
    return is_too_late(optimiser, seconds) &&
           (optimiser->options->budget_is_soft || best_fits(optimiser->best));
}

static struct solve_settings settings_for(struct optimiser *optimiser, double gap, double share_of_time)
{
    enum solver solver = optimiser->options->solver;
    double now = clock_seconds();
    bool is_tightened =
        optimiser->problem.limit > 0 && optimiser->problem.limit < optimiser->space->problem.limit;
    return (struct solve_settings){
        .method = solver == SOLVER_GLPK        ? METHOD_GLPK
                  : solver == SOLVER_DECOMPOSE ? METHOD_DECOMPOSE
                                               : METHOD_AUTO,
        .gap = solver == SOLVER_RANDOM ? RANDOM_GAP : fmax(0, gap - TIE_MARGIN),
        .effort = optimiser->options->effort * (is_tightened ? TIGHTENED_EFFORT : 1),
        .deadline = optimiser->deadline != 0 ? now + fmax(0, optimiser->deadline - now) * share_of_time : 0,
        .threads = optimiser->settings->threads,
        .seed = optimiser->options->seed,
        .start = optimiser->solution.labels,
        .progress = optimiser->settings->progress && !optimiser->is_retry && solver != SOLVER_RANDOM
                        ? pass_on_progress
                        : NULL,
        .context = optimiser,
    };
}

/* A bound, or a proof that nothing fits, comes only from the user's own budget. */
static void keep_proofs(struct optimiser *optimiser)
{
    struct best *best = optimiser->best;
    const struct solution *solution = &optimiser->solution;
    if (optimiser->problem.limit != optimiser->space->problem.limit || optimiser->weights.bans_large_stops)
        return;
    best->proved_none = solution->status == SOLVE_INFEASIBLE;
    if (solution->status == SOLVE_FOUND && best->outcome.has_bound && optimiser->weights_bound)
        best->outcome.lower_bound_seconds =
            fmax(best->outcome.lower_bound_seconds,
                 seconds_of_bound(optimiser->space, (double)solution->lower_bound));
}

static bool offer_solution(struct optimiser *optimiser)
{
    optimiser->best->outcome.interrupted |= optimiser->solution.interrupted;
    keep_proofs(optimiser);
    if (!optimiser->solution.labels)
        return true;
    struct assignment assignment =
        space_assignment(optimiser->arena, optimiser->space, optimiser->solution.labels);
    return best_offer(optimiser->best, &assignment, optimiser->diag);
}

static bool solve_and_offer(struct optimiser *optimiser, double gap, double share_of_time)
{
    struct solve_settings settings = settings_for(optimiser, gap, share_of_time);
    return solve(optimiser->arena, &optimiser->problem, &settings, &optimiser->solution, optimiser->diag) &&
           offer_solution(optimiser);
}

static bool latest_is_over_budget(const struct optimiser *optimiser)
{
    const struct best *best = optimiser->best;
    return optimiser->options->budget != NO_BUDGET && optimiser->solution.labels &&
           !best->outcome.interrupted && best->last_peak > optimiser->options->budget;
}

static bool solve_without_memory(struct optimiser *optimiser)
{
    double gap = optimiser->options->gap;
    if (!open_space(optimiser, false))
        return false;
    if (optimiser->options->budget == NO_BUDGET || (gap >= ROUGH_GAP && optimiser->deadline == 0))
        return solve_and_offer(optimiser, gap, 1);
    if (!solve_and_offer(optimiser, fmax(gap, ROUGH_GAP), 0.25))
        return false;
    const struct outcome *outcome = &optimiser->best->outcome;
    if (!optimiser->solution.labels || outcome->interrupted || latest_is_over_budget(optimiser) ||
        is_too_late(optimiser, 0))
        return true;
    return solve_and_offer(optimiser, gap, 1);
}

/* Whether the problem took the latest plan to fit, and the evaluator did not. */
static bool was_misjudged(const struct optimiser *optimiser)
{
    return optimiser->solution.status == SOLVE_FOUND && latest_is_over_budget(optimiser);
}

/* A tighter limit may pass over the best plan that fits. Taking solutions in order cannot. */
static bool try_in_order(struct optimiser *optimiser)
{
    int64_t labels = 0;
    EACH (node, optimiser->problem.nodes)
        labels += node->label_count;
    struct ranking ranking = ranking_new(optimiser->arena, &optimiser->problem, optimiser->solution);
    while (labels <= TINY_PROBLEM && ranking.solves < MOST_RANKING_SOLVES && was_misjudged(optimiser) &&
           optimiser->deadline == 0) {
        if (!ranking_advance(&ranking, settings_for(optimiser, optimiser->options->gap, 1), optimiser->diag))
            return false;
        optimiser->solution = ranking.current.best;
        optimiser->solution.lower_bound = ranking_bound(&ranking);
        if (!offer_solution(optimiser))
            return false;
    }
    return true;
}

/* A limit that fits may have passed over better plans, between it and the last that did not. */
static bool loosen(struct optimiser *optimiser, int64_t too_high, double least_seconds)
{
    const struct outcome *outcome = &optimiser->best->outcome;
    int64_t low = optimiser->problem.limit;
    for (int probe = 0; probe < MOST_LOOSENINGS && !is_too_late(optimiser, 0) && best_fits(optimiser->best) &&
                        !outcome->interrupted && low < too_high - 1 &&
                        outcome->evaluation.cost.objective_seconds > WORTH_LOOSENING * least_seconds;
         probe++) {
        optimiser->problem.limit = low + (too_high - low) / 2;
        if (!solve_and_offer(optimiser, optimiser->options->gap, 0.5))
            return false;
        if (was_misjudged(optimiser)) {
            too_high = optimiser->solution.peak;
            least_seconds = optimiser->best->last_seconds;
        } else {
            low = optimiser->problem.limit;
        }
    }
    optimiser->problem.limit = low;
    return true;
}

static bool tighten(struct optimiser *optimiser)
{
    int64_t budget = optimiser->options->budget, too_high = 0;
    double least_seconds = INFINITY;
    for (int round = 0; round < MOST_ROUNDS && was_misjudged(optimiser) && !must_stop(optimiser, 0);
         round++) {
        int64_t excess = optimiser->best->last_peak - budget;
        int64_t margin = (int64_t)ldexp(FIRST_MARGIN * (double)budget, round);
        too_high = optimiser->solution.peak;
        least_seconds = optimiser->best->last_seconds;
        optimiser->problem.limit = MAX(0, too_high - excess - margin);
        if (!solve_and_offer(optimiser, optimiser->options->gap, 0.5))
            return false;
    }
    return loosen(optimiser, too_high, least_seconds);
}

static bool is_in_search_of_fit(const struct optimiser *optimiser)
{
    return !best_fits(optimiser->best) && latest_is_over_budget(optimiser) && !is_too_late(optimiser, 0);
}

static bool solve_afresh(struct optimiser *optimiser, int64_t limit)
{
    optimiser->problem.limit = limit;
    optimiser->solution.labels = NULL;
    return solve_and_offer(optimiser, ROUGH_GAP, 0.5);
}

/* The plan of least estimated peak leans on whatever the estimate misses, such as the stops of a long route.
 * Cheap plans under limits a little above it have few reshards, and so often a lower real peak. */
static bool probe_above_least_estimate(struct optimiser *optimiser)
{
    int64_t low = optimiser->solution.peak, high = optimiser->best->last_peak;
    for (int probe = 0;
         probe < MOST_PROBES && (double)high > CLOSE_PEAK * (double)low && is_in_search_of_fit(optimiser);
         probe++) {
        int64_t limit = low + (high - low) / 2;
        if (!solve_afresh(optimiser, limit))
            return false;
        if (optimiser->best->last_peak < high)
            high = optimiser->best->last_peak;
        else
            low = limit;
    }
    return true;
}

/* It starts afresh and ignores the budget, so that the peak that an error names is found again when the user
 * gives that as the budget. */
static bool lower_the_peak(struct optimiser *optimiser)
{
    if (!is_in_search_of_fit(optimiser))
        return true;
    return (optimiser->options->budget_is_soft || solve_afresh(optimiser, 0)) &&
           probe_above_least_estimate(optimiser);
}

/* Time was held back for tightening. What is left of it goes to the limit that worked. */
static bool use_time_left(struct optimiser *optimiser)
{
    const struct best *best = optimiser->best;
    bool can_improve = best_fits(best) && optimiser->solution.status == SOLVE_FOUND &&
                       !best->outcome.interrupted && outcome_gap(&best->outcome) > optimiser->options->gap;
    return !can_improve || optimiser->deadline <= clock_seconds() ||
           solve_and_offer(optimiser, optimiser->options->gap, 1);
}

static bool is_of_no_use(const struct optimiser *optimiser)
{
    const struct best *best = optimiser->best;
    return best->most_seconds > 0 && (optimiser->solution.status != SOLVE_FOUND ||
                                      best->outcome.lower_bound_seconds > best->most_seconds);
}

/* A plan that leans on what the rows miss comes back under every tighter limit. They miss most at the stops
 * of routes. */
static bool avoid_large_stops(struct optimiser *optimiser)
{
    const struct best *best = optimiser->best;
    bool is_settled = best_fits(best) ? !best->outcome.has_bound ||
                                            optimiser->problem.limit == optimiser->space->problem.limit ||
                                            outcome_gap(&best->outcome) < WIDE_GAP
                                      : best->proved_none;
    if (is_settled || best->outcome.interrupted || optimiser->deadline != 0 ||
        optimiser->options->effort == 0)
        return true;
    optimiser->weights.bans_large_stops = true;
    return open_space(optimiser, true) && solve_and_offer(optimiser, optimiser->options->gap, 1) &&
           tighten(optimiser);
}

static bool solve_with_memory(struct optimiser *optimiser)
{
    return open_space(optimiser, true) && solve_and_offer(optimiser, optimiser->options->gap, 0.7) &&
           (is_of_no_use(optimiser) ||
            (try_in_order(optimiser) && tighten(optimiser) && lower_the_peak(optimiser) &&
             use_time_left(optimiser) && avoid_large_stops(optimiser)));
}

/* Many rewrites are searched in turn, and on such a graph each solve takes a second or more. */
static bool is_one_of_many_large(const struct optimiser *optimiser)
{
    const struct options *options = optimiser->options;
    return (options->remat == REMAT_AUTO || options->accumulate == ACCUMULATE_AUTO) &&
           optimiser->best->setup->graph->instrs.count > LARGE_GRAPH;
}

static bool misses_overlap(const struct optimiser *optimiser)
{
    const struct outcome *outcome = &optimiser->best->outcome;
    const struct cost *cost = &outcome->evaluation.cost;
    bool has_time = optimiser->deadline == 0 ? optimiser->options->effort > 0
                                             : !is_too_late(optimiser, optimiser->opening_seconds);
    return best_fits(optimiser->best) && outcome->has_bound && !outcome->interrupted && has_time &&
           outcome_gap(outcome) > optimiser->options->gap &&
           cost->most_saved_seconds - cost->saved_seconds > MISSED_SHARE * cost->objective_seconds;
}

/* Room for two of the largest collectives that hide at all, if the plan has not left it. */
static int64_t headroom_for(const struct outcome *outcome, int64_t budget)
{
    const struct evaluation *evaluation = &outcome->evaluation;
    int64_t largest = 0;
    for (int time = 0; time < evaluation->schedule.duration; time++) {
        struct schedule_entry entry = evaluation->schedule.entries[time];
        if (entry.step && evaluation->instrs[entry.instr->id].most_saved_seconds > 0)
            largest = MAX(largest, entry.step->payload);
    }
    return budget != NO_BUDGET && evaluation->peak_bytes + largest > budget ? MIN(2 * largest, budget / 16)
                                                                            : 0;
}

static bool retry(struct optimiser *optimiser, struct weights weights, bool weights_bound, int64_t headroom)
{
    bool with_memory = optimiser->space->with_memory || headroom > 0;
    optimiser->is_retry = true;
    optimiser->weights = weights;
    optimiser->weights_bound = weights_bound;
    optimiser->headroom = headroom;
    if (!with_memory && (!solve_without_memory(optimiser) || !latest_is_over_budget(optimiser)))
        return optimiser->diag->status == STATUS_DONE;
    return open_space(optimiser, true) && solve_and_offer(optimiser, optimiser->options->gap, 0.5) &&
           tighten(optimiser);
}

/* The first weights take it that all collectives hide that may. Where many did not, the problem is solved as
 * if none did; with room for them; and, if the collectives' own queue is what binds, under a bound that knows
 * that. */
static bool reweigh(struct optimiser *optimiser)
{
    const struct setup *setup = optimiser->best->setup;
    const struct outcome *outcome = &optimiser->best->outcome;
    const struct cost *cost = &outcome->evaluation.cost;
    if (misses_overlap(optimiser) && !retry(optimiser, (struct weights){1, 1, false}, false, 0))
        return false;
    int64_t headroom = misses_overlap(optimiser) ? headroom_for(outcome, setup->options->budget) : 0;
    if (headroom > 0 && !retry(optimiser, bounding_weights(setup, 1), true, headroom))
        return false;
    static const double mixes[] = {0.5, 0.125};
    for (int i = 0;
         i < COUNT(mixes) && misses_overlap(optimiser) && cost->communication_seconds > cost->compute_seconds;
         i++)
        if (!retry(optimiser, bounding_weights(setup, mixes[i]), true, 0))
            return false;
    return true;
}

bool search_optimise(struct best *best, const struct search_settings *settings, struct diag *diag)
{
    struct optimiser optimiser = {.best = best,
                                  .settings = settings,
                                  .options = best->setup->options,
                                  .diag = diag,
                                  .weights = bounding_weights(best->setup, 1),
                                  .weights_bound = true};
    best->outcome.has_bound = optimiser.options->solver != SOLVER_RANDOM;
    bool done = solve_without_memory(&optimiser) &&
                (!latest_is_over_budget(&optimiser) || is_of_no_use(&optimiser) ||
                 must_stop(&optimiser, optimiser.opening_seconds) || solve_with_memory(&optimiser)) &&
                (is_of_no_use(&optimiser) || is_one_of_many_large(&optimiser) || reweigh(&optimiser));
    arena_free(optimiser.arena);
    return done;
}
