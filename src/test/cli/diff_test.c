/* diff: nothing for nothing, one line for one edit, and the gate. */

#include "shardplan/base/text.h"
#include "shardplan/test/edit.h"

enum { LAYERS = 20, NO_LAYER = -1 };

struct model {
    int edited_layer;
    const char *added_op;
    bool has_labels;
    int rows;
};

/* Equal layers, whose names are numbered through as XLA does it. */
static const char *model_file(const char *name, struct model model)
{
    struct text text = {.arena = test_arena};
    text_printf(&text, "HloModule m\nENTRY e {\n v.0 = f32[%d,16] parameter(0)\n", model.rows);
    int last = 0;
    for (int layer = 0; layer < LAYERS; layer++) {
        const char *label =
            model.has_labels ? arena_printf(test_arena, ", metadata={op_name=\"layers/%d/op\"}", layer) : "";
        text_printf(&text, " w.%d = f32[16,16] parameter(%d)%s\n", last, layer + 1, label);
        text_printf(
            &text,
            " v.%d = f32[%d,16] dot(v.%d, w.%d), lhs_contracting_dims={1}, rhs_contracting_dims={0}%s\n",
            last + 1, model.rows, last, last, label);
        text_printf(&text, " v.%d = tanh(v.%d)%s\n", last + 2, last + 1, label);
        last += 2;
        if (layer == model.edited_layer) {
            text_printf(&text, " v.%d = %s(v.%d)%s\n", last + 1, model.added_op, last, label);
            last++;
        }
    }
    text_put(&text, "}\n");
    return scratch_file(name, text_string(&text));
}

static const char *plan_of(const char *name, struct model model, const char *flags)
{
    return scratch_file(name, command_output("%s --mesh 2 --profile " SLOW_DEVICE " --pin v.*=[x,-] %s",
                                             model_file("model.hlo", model), flags));
}

START_TEST(a_plan_does_not_differ_from_itself)
{
    ck_assert_str_eq(command_output("diff " SAMPLE_PLAN " " SAMPLE_PLAN), "");
    ck_assert_str_eq(
        command_output("diff " SAMPLE_PLAN " " SAMPLE_PLAN " --emit markdown --max-regression 0"), "");
    assert_contains(command_output("diff " SAMPLE_PLAN " " SAMPLE_PLAN " --emit json"),
                    "{\"changed\": false");
    const char *renamed = edited(file_text(SAMPLE_PLAN), "`h`", "`h`", "`hidden`");
    ck_assert_str_eq(command_output("diff " SAMPLE_PLAN " %s", scratch_file("renamed.json", renamed)), "");
}
END_TEST

static const struct model edits[] = {
    {7, "negate", true, 64}, {7, "negate", false, 64},       {0, "tanh", true, 64},
    {11, "tanh", false, 64}, {LAYERS - 1, "abs", false, 64},
};

static void assert_one_change(const char *old, const char *new, const char *kind, const char *op)
{
    struct command_result result = run_command("diff %s %s --emit json", old, new);
    ck_assert_int_eq(result.status, 1);
    json_t *json = parse_json(result.out), *changes = json_object_get(json, "changes"),
           *change = json_array_get(changes, 0);
    ck_assert_msg(json_array_size(changes) == 1, "%.2000s", result.out);
    ck_assert_str_eq(json_string_value(json_object_get(change, "kind")), kind);
    ck_assert_str_eq(json_string_value(json_object_get(change, "op")), op);
    ck_assert_uint_eq(json_array_size(json_object_get(change, "names")), 1);
}

START_TEST(one_added_op_is_one_change)
{
    const char *old = plan_of("old.json", (struct model){NO_LAYER, NULL, edits[_i].has_labels, 64}, "");
    const char *new = plan_of("new.json", edits[_i], "");
    assert_one_change(old, new, "added", edits[_i].added_op);
    assert_one_change(new, old, "removed", edits[_i].added_op);
}
END_TEST

START_TEST(equal_layers_are_one_line)
{
    struct model model = {NO_LAYER, NULL, true, 64};
    const char *old = plan_of("old.json", model, ""),
               *new = plan_of("new.json", model, "--pin w.*=[x,-] --forbid all-to-all");
    const char *out = run_command("diff %s %s", old, new).out;
    assert_contains(out, "changed  layers/{0..19}/op (f32[16,16] parameter, 20 values):  [-,-]  ->  [x,-]; "
                         "all-gather on x to [-,-]");
    ck_assert_int_eq(count_occurrences(out, "changed "), 1);
    assert_contains(out, "20, 20 KiB, ");
    assert_contains(run_command("diff %s %s --emit markdown", old, new).out,
                    "| changed | `layers/{0..19}/op` | 20 | `f32[16,16] parameter` | `[-,-]` |");
}
END_TEST

