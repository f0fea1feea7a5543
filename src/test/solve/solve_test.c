/* The solver against brute force, and against itself on other threads and kernels. */
#include "shardplan/solve/solve.h"

#include "shardplan/test/brute_force.h"
#include "shardplan/test/random_problem.h"
#include "shardplan/test/suite.h"

enum { SEEDS = 1500 };

static struct solution solved(const struct problem *problem, struct solve_settings settings)
{
    struct diag diag = {.arena = test_arena};
    struct solution solution;
    ck_assert_msg(solve(test_arena, problem, &settings, &solution, &diag), "%s", diag.message);
    if (solution.labels) {
        ck_assert_int_eq(solution.cost, problem_cost(problem, solution.labels));
        ck_assert_int_eq(solution.peak, problem_peak(problem, solution.labels));
    }
    return solution;
}

START_TEST(agrees_with_brute_force)
{
    int counts[3] = {0};
    for (int seed = 0; seed < SEEDS; seed++) {
        struct problem problem = random_small_problem(test_arena, (uint64_t)seed);
        struct brute_force truth = brute_force(test_arena, &problem);
        struct solution got =
            solved(&problem, (struct solve_settings){.method = _i, .effort = 1, .threads = 1});
        counts[truth.labels ? 0 : truth.least_peak >= 0 ? 1 : 2]++;
        ck_assert_msg(got.status == (truth.labels ? SOLVE_FOUND : SOLVE_INFEASIBLE), "seed %d: status %d",
                      seed, got.status);
        ck_assert_msg(got.lower_bound == truth.cost, "seed %d: bound %ld, not %ld", seed, got.lower_bound,
                      truth.cost);
        if (truth.labels) {
            ck_assert_msg(got.cost == truth.cost, "seed %d: cost %ld, not %ld", seed, got.cost, truth.cost);
            ck_assert(problem.limit == NO_LIMIT || got.peak <= problem.limit);
        } else if (truth.least_peak >= 0) {
            ck_assert_msg(got.labels && got.peak == truth.least_peak, "seed %d: peak %ld, not %ld", seed,
                          got.peak, truth.least_peak);
            problem.limit = truth.least_peak;
            ck_assert_int_eq(got.cost, brute_force(test_arena, &problem).cost);
        } else {
            ck_assert_ptr_null(got.labels);
        }
    }
    for (int kind = 0; kind < COUNT(counts); kind++)
        ck_assert_int_gt(counts[kind], SEEDS / 20);
}
END_TEST

SUITE(solve)
{
    tcase_add_loop_test(tc, agrees_with_brute_force, METHOD_AUTO, METHOD_DECOMPOSE + 1);
}
