/* Measured rates, from the command line: kernels, the network, MFU and memory sizes. */
#include <string.h>

#include "shardplan/read/settings.h"
#include "shardplan/test/plans.h"

#define ACROSS_HOSTS "testdata/faults/all-reduce-across-hosts.hlo --pin y=[-] "
#define MEASURED                                                                                             \
    "device: {flops: 1000, memory_bandwidth: 100, launch_time: 3, half_rate: {side: 8, depth: 32},"          \
    " efficiency: {products: 50%, memory: 80%}}\nlinks: [{bandwidth: 1e9}]"

static const char *product(const char *left, const char *right, int m, int n, int k)
{
    return scratch_file(
        "product.hlo",
        arena_printf(test_arena,
                     "HloModule m\nENTRY e {\na = %s[%d,%d] parameter(0)\nb = %s[%d,%d] parameter(1)\n"
                     "ROOT c = f32[%d,%d] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n}\n",
                     left, m, k, right, k, n, m, n));
}

static const struct {
    int m, n, k;
    const char *options;
    double seconds;
} products[] = {
    {64, 128, 256, "--mesh 1", 3 + 2.0 * 64 * 128 * 256 / 500 * (1 + 8.0 / 64 + 8.0 / 128 + 32.0 / 256)},
    {64, 128, 256, "--mesh 4 --pin a=[x,-] --pin b=[-,-] --pin c=[x,-]",
     3 + 2.0 * 16 * 128 * 256 / 500 * (1 + 8.0 / 16 + 8.0 / 128 + 32.0 / 256)},
    /* The whole result is computed before it is scattered. */
    {64, 128, 256, "--mesh 4 --pin a=[-,x] --pin b=[x,-] --pin c=[x,-] --forbid all-gather,all-to-all",
     3 + 2.0 * 64 * 128 * 64 / 500 * (1 + 8.0 / 64 + 8.0 / 128 + 32.0 / 64)},
    {1, 128, 256, "--mesh 1", 3 + 4.0 * (256 + 256 * 128 + 128) / 80},
};

START_TEST(product_is_priced_by_its_local_shape)
{
    json_t *plan = command_json("%s --profile %s %s",
                                product("f32", "f32", products[_i].m, products[_i].n, products[_i].k),
                                scratch_file("profile.yaml", MEASURED), products[_i].options);
    ck_assert_double_eq_tol(plan_figure(plan, "compute_seconds"), products[_i].seconds, 1e-6);
}
END_TEST

START_TEST(attention_has_its_own_efficiency)
{
    const char *graph =
        scratch_file("attention.hlo", "HloModule m\nENTRY e {\nq = bf16[2,64,4,16] parameter(0)\n"
                                      "ROOT o = (bf16[2,4,64,16], u8[0]) custom-call(q, q, q), "
                                      "custom_call_target=\"__cudnn$fmhaSoftmax\"\n}\n");
    const char *profile =
        scratch_file("profile.yaml", "device: {flops: 1, efficiency: {products: 50%, attention: 20%}}");
    json_t *plan = command_json("%s --mesh 1 --profile %s", graph, profile);
    ck_assert_double_eq_tol(plan_figure(plan, "total_seconds"), 4.0 * 2 * 4 * 64 * 64 * 16 / 0.2, 1e-6);
    ck_assert_double_eq_tol(plan_figure(plan, "mfu"), 0.2, 1e-12);
}
END_TEST

START_TEST(fused_chain_is_launched_once)
{
    const char *graph =
        scratch_file("chain.hlo", "HloModule m\nENTRY e {\na = f32[64] parameter(0)\nb = f32[64] negate(a)\n"
                                  "c = f32[64] add(b, a)\nROOT d = f32[64] tanh(c)\n}\n");
    json_t *plan = command_json("%s --mesh 1 --profile %s", graph,
                                scratch_file("profile.yaml", "device: {flops: 1, launch_time: 3}"));
    ck_assert_double_eq(plan_figure(plan, "total_seconds"), 3);
}
END_TEST

