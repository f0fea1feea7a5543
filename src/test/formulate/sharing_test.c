/* What is paid once: a reshard with several users, a sum of partial sums, and what is made anew. */
#include "shardplan/test/plans.h"

#define THREE_DOTS                                                                                           \
    "testdata/graphs/three_dots.mlir --mesh 8 --profile " SLOW_DEVICE                                        \
    " --pin 'a=[-,x]' --pin 'b=[-,x]' --pin 'c=[-,x]' "                                                      \
    "--pin 'u=[x,-]' --pin 'v=[x,-]' --pin 'w=[x,-]' --pin 'sum=[-,-]'"

static json_t *plan_of(const char *hlo, const char *flags)
{
    return command_json("%s --profile " SLOW_DEVICE " %s", scratch_file("graph.hlo", hlo), flags);
}

START_TEST(partial_sums_are_reduced_once)
{
    double all_reduce = 2 * 7 * (64 * 64 * 4 / 8.0 / 300e9);
    json_t *merged = command_json(THREE_DOTS " --merge-reductions");
    ck_assert_int_eq(plan_count(merged, "all-reduce"), 1);
    ck_assert_double_eq_tol(plan_figure(merged, "communication_seconds"), all_reduce, 1e-18);
    ck_assert_str_eq(
        json_string_value(json_array_get(json_object_get(plan_entry(merged, "two"), "partial"), 0)), "x");
    ck_assert_double_gt(plan_figure(command_json(THREE_DOTS " --gap 0"), "communication_seconds"),
                        1.5 * all_reduce);
}
END_TEST

START_TEST(users_share_one_gather)
{
    json_t *plan = plan_of("ENTRY e { a = f32[64,64] parameter(0)  b = f32[64,64] tanh(a)  c = f32[64,64] "
                           "negate(a)  d = f32[64,64] abs(a)"
                           " ROOT t = (f32[64,64], f32[64,64], f32[64,64]) tuple(b, c, d) }",
                           "--mesh 2x4 --pin 'a=[x,y]' --pin 'b=[-,-]' --pin 'c=[y,-]' --pin 'd=[-,x]'");
    json_t *alone = plan_of("ENTRY e { a = f32[64,64] parameter(0)  ROOT b = f32[64,64] tanh(a) }",
                            "--mesh 2x4 --pin 'a=[x,y]' --pin 'b=[-,-]'");
    ck_assert_double_eq(plan_figure(plan, "communication_seconds"),
                        plan_figure(alone, "communication_seconds"));
}
END_TEST

START_TEST(a_mask_is_made_in_each_spec_that_is_asked_for)
{
    json_t *plan = plan_of("ENTRY e { a = s32[64,64] parameter(0)  b = s32[64,64] parameter(1)  mask = "
                           "s32[64,64] iota(), iota_dimension=0"
                           " c = s32[64,64] add(a, mask)  d = s32[64,64] add(b, mask)  ROOT t = (s32[64,64], "
                           "s32[64,64]) tuple(c, d) }",
                           "--mesh 8 --pin 'a=[x,-]' --pin 'b=[-,x]'");
    ck_assert_str_eq(plan_spec(plan, "mask"), "[x,-]");
    ck_assert_str_eq(plan_spec(plan, "mask~1"), "[-,x]");
    ck_assert_double_eq(plan_figure(plan, "communication_seconds"), 0);
}
END_TEST

/* Shardy's broadcast conflict. */
START_TEST(a_conflict_is_resharded_on_the_smallest_array)
{
    json_t *plan = plan_of("ENTRY e { v = f32[32] parameter(0)  m = f32[32,16] broadcast(v), dimensions={0}"
                           " ROOT cube = f32[32,16,8] broadcast(m), dimensions={0,1} }",
                           _i ? "--mesh a=2,b=2 --pin 'v=[a]' --pin 'cube=[?,a,?]' --solver propagate"
                              : "--mesh a=2,b=2 --pin 'v=[a]' --pin 'cube=[-,a,-]'");
    ck_assert_str_eq(plan_spec(plan, "m"), "[-,a]");
    assert_contains(plan_reshards(plan), "v:");
    ck_assert_int_eq(json_array_size(json_object_get(plan, "reshards")), 1);
}
END_TEST

