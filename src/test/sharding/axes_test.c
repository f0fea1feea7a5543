/* Meshes of many axes. */
#include "shardplan/test/edit.h"

#define MLP "testdata/graphs/megatron_mlp.json"

static const struct {
    const char *plain, *padded;
} meshes[] = {
    {"a=2,b=4", "a=2,b=4,c=1"},
    {"a=2,b=4", "c=1,d=1,a=2,e=1,f=1,g=1,h=1,i=1,j=1,b=4,k=1,l=1"},
    {"a=2,b=2,c=2,d=2,e=2", "f=1,a=2,b=2,g=1,h=1,i=1,j=1,k=1,l=1,m=1,n=1,o=1,c=2,p=1,d=2,e=2"},
};

START_TEST(axes_of_one_device_change_nothing)
{
    json_t *plain = command_json(MLP " --mesh %s --profile " JUDGE_DEVICE, meshes[_i].plain);
    const char *text = command_output(MLP " --mesh %s --profile " JUDGE_DEVICE, meshes[_i].padded);
    json_t *padded = parse_json(text);
    ck_assert(json_equal(json_object_get(plain, "shardings"), json_object_get(padded, "shardings")));
    ck_assert(plan_figure(plain, "total_seconds") == plan_figure(padded, "total_seconds"));
    command_output("check " MLP " %s", scratch_file("plan.json", text));
}
END_TEST

START_TEST(order_of_axes_with_equal_links_changes_no_time)
{
    const char *profile = scratch_file(
        "even.yaml", "device: {flops: 1 TFLOP/s}\nlinks: [{bandwidth: 100 GB/s, latency: 1 us}]\n");
    double seconds[2];
    for (int i = 0; i < 2; i++)
        seconds[i] = plan_figure(
            command_json(
                "testdata/models/mlp_train.hlo.gz --profile %s --gap 0 --mesh %s --memory-budget %dKiB",
                profile, i ? "4x2" : "2x4", 500 + 100 * _i),
            "total_seconds");
    ck_assert_double_eq_tol(seconds[0], seconds[1], 1e-6 * seconds[0]);
}
END_TEST

/* A ban, even one that nothing would break, makes the search list every strategy and route. */
START_TEST(few_runs_hold_the_best_plan_of_a_layer)
{
    const char *line =
        arena_printf(test_arena, "testdata/graphs/%s.json --profile " JUDGE_DEVICE " --mesh 2x2x2x2 --gap 0",
                     _i ? "data_parallel" : "megatron_mlp");
    double few = plan_figure(command_json("%s", line), "total_seconds");
    double all = plan_figure(command_json("%s --forbid collective-permute", line), "total_seconds");
    ck_assert_double_le(few, all * (1 + 1e-6));
}
END_TEST

START_TEST(pin_of_many_runs_is_met)
{
    const char *graph =
        scratch_file("graph.hlo", "ENTRY e { a = f32[16,16] parameter(0)  b = f32[16,16] parameter(1)\n"
                                  "c = f32[16,16] dot(a, b), lhs_contracting_dims={1}, "
                                  "rhs_contracting_dims={0}  d = f32[16,16] tanh(c) }");
    const char *text = command_output("%s --mesh 2x2x2x2x2 --pin 'a=[x*z,y*v]' --pin 'd=[w*y,v*x]'", graph);
    ck_assert_str_eq(plan_spec(parse_json(text), "a"), "[x*z,y*v]");
    ck_assert_str_eq(plan_spec(parse_json(text), "d"), "[w*y,v*x]");
    command_output("check %s %s", graph, scratch_file("plan.json", text));
}
END_TEST

START_TEST(sweep_of_a_long_mesh_resizes_only_its_split_axes)
{
    const char *text =
        command_output("sweep " MLP " --devices 64 --mesh a=1,b=2,c=1,d=1,e=1,f=1,g=2,h=1 --emit text");
    assert_contains(text, "1x16x1x1x1x1x4x1");
    ck_assert_int_eq(count_occurrences(text, "\n  1x"), 7);
}
END_TEST

SUITE(axes)
{
    tcase_add_test(tc, sweep_of_a_long_mesh_resizes_only_its_split_axes);
    tcase_add_loop_test(tc, order_of_axes_with_equal_links_changes_no_time, 0, 3);
    tcase_add_loop_test(tc, few_runs_hold_the_best_plan_of_a_layer, 0, 2);
    tcase_add_test(tc, pin_of_many_runs_is_met);
    tcase_add_loop_test(tc, axes_of_one_device_change_nothing, 0, COUNT(meshes));
}
