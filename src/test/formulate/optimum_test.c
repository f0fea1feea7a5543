/* The space and its solvers against brute force, on seeded random graphs. */
#include <math.h>

#include "shardplan/formulate/space.h"
#include "shardplan/search/search.h"
#include "shardplan/solve/solve.h"
#include "shardplan/test/brute_force.h"
#include "shardplan/test/graphs.h"
#include "shardplan/test/plans.h"
#include "shardplan/test/random_graph.h"

enum { BATCHES = 10, GRAPHS_A_BATCH = 50 };

static struct setup *random_setup(int seed, int64_t budget, enum solver solver)
{
    struct options options = options_default();
    options.budget = budget;
    options.solver = solver;
    options.gap = 0;
    bool two_axes = seed % 4 == 0;
    struct graph *graph = test_graph(random_graph_text((uint64_t)seed, GRAPH_ARITHMETIC, two_axes ? 2 : 3));
    return test_setup(graph,
                      two_axes   ? "2x2"
                      : seed % 2 ? "2"
                                 : "4",
                      seed % 3 ? SLOW_DEVICE : "mesh-profiles/a100.yaml", &options);
}

static const struct space *space_of(const struct setup *setup)
{
    struct diag diag = {.arena = test_arena};
    const struct space *space = space_build(test_arena, setup, setup->options->budget != NO_BUDGET, &diag);
    ck_assert_msg(space != NULL, "%s", diag.message);
    return space;
}

static struct solution solve_by(const struct problem *problem, enum solve_method method)
{
    struct diag diag = {.arena = test_arena};
    struct solution solution;
    ck_assert(solve(test_arena, problem,
                    &(struct solve_settings){.method = method, .effort = 1, .threads = 1}, &solution, &diag));
    return solution;
}

/* Returns whether there is a plan. */
static bool solvers_agree(const struct problem *problem, int seed)
{
    int64_t optimum = brute_force(test_arena, problem).cost;
    for (enum solve_method method = METHOD_AUTO; method <= METHOD_DECOMPOSE; method++) {
        struct solution solution = solve_by(problem, method);
        ck_assert_msg((solution.status == SOLVE_FOUND) == (optimum != COST_FORBIDDEN), "seed %d, method %d",
                      seed, method);
        if (solution.status != SOLVE_FOUND)
            continue;
        ck_assert_msg(solution.lower_bound <= optimum && solution.cost >= optimum, "seed %d, method %d", seed,
                      method);
        ck_assert_msg(method == METHOD_DECOMPOSE || solution.cost == optimum, "seed %d, method %d", seed,
                      method);
        ck_assert(problem->limit == NO_LIMIT || problem_peak(problem, solution.labels) <= problem->limit);
    }
    return optimum != COST_FORBIDDEN;
}

/* From a fifth of the fastest plan's peak to just under it. */
static int64_t random_budget(int seed)
{
    int64_t peak = test_search(random_setup(seed, NO_BUDGET, SOLVER_AUTO)).evaluation.peak_bytes;
    return peak * (seed % 7 ? 99 - seed % 7 * (seed % 5) : 20) / 100;
}

START_TEST(solvers_find_the_optimum)
{
    int feasible = 0;
    for (int seed = _i * GRAPHS_A_BATCH; seed < (_i + 1) * GRAPHS_A_BATCH; seed++) {
        ck_assert(solvers_agree(&space_of(random_setup(seed, NO_BUDGET, SOLVER_AUTO))->problem, seed));
        feasible +=
            solvers_agree(&space_of(random_setup(seed, random_budget(seed), SOLVER_AUTO))->problem, seed);
    }
    ck_assert_msg(feasible > 0 && feasible < GRAPHS_A_BATCH, "the budgets should give both answers");
}
END_TEST

/* INFINITY if there is none. */
static double search_seconds(const struct setup *setup)
{
    struct diag diag = {.arena = test_arena};
    struct outcome outcome;
    if (!search_plan(test_arena, setup, &(struct search_settings){.threads = 1}, &outcome, &diag)) {
        ck_assert_int_eq(diag.status, STATUS_NO_PLAN);
        return INFINITY;
    }
    ck_assert_int_le(outcome.evaluation.peak_bytes, setup->options->budget);
    return outcome.evaluation.cost.objective_seconds;
}

START_TEST(whole_searches_agree_under_a_budget)
{
    for (int seed = _i * GRAPHS_A_BATCH; seed < (_i + 1) * GRAPHS_A_BATCH; seed++) {
        int64_t budget = random_budget(seed);
        double automatic = search_seconds(random_setup(seed, budget, SOLVER_AUTO));
        double whole = search_seconds(random_setup(seed, budget, SOLVER_GLPK));
        ck_assert_msg(automatic == whole || fabs(automatic - whole) <= 1e-6 * fmin(automatic, whole),
                      "seed %d: %g and %g", seed, automatic, whole);
        search_seconds(random_setup(seed, budget, SOLVER_DECOMPOSE));
    }
}
END_TEST

/* By the evaluator alone, so this does not trust the vectors and matrices. */
static double cheapest_plan(const struct space *space, int *labels, int group)
{
    double least = INFINITY;
    if (group < space->groups.list.count) {
        for (labels[group] = 0; labels[group] < space->groups.list.at[group].label_count; labels[group]++)
            least = fmin(least, cheapest_plan(space, labels, group + 1));
        return least;
    }
    struct arena *arena = arena_new();
    struct diag diag = {.arena = test_arena};
    struct evaluation evaluation;
    struct assignment assignment = groups_assignment(arena, space->setup->graph, &space->groups, labels);
    ck_assert_msg(plan_evaluate(arena, plan_lower(arena, space->setup, &assignment), &evaluation, &diag),
                  "%s", diag.message);
    arena_free(arena);
    return evaluation.cost.objective_seconds;
}

START_TEST(no_plan_of_the_space_evaluates_cheaper)
{
    for (int seed = 4 * _i + 1; seed < 4 * _i + 4; seed++) {
        const struct setup *setup = random_setup(seed, NO_BUDGET, SOLVER_AUTO);
        const struct space *space = space_of(setup);
        double least = cheapest_plan(space, NEW(test_arena, int, space->groups.list.count), 0);
        struct outcome outcome = test_search(setup);
        ck_assert_double_eq_tol(outcome.evaluation.cost.objective_seconds, least, 1e-6 * least + 1e-18);
        ck_assert_str_eq(outcome_status(&outcome), "optimal");
    }
}
END_TEST

SUITE(optimum)
{
    tcase_add_loop_test(tc, solvers_find_the_optimum, 0, BATCHES);
    tcase_add_loop_test(tc, whole_searches_agree_under_a_budget, 0, BATCHES);
    tcase_add_loop_test(tc, no_plan_of_the_space_evaluates_cheaper, 0, 30);
}