START_TEST(a_pin_that_the_rule_cannot_give_is_reached_by_the_op_s_own_steps)
{
    const char *graph = scratch_file("sort.hlo", "HloModule sort\n less { a = f32[] parameter(0)  b = f32[] "
                                                 "parameter(1)  ROOT c = pred[] compare(a, b), direction=LT }"
                                                 "ENTRY e { a = f32[64,64] parameter(0)  ROOT sorted = "
                                                 "f32[64,64] sort(a), dimensions={1}, to_apply=less }");
    const char *path = scratch_path("plan.json");
    command_output("%s --mesh 8 --pin 'a=[x,-]' --pin 'sorted=[-,x]' -o %s", graph, path);
    json_t *plan = command_json("apply %s %s --emit json", graph, path);
    ck_assert_str_eq(plan_spec(plan, "sorted"), "[-,x]");
    ck_assert_int_eq(plan_count(plan, "all-to-all"), 1);
}
END_TEST

START_TEST(contradictions_exit_3)
{
    const char *graph =
        scratch_file("graph.hlo", "ENTRY e { a = f32[64,64] parameter(0)  ROOT b = f32[64,64] tanh(a) }");
    struct command_result result =
        run_command("%s --mesh 8 --pin 'a=[x,-]' --pin 'b=[-,-]' --forbid all-gather", graph);
    ck_assert_int_eq(result.status, 3);
    assert_contains(result.err, "without a forbidden collective (proved)");
}
END_TEST

START_TEST(strategies_list_the_ring_prices)
{
    const char *graph =
        scratch_file("graph.hlo", "ENTRY e { a = f32[64,64] parameter(0)  b = f32[64,64] parameter(1)"
                                  " c = f32[64,64] dot(a, b), lhs_contracting_dims={1}, "
                                  "rhs_contracting_dims={0}  ROOT d = f32[64,64] tanh(c) }");
    json_t *space = command_json("%s --mesh 8 --profile " SLOW_DEVICE " --emit strategies", graph);
    json_t *dot = json_array_get(json_object_get(space, "nodes"), 3),
           *matrix = json_array_get(json_object_get(space, "matrices"), 0);
    ck_assert_str_eq(json_string_value(json_array_get(json_object_get(dot, "followers"), 0)), "d");
    /* Whole, two parallel splits, and the contraction with an all-reduce or a scatter into either dimension.
     */
    json_t *strategies = json_object_get(dot, "strategies");
    ck_assert_int_eq(json_array_size(strategies), 6);
    ck_assert_double_eq(json_number_value(json_object_get(json_array_get(strategies, 0), "seconds")),
                        2 * 64 * 64 * 64 / 1e9);
    ck_assert_str_eq(json_string_value(json_array_get(json_object_get(matrix, "from"), 1)), "[x,-]");
    json_t *row = json_array_get(json_object_get(matrix, "seconds"), 1);
    ck_assert_double_eq_tol(json_number_value(json_array_get(row, 0)), 7 * (64 * 64 * 4 / 8.0 / 300e9),
                            1e-20);
    ck_assert_double_eq(json_number_value(json_array_get(row, 1)), 0);
}
END_TEST

SUITE(sharing)
{
    tcase_add_test(tc, partial_sums_are_reduced_once);
    tcase_add_test(tc, users_share_one_gather);
    tcase_add_test(tc, a_mask_is_made_in_each_spec_that_is_asked_for);
    tcase_add_loop_test(tc, a_conflict_is_resharded_on_the_smallest_array, 0, 2);
    tcase_add_test(tc, a_pin_that_the_rule_cannot_give_is_reached_by_the_op_s_own_steps);
    tcase_add_test(tc, contradictions_exit_3);
    tcase_add_test(tc, strategies_list_the_ring_prices);
}
