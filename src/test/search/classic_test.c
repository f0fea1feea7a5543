/* The classic kinds of parallelism come out of the optimisation, at the prices of the ring formulas. */
#include <stdlib.h>
#include <string.h>

#include "shardplan/test/plans.h"

#define PLAN(name, flags) command_json("testdata/graphs/" name ".json --mesh 8 --gap 0 " flags)
#define ON_JUDGE "--profile " JUDGE_DEVICE

/* Of an all-gather or a reduce-scatter over 8 devices of the judge's fast axis. An all-reduce is two. */
static double ring_seconds(double bytes)
{
    return 7 * (5e-6 + bytes / 8 / 300e9);
}

static void assert_specs(json_t *plan, const char *names, const char *wanted)
{
    for (char *name = strtok(arena_printf(test_arena, "%s", names), " "); name; name = strtok(NULL, " "))
        ck_assert_msg(strcmp(plan_spec(plan, name), wanted) == 0, "%s is %s, not %s", name,
                      plan_spec(plan, name), wanted);
}

static int count_whole(json_t *plan, char letter)
{
    int count = 0;
    for (int layer = 1; layer <= 4; layer++)
        count += strcmp(plan_spec(plan, arena_printf(test_arena, "%c%d", letter, layer)), "[-,-]") == 0;
    return count;
}

START_TEST(a_large_batch_is_data_parallel)
{
    json_t *plan = PLAN("data_parallel", ON_JUDGE);
    assert_specs(plan, "x h y dh", "[x,-]");
    assert_specs(plan, "w1 w2 dw1 dw2", "[-,-]");
    ck_assert_int_eq(plan_count(plan, "all-reduce"), 2);
    ck_assert_double_eq_tol(plan_figure(plan, "communication_seconds"),
                            2 * 2 * ring_seconds(4.0 * 1024 * 1024), 1e-12);
    ck_assert_double_eq(plan_figure(plan, "flops_per_device"), 5 * 2.0 * 65536 * 1024 * 1024 / 8);
}
END_TEST

START_TEST(a_wide_mlp_splits_columns_then_rows)
{
    json_t *plan = PLAN("megatron_mlp", ON_JUDGE);
    assert_specs(plan, "w1 h dw1", "[-,x]");
    assert_specs(plan, "w2 dw2", "[x,-]");
    ck_assert_int_eq(plan_count(plan, "all-reduce"), 1);
    ck_assert_double_eq_tol(plan_figure(plan, "communication_seconds"), 2 * ring_seconds(2.0 * 512 * 8192),
                            1e-12);
}
END_TEST

START_TEST(wide_attention_splits_heads)
{
    json_t *plan = PLAN("megatron_attention", ON_JUDGE);
    assert_specs(plan, "wq wk wv q k v", "[-,x,-]");
    assert_specs(plan, "scores p mixed wo", "[x,-,-]");
    ck_assert_str_eq(plan_reshards(plan), "");
    ck_assert_double_eq_tol(plan_figure(plan, "communication_seconds"), 2 * ring_seconds(2.0 * 256 * 8192),
                            1e-12);
}
END_TEST

START_TEST(experts_are_reached_by_all_to_all)
{
    json_t *plan = PLAN("experts", "");
    assert_specs(plan, "w1 w2 dw1 dw2 y", "[x,-,-]");
    ck_assert_str_eq(plan_reshards(plan), "answer:experts:all-to-all danswer:experts:all-to-all");
    ck_assert_int_eq(plan_count(plan, "all-reduce") + plan_count(plan, "reduce-scatter"), 0);
}
END_TEST

START_TEST(optimizer_state_is_split_before_weights)
{
    double weight = ring_seconds(4.0 * 2048 * 2048);
    json_t *roomy = PLAN("adam", ON_JUDGE " --memory-budget 300MiB");
    ck_assert_int_eq(count_whole(roomy, 'w') + count_whole(roomy, 'm') + count_whole(roomy, 'v'), 12);
    ck_assert_double_eq_tol(plan_figure(roomy, "communication_seconds"), 4 * 2 * weight, 1e-12);

    /* A reduce-scatter and an all-gather cost what the all-reduce did. */
    json_t *tight = PLAN("adam", ON_JUDGE " --memory-budget 180MiB");
    ck_assert_int_eq(count_whole(tight, 'w'), 4);
    ck_assert_int_eq(count_whole(tight, 'm') + count_whole(tight, 'v'), 0);
    ck_assert_double_eq_tol(plan_figure(tight, "communication_seconds"), 4 * 2 * weight, 1e-12);

    /* The three weights that the backward pass reads are gathered a second time. */
    json_t *tighter = PLAN("adam", ON_JUDGE " --memory-budget 130MiB");
    ck_assert_int_eq(count_whole(tighter, 'w') + count_whole(tighter, 'm') + count_whole(tighter, 'v'), 0);
    ck_assert_double_eq_tol(plan_figure(tighter, "communication_seconds"), (4 * 2 + 3) * weight, 1e-12);
    ck_assert_double_le(plan_figure(tighter, "peak_memory_bytes"), 130 << 20);
}
END_TEST