static const struct {
    const char *profile, *left, *right;
    double speed; /* over bf16's */
} types[] = {
    {"h100", "f8e4m3fn", "f8e5m2", 2},
    {"h100", "s8", "s8", 2},
    {"h100", "s8", "bf16", 1},
    {"h200", "f8e5m2", "f8e5m2", 2},
    {"b200", "f8e4m3fn", "f8e4m3fn", 2},
    {"mi300x", "f8e4m3fnuz", "f8e4m3fnuz", 2},
    {"a100", "s8", "s8", 2},
    {"a100", "f8e5m2", "f8e5m2", 1},
    {"tpu-v5e", "s8", "s8", 2},
    {"tpu-v4", "s8", "s8", 1},
};

static double large_product_seconds(const char *profile, const char *left, const char *right)
{
    return plan_figure(
        command_json("%s --mesh 1 --profile %s", product(left, right, 16384, 16384, 16384), profile),
        "total_seconds");
}

START_TEST(narrow_type_has_its_own_rate)
{
    double bf16 = large_product_seconds(types[_i].profile, "bf16", "bf16");
    ck_assert_double_eq_tol(bf16 / large_product_seconds(types[_i].profile, types[_i].left, types[_i].right),
                            types[_i].speed, 0.01);
}
END_TEST

START_TEST(memory_is_what_the_driver_reports)
{
    json_t *plan =
        command_json("%s --mesh 1 --profile %s", product("f32", "f32", 2, 2, 2), _i ? "b200" : "h200");
    double budget = json_number_value(json_object_get(json_object_get(plan, "options"), "memory_budget"));
    ck_assert_double_eq_tol(budget / (1 << 30), _i ? 178.35 : 139.8, 1e-6);
}
END_TEST

/* nccl issue 812 has about 11 ms. */
START_TEST(all_reduce_across_hosts_has_its_measured_time)
{
    double flat = plan_figure(command_json(ACROSS_HOSTS "--mesh 32 --pin x=[x,-]"), "communication_seconds");
    ck_assert_double_eq_tol(flat, 11e-3, 1e-3);
    ck_assert_double_eq(
        flat, plan_figure(command_json(ACROSS_HOSTS "--mesh 4x8 --pin x=[x*y,-]"), "communication_seconds"));
}
END_TEST

START_TEST(network_flag_sets_the_outermost_link)
{
    const char *graph = "testdata/faults/all-reduce-across-hosts.hlo";
    const char *usual = command_output(ACROSS_HOSTS "--mesh 32 --pin x=[x,-]");
    const char *slow = command_output(ACROSS_HOSTS "--mesh 32 --pin x=[x,-] --network 100Gbit/s");
    double seconds = plan_figure(parse_json(slow), "communication_seconds");
    ck_assert_double_eq_tol(seconds / plan_figure(parse_json(usual), "communication_seconds"), 2, 0.1);
    const char *slow_path = scratch_file("slow.json", slow), *usual_path = scratch_file("usual.json", usual);
    command_output("check %s %s --strict", graph, slow_path);
    ck_assert_double_eq(seconds,
                        plan_figure(command_json("apply %s %s --network 12.5GB/s", graph, usual_path),
                                    "communication_seconds"));
    json_t *lent = command_json("apply %s %s --profile %s", graph, usual_path, slow_path);
    ck_assert_double_eq(seconds, plan_figure(lent, "communication_seconds"));
    ck_assert(json_equal(json_object_get(lent, "options"), json_object_get(parse_json(usual), "options")));
}
END_TEST

static const struct {
    const char *profile, *rate, *message;
} bad_networks[] = {
    {"links: [{bandwidth: 1}]", "50", "no network is as slow as '50'"},
    {"links: [{bandwidth: 1}]", "400Gb/s", "Gbit/s"},
    {"", "50GB/s", "has no links"},
    {"links: [{bandwidth: 1}]\nmesh: [{size: 2, bandwidth: 1}]", "50GB/s", "their own bandwidths"},
    {"links: [{bandwidth: 1}]\ncollectives: [{collective: permute, devices: 2, points: [[1, 1]]}]", "50GB/s",
     "measured times"},
};

