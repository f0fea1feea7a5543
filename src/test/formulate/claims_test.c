/* Budgets under which a bound or a proof was once beaten by the plan of a larger budget. */
#include "shardplan/test/plans.h"
#include "shardplan/test/suite.h"

#define PEAK_A100 "testdata/profiles/peak-a100.yaml"

/* A plan of so many seconds has exactly this peak, or less. */
static const struct {
    const char *graph, *profile;
    int budget;
    double seconds;
} known_plans[] = {
    {"models/mlp_infer.hlo.gz", PEAK_A100, 616512, 2.3628e-6},
    {"models/mlp_train.hlo.gz", PEAK_A100, 587465, 11.114e-6},
    {"faults/false-proof.hlo", SLOW_DEVICE, 1240, 1e-6},
    {"models/grouped_conv_train.hlo.gz", SLOW_DEVICE, 1100544, 20.1e-3},
};

START_TEST(a_plan_that_fits_is_found)
{
    json_t *plan = command_json("testdata/%s --mesh 2x4 --profile %s --memory-budget %d",
                                known_plans[_i].graph, known_plans[_i].profile, known_plans[_i].budget);
    ck_assert_double_le(plan_figure(plan, "peak_memory_bytes"), known_plans[_i].budget);
    ck_assert_double_le(plan_figure(plan, "total_seconds"), known_plans[_i].seconds);
    ck_assert_double_le(plan_figure(plan, "lower_bound_seconds"), plan_figure(plan, "total_seconds"));
}
END_TEST

/* An all-reduce over both axes of a dot's result. */
START_TEST(an_op_s_own_steps_are_checked)
{
    const char *graph = scratch_file(
        "dot.hlo", "ENTRY e { a = f32[64,64] parameter(0)  b = f32[64,64] parameter(1)"
                   " ROOT c = f32[64,64] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0} }");
    json_t *plan = command_json("%s --mesh 2x4 --profile " SLOW_DEVICE
                                " --pin 'a=[-,x*y]' --pin 'b=[x*y,-]' --pin 'c=[-,-]'"
                                " --forbid all-gather,all-to-all",
                                graph);
    json_t *step = json_array_get(json_object_get(plan_entry(plan, "c"), "steps"), 0);
    if (_i > 0)
        json_object_set(step, _i == 1 ? "to" : "axes",
                        parse_json(_i == 1 ? "[[\"x\"], []]" : "[\"y\", \"x\"]"));
    const char *path = scratch_path("plan.json");
    ck_assert_int_eq(json_dump_file(plan, path, JSON_REAL_PRECISION(17)), 0);
    ck_assert_int_eq(run_command("check %s %s --strict", graph, path).status, _i > 0);
}
END_TEST

START_TEST(a_branch_in_a_shard_map_counts_in_full)
{
    json_t *plan = command_json("testdata/faults/branch-in-shard-map.mlir --mesh x=4 --profile " SLOW_DEVICE);
    ck_assert_double_eq(plan_figure(plan, "flops_per_device"), 2.0 * 4096 * 4096 * 4096);
}
END_TEST

START_TEST(an_empty_array_may_be_pinned)
{
    const char *graph = scratch_file(
        "empty.hlo", "ENTRY e { x = f32[0,64] parameter(0)  w = f32[64,64] parameter(1)"
                     " ROOT h = f32[0,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0} }");
    ck_assert_str_eq(plan_spec(command_json("%s --mesh 8 --pin 'x=[x,-]'", graph), "x"), "[x,-]");
}
END_TEST

SUITE(claims)
{
    tcase_add_test(tc, a_branch_in_a_shard_map_counts_in_full);
    tcase_add_test(tc, an_empty_array_may_be_pinned);
    tcase_add_loop_test(tc, a_plan_that_fits_is_found, 0, COUNT(known_plans));
    tcase_add_loop_test(tc, an_op_s_own_steps_are_checked, 0, 3);
}