START_TEST(a_budget_out_of_reach_names_the_least_peak)
{
    struct command_result result = run_command("testdata/graphs/adam.json --mesh 8 --memory-budget 50MiB");
    ck_assert_int_eq(result.status, 3);
    ck_assert_str_eq(result.out, "");
    assert_contains(result.err, "no plan fits the memory budget of 50");
    assert_contains(result.err, "(proved)");
    assert_contains(result.err, "f32[16384,2048]");
}
END_TEST

static const char *const squeezed_graphs[] = {"graphs/adam.json", "models/dropout_train.hlo.gz",
                                              "models/gpt2_decode.hlo.gz"};

START_TEST(the_least_peak_serves_as_a_budget)
{
    const char *start =
        arena_printf(test_arena, "testdata/%s --mesh 2x4 --profile " SLOW_DEVICE, squeezed_graphs[_i]);
    const char *message = strstr(run_command("%s --memory-budget 1KiB", start).err, "least peak");
    ck_assert_ptr_nonnull(message);
    double peak = strtod(message + strcspn(message, "(") + 1, NULL);
    ck_assert_double_le(
        plan_figure(command_json("%s --memory-budget %.0f", start, peak), "peak_memory_bytes"), peak);
    ck_assert_int_eq(run_command("%s --memory-budget %.0f", start, 0.98 * peak).status, 3);
}
END_TEST

START_TEST(a_budget_that_nobody_gave_only_warns)
{
    const char *graph = scratch_file(
        "huge.hlo",
        "ENTRY e { a = f32[1048576,1048576] parameter(0)  ROOT b = f32[1048576,1048576] negate(a) }");
    json_t *plan = command_json("%s --mesh 2", graph);
    ck_assert(json_is_false(json_object_get(json_object_get(plan, "cost"), "fits")));
    ck_assert_double_eq(plan_figure(plan, "peak_memory_bytes"), 0x1p42);
    ck_assert_int_eq(run_command("%s --mesh 2 --profile a100", graph).status, 3);
}
END_TEST

static const char *const training_graphs[] = {"mlp",        "gpt2",       "bert", "resnet",     "moe",
                                              "moe_einsum", "scan_remat", "cond", "grad_accum", "dropout"};

START_TEST(real_models_are_split)
{
    const char *start = arena_printf(test_arena, "testdata/models/%s_train.hlo.gz --profile " SLOW_DEVICE,
                                     training_graphs[_i]);
    json_t *one = command_json("%s --mesh 1x1", start), *eight = command_json("%s --mesh 2x4", start);
    ck_assert_double_eq(plan_figure(one, "communication_seconds"), 0);
    ck_assert_double_le(plan_figure(eight, "flops_per_device"), plan_figure(one, "flops_per_device") / 6);
    ck_assert_double_le(plan_figure(eight, "gap"), 1e-3);
}
END_TEST

SUITE(classic)
{
    tcase_add_test(tc, a_large_batch_is_data_parallel);
    tcase_add_test(tc, a_wide_mlp_splits_columns_then_rows);
    tcase_add_test(tc, wide_attention_splits_heads);
    tcase_add_test(tc, experts_are_reached_by_all_to_all);
    tcase_add_test(tc, optimizer_state_is_split_before_weights);
    tcase_add_test(tc, a_budget_out_of_reach_names_the_least_peak);
    tcase_add_loop_test(tc, the_least_peak_serves_as_a_budget, 0, COUNT(squeezed_graphs));
    tcase_add_test(tc, a_budget_that_nobody_gave_only_warns);
    tcase_add_loop_test(tc, real_models_are_split, 0, COUNT(training_graphs));
}