START_TEST(network_flag_is_never_ignored)
{
    const char *profile = scratch_file(
        "profile.yaml", arena_printf(test_arena, "device: {flops: 1}\n%s", bad_networks[_i].profile));
    struct command_result result =
        run_command(ACROSS_HOSTS "--mesh 2 --profile %s --network %s", profile, bad_networks[_i].rate);
    ck_assert_int_eq(result.status, 2);
    assert_contains(result.err, bad_networks[_i].message);
}
END_TEST

START_TEST(mfu_counts_repeated_work_once)
{
    const char *start =
        arena_printf(test_arena, "%s --profile " SLOW_DEVICE, product("f32", "f32", 64, 64, 64));
    ck_assert_double_eq_tol(plan_figure(command_json("%s --pin c=[x*y,-]", start), "mfu"), 1, 1e-12);
    json_t *whole = command_json("%s --pin *=[-,-] --forbid all-gather,all-reduce", start);
    ck_assert_double_eq_tol(plan_figure(whole, "mfu"), 1.0 / 8, 1e-12);
}
END_TEST

/* A product that is large enough nearly reaches the efficiency. A stored plan has every key that prices it.
 */
START_TEST(mfu_stays_under_the_efficiency)
{
    static const char *const graphs[] = {"mlp_train.hlo", "cond_train.mlir", "grad_accum_train.hlo"};
    for (const struct source *source = builtin_profiles; source->name; source++) {
        const struct profile *profile = read_profile(test_arena, source, &(struct diag){.arena = test_arena});
        if (profile->tile)
            continue;
        const char *graph = _i < COUNT(graphs) ? arena_printf(test_arena, "testdata/models/%s.gz", graphs[_i])
                                               : product("bf16", "bf16", 1 << 19, 1 << 15, 1 << 15);
        const char *plan = command_output("%s --mesh 16 --profile %s --threads 1", graph, source->name);
        double share = plan_figure(parse_json(plan), "mfu") / profile->efficiency.products;
        ck_assert_double_lt(share, 1);
        ck_assert_double_gt(share, _i < COUNT(graphs) ? 0 : 0.95);
        command_output("check %s %s --strict", graph, scratch_file("plan.json", plan));
    }
}
END_TEST

START_TEST(report_says_when_jax_takes_too_little)
{
    const char *of_64_gib = product("f32", "f32", 1 << 17, 1 << 17, 8);
    assert_contains(command_output("%s --mesh 1 --emit text", of_64_gib),
                    "past the 75% (59.4 GiB) that JAX takes");
    ck_assert_ptr_null(strstr(command_output("%s --mesh 2 --emit text", of_64_gib), "JAX takes"));
    ck_assert_ptr_null(
        strstr(command_output("%s --mesh 1 --profile tpu-v5p --emit text", of_64_gib), "JAX takes"));
}
END_TEST

SUITE(rate)
{
    tcase_add_loop_test(tc, product_is_priced_by_its_local_shape, 0, COUNT(products));
    tcase_add_test(tc, attention_has_its_own_efficiency);
    tcase_add_test(tc, fused_chain_is_launched_once);
    tcase_add_loop_test(tc, narrow_type_has_its_own_rate, 0, COUNT(types));
    tcase_add_loop_test(tc, memory_is_what_the_driver_reports, 0, 2);
    tcase_add_test(tc, all_reduce_across_hosts_has_its_measured_time);
    tcase_add_test(tc, network_flag_sets_the_outermost_link);
    tcase_add_loop_test(tc, network_flag_is_never_ignored, 0, COUNT(bad_networks));
    tcase_add_test(tc, mfu_counts_repeated_work_once);
    tcase_add_loop_test(tc, mfu_stays_under_the_efficiency, 0, 4);
    tcase_add_test(tc, report_says_when_jax_takes_too_little);
}
