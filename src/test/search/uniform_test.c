/* Equal layers, against every way to pin one spec for each kind of weight. */
#include <math.h>

#include "shardplan/base/text.h"
#include "shardplan/test/edit.h"
#include "shardplan/test/reports.h"

enum { LAYERS = 4 };
#define MACHINE "--mesh 2 --profile " SLOW_DEVICE

/* Each layer is up, then down. A weight's label is the format with its layer, or else with its own number. */
static const char *model(const char *up, const char *down, int hidden)
{
    struct text text = {.arena = test_arena};
    text_put(&text, "HloModule m\nENTRY e {\n h0 = f32[512,64] parameter(0)\n");
    for (int i = 0; i < 2 * LAYERS; i++) {
        int rows = i % 2 ? hidden : 64, columns = i % 2 ? 64 : hidden;
        text_printf(&text, " w%d = f32[%d,%d] parameter(%d), metadata={op_name=\"p%d/%s\"}\n", i, rows,
                    columns, i + 1, up == down ? i : i / 2, i % 2 ? down : up);
        text_printf(&text,
                    " d%d = f32[512,%d] dot(h%d, w%d), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
                    " h%d = tanh(d%d)\n",
                    i, columns, i, i, i + 1, i);
    }
    text_put(&text, "}\n");
    return scratch_file("model.hlo", text_string(&text));
}

static int count_specs(const struct report *plan, int first)
{
    int changes = 1;
    for (int i = first + 3; i < plan->inputs.count; i += 2)
        changes += plan->inputs.at[i].spec.spec != plan->inputs.at[i - 2].spec.spec;
    return changes;
}

/* A budget that splitting only some weights would meet. */
static const char *tight_budget(const char *graph)
{
    int64_t peak =
        checked_plan(graph, MACHINE " --pin h0=[x,-] --pin w*=[-,-] --memory-budget none")->cost.peak_bytes;
    return arena_printf(test_arena, MACHINE " --pin h0=[x,-] --gap 0 --memory-budget %lld",
                        (long long)peak - 20000);
}

START_TEST(the_flag_gives_the_best_uniform_plan)
{
    static const char *const specs[] = {"[-,-]", "[x,-]", "[-,x]"};
    const char *name = "kernel", *graph = _i ? model(name, name, 256) : model("up", "down", 256),
               *flags = tight_budget(graph);
    double best = INFINITY;
    for (int i = 0; i < COUNT(specs) * COUNT(specs); i++) {
        struct text pins = {.arena = test_arena};
        for (int w = 0; w < 2 * LAYERS; w++)
            text_printf(&pins, " --pin w%d=%s", w, specs[w % 2 ? i / COUNT(specs) : i % COUNT(specs)]);
        struct command_result result = run_command("%s %s%s", graph, flags, text_string(&pins));
        if (result.status == 0)
            best = fmin(best, plan_figure(parse_json(result.out), "total_seconds"));
    }
    const struct report *free = checked_plan(graph, "%s", flags);
    ck_assert_int_gt(count_specs(free, 0) + count_specs(free, 1), 2);
    ck_assert_double_lt(free->cost.total_seconds, best);
    const char *demanding =
        edited(file_text(free->file), "`options`", "`options`: {", "`options`: {`uniform_layers`: true, ");
    struct command_result check =
        run_command("check %s %s", graph, scratch_file("demanding.json", demanding));
    ck_assert_int_eq(check.status, 1);
    assert_contains(check.err, "does not meet --uniform-layers");

    const struct report *uniform = checked_plan(graph, "%s --uniform-layers", flags);
    ck_assert(count_specs(uniform, 0) == 1 && count_specs(uniform, 1) == 1);
    ck_assert_double_eq_tol(uniform->cost.total_seconds, best, 1e-9 * best);

    const struct report *preferred = checked_plan(graph, "%s --gap 50%%", flags);
    ck_assert(count_specs(preferred, 0) == 1 && count_specs(preferred, 1) == 1);
    ck_assert(!preferred->options->uniform_layers);
}
END_TEST

START_TEST(what_cannot_be_uniform_is_refused)
{
    const char *graph = model("up", "down", 256);
    struct command_result result =
        run_command("%s " MACHINE " --uniform-layers --pin w0=[x,-] --pin w4=[-,x]", graph);
    ck_assert_int_eq(result.status, 3);
    assert_contains(result.err, "--uniform-layers");
    result = run_command("%s " MACHINE " --uniform-layers --solver propagate --pin w0=[x,-]", graph);
    ck_assert_int_eq(result.status, 3);
    assert_contains(result.err, "does not keep layers equal");
}
END_TEST

START_TEST(square_matrices_of_one_layer_may_differ)
{
    const struct report *plan =
        checked_plan(model("fc1", "fc2", 64), MACHINE " --uniform-layers --pin w0=[-,x] --pin w7=[x,-]");
    assert_input_specs(plan, "w2=[-,x] w6=[-,x] w1=[x,-] w5=[x,-]");
}
END_TEST

START_TEST(the_batch_comes_in_split_if_that_costs_no_more_than_the_gap)
{
    /* The first product is pinned to read all rows, which a whole input would give it for nothing. */
    const char *graph = model("up", "down", 256),
               *flags = MACHINE " --pin w*=[-,-] --pin d?=[x,-] --pin d0=[-,x] --gap";
    assert_input_specs(checked_plan(graph, "%s 0", flags), "h0=[-,-]");
    assert_input_specs(checked_plan(graph, "%s 50%%", flags), "h0=[x,-]");
}
END_TEST

START_TEST(stages_that_differ_earn_a_warning)
{
    const char *flags = "--mesh pp=2,x=2 --pipeline-axis pp --accumulate 2 --uniform-layers --pin w*=[-,-]";
    const char *graph = model("up", "down", 256);
    ck_assert_int_eq(count_occurrences(command_output("%s %s", graph, flags), "unequal-stages"), 0);
    assert_contains(run_command("%s %s --pin w0=[x,-] --pin w2=[x,-]", graph, flags).err,
                    "'p2/up' differs from the stage before");
}
END_TEST

SUITE(uniform)
{
    tcase_add_test(tc, stages_that_differ_earn_a_warning);
    tcase_add_loop_test(tc, the_flag_gives_the_best_uniform_plan, 0, 2);
    tcase_add_test(tc, what_cannot_be_uniform_is_refused);
    tcase_add_test(tc, square_matrices_of_one_layer_may_differ);
    tcase_add_test(tc, the_batch_comes_in_split_if_that_costs_no_more_than_the_gap);
}