START_TEST(another_batch_size_changes_only_the_cost)
{
    const char *old = plan_of("old.json", (struct model){NO_LAYER, NULL, true, 64}, "");
    const char *new = plan_of("new.json", (struct model){NO_LAYER, NULL, true, 128}, "");
    struct command_result result = run_command("diff %s %s", old, new);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.out, "+100%");
    ck_assert_int_eq(count_occurrences(result.out, "f32["), 0);
}
END_TEST

START_TEST(a_long_list_is_cut_short)
{
    const char *old = scratch_file(
        "old.json", command_output("testdata/models/gpt2_train.hlo.gz --mesh 2x4 --solver random"));
    assert_contains(run_command("diff %s " SAMPLE_PLAN, old).out, "groups; --emit json lists them all");
}
END_TEST

static const struct {
    const char *key;
    double factor;
    int status;
    const char *verdict;
} gates[] = {
    {"total_seconds", 1.03, 1, "Regression: step time rose by more than 2%"},
    {"total_seconds", 1.02, 0, "Passed"},
    {"total_seconds", 0.5, 0, "Passed"},
    {"peak_memory_bytes", 1.25, 1, "Regression: peak memory rose"},
    {"peak_memory_bytes", 0.5, 0, "Passed"},
};

START_TEST(the_gate_stops_only_regressions)
{
    json_t *json = parse_json(file_text(SAMPLE_PLAN));
    json_object_set_new(json_object_get(json, "cost"), gates[_i].key,
                        json_real(gates[_i].factor * plan_figure(json, gates[_i].key)));
    ck_assert_int_eq(json_dump_file(json, scratch_path("new.json"), 0), 0);
    const char *diff = arena_printf(test_arena, "diff " SAMPLE_PLAN " %s", scratch_path("new.json"));
    ck_assert_int_eq(run_command("%s", diff).status, 1);
    struct command_result gated = run_command("%s --max-regression 2%%", diff);
    ck_assert_int_eq(gated.status, gates[_i].status);
    assert_contains(gated.out, gates[_i].verdict);
    assert_contains(run_command("%s --max-regression 2%% --emit markdown", diff).out, gates[_i].verdict);
    ck_assert_int_eq(
        count_occurrences(run_command("%s --max-regression 2%% --emit json", diff).out, "regressed\": true"),
        gates[_i].status);
}
END_TEST

START_TEST(ceasing_to_fit_is_a_regression)
{
    const char *new = scratch_file("new.json", edited(file_text(SAMPLE_PLAN), "fits", "true", "false"));
    struct command_result result = run_command("diff " SAMPLE_PLAN " %s --max-regression 50%%", new);
    ck_assert_int_eq(result.status, 1);
    assert_contains(result.out, "no longer fits");
}
END_TEST

START_TEST(a_broken_plan_is_bad_input_and_not_a_change)
{
    const char *twice =
        edited(file_text(SAMPLE_PLAN), "`name`: `y`, `op`", "[[`x`], [`y`]]", "[[`x`], [`x`]]");
    ck_assert_int_eq(run_command("diff " SAMPLE_PLAN " %s", scratch_file("new.json", twice)).status, 2);
    ck_assert_int_eq(run_command("diff " SAMPLE_PLAN " " SAMPLE_GRAPH).status, 2);
    ck_assert_int_eq(run_command("diff " SAMPLE_PLAN " " SAMPLE_PLAN " --max-regression much").status, 2);
}
END_TEST

SUITE(diff)
{
    tcase_add_test(tc, a_plan_does_not_differ_from_itself);
    tcase_add_loop_test(tc, one_added_op_is_one_change, 0, COUNT(edits));
    tcase_add_test(tc, equal_layers_are_one_line);
    tcase_add_test(tc, another_batch_size_changes_only_the_cost);
    tcase_add_test(tc, a_long_list_is_cut_short);
    tcase_add_loop_test(tc, the_gate_stops_only_regressions, 0, COUNT(gates));
    tcase_add_test(tc, ceasing_to_fit_is_a_regression);
    tcase_add_test(tc, a_broken_plan_is_bad_input_and_not_a_change);
}
