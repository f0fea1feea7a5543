/* The door to GLPK: duals, lazy rows, and faults that must not end the program. */
#include "shardplan/solve/glpk.h"

#include <math.h>

#include "shardplan/test/suite.h"

/* Choose one of three items, of cost 1, 2 and 4. */
static struct lp choose_one(bool binary)
{
    struct lp lp = {.arena = test_arena};
    lp_add_row(&lp, true, 1);
    for (int cost = 1; cost <= 4; cost *= 2)
        lp_add_term(&lp, lp_add_column(&lp, cost, binary), 1);
    return lp;
}

static void ban_the_first(void *context, const double *values)
{
    if (values[0] > 0.25) {
        lp_add_row(context, false, 0.25);
        lp_add_term(context, 0, 1);
    }
}

static struct lp_result search(struct lp *lp, int megabytes)
{
    struct lp_search how = {
        .node_limit = 10, .megabytes = megabytes, .separate = ban_the_first, .context = lp};
    return lp_branch_and_cut(lp, &how, &(struct meter){.limit = INT64_MAX});
}

START_TEST(a_binding_row_has_its_price)
{
    struct lp lp = choose_one(false);
    ban_the_first(&lp, (double[]){1});
    struct lp_result result = lp_solve(&lp, &(struct meter){0});
    ck_assert_double_eq_tol(result.bound, 1.75, 1e-9);
    ck_assert_double_eq_tol(result.duals[1], -1, 1e-9);
}
END_TEST

START_TEST(lazy_rows_hold_in_the_tree)
{
    struct lp lp = choose_one(true);
    struct lp_result result = search(&lp, 100);
    ck_assert_int_eq(result.status, LP_FINISHED);
    ck_assert_double_eq(result.values[1], 1);
    ck_assert_double_eq_tol(result.bound, 2, 1e-9);
    lp_add_row(&lp, false, -1);
    ck_assert_double_eq(search(&lp, 100).bound, INFINITY);
}
END_TEST

START_TEST(a_fault_is_a_result_and_the_next_call_works)
{
    struct lp lp = choose_one(true), sound = choose_one(true);
    lp_add_column(&lp, 1, true);
    if (_i)
        lp_add_term(&lp, 0, 1);
    while (!_i && lp.columns.count < 100000)
        lp_add_column(&lp, 1, true);
    struct lp_result result = search(&lp, 1);
    ck_assert_int_eq(result.status, LP_FAULT);
    ck_assert_ptr_nonnull(strstr(result.fault, _i ? "duplicate" : "memory"));
    ck_assert_int_eq(search(&sound, 100).status, LP_FINISHED);
}
END_TEST

SUITE(glpk)
{
    tcase_add_test(tc, a_binding_row_has_its_price);
    tcase_add_test(tc, lazy_rows_hold_in_the_tree);
    tcase_add_loop_test(tc, a_fault_is_a_result_and_the_next_call_works, 0, 2);
}
