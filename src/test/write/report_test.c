/* The plan for people: the text report, the page's data and the liveness parsed. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/test/edit.h"
#include "shardplan/write/table.h"

#define DOT(lhs, rhs, result, dims)                                                                          \
    "HloModule m\nENTRY e { x = " lhs " parameter(0)  w = " rhs " parameter(1)\n y = " result                \
    " dot(x, w), " dims " }"
#define LAYER                                                                                                \
    DOT("f32[8,16,32]", "f32[32,64]", "f32[8,16,64]", "lhs_contracting_dims={2}, rhs_contracting_dims={0}")
#define EXPERTS                                                                                              \
    DOT("f32[8,4,32]", "f32[4,32,64]", "f32[4,8,64]",                                                        \
        "lhs_batch_dims={1}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1}")

static const struct {
    const char *graph, *x, *w, *y, *words;
} parallelisms[] = {
    {LAYER, "[x,-,-]", "[-,-]", "[x,-,-]", "data parallel"},
    {LAYER, "[x,-,-]", "[x,-]", "[x,-,-]", "data parallel, split weights"},
    {LAYER, "[-,x,-]", "[-,-]", "[-,x,-]", "sequence parallel"},
    {LAYER, "[-,-,-]", "[-,x]", "[-,-,x]", "tensor parallel, split weights"},
    {EXPERTS, "[-,x,-]", "[x,-,-]", "[x,-,-]", "expert parallel, split weights"},
    {"HloModule m\nENTRY e { x = f32[8,4,32] parameter(0)  w = f32[4,32,64] parameter(1)"
     " y = dot(x, w), lhs_batch_dims={1}, rhs_batch_dims={0}, lhs_contracting_dims={2}, "
     "rhs_contracting_dims={1}"
     " scores = dot(y, y), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, "
     "rhs_contracting_dims={2} }",
     "[-,x,-]", "[x,-,-]", "[x,-,-]", "tensor parallel, split weights"},
    {LAYER, "[-,-,-]", "[-,-]", "[-,-,-] --forbid all-reduce,all-gather", "repeated work"},
    {"HloModule m\nENTRY e { x = f32[8] parameter(0)  w = f32[] parameter(1)  y = negate(x) }", "[x]", "[]",
     "[x]", "no dot or weight to split"},
};

START_TEST(an_axis_is_named_for_what_it_splits)
{
    const char *out = command_output("%s --mesh 2x1 --profile " SLOW_DEVICE
                                     " --emit text --batch-input x --pin x=%s --pin w=%s --pin y=%s",
                                     scratch_file("graph.hlo", parallelisms[_i].graph), parallelisms[_i].x,
                                     parallelisms[_i].w, parallelisms[_i].y);
    assert_contains(
        out, arena_printf(test_arena, "  x        2  %s\n  y        1  unused\n", parallelisms[_i].words));
}
END_TEST

START_TEST(the_report_breaks_down_time_and_memory)
{
    const char *out = command_output("apply " SAMPLE_GRAPH " " SAMPLE_PLAN " --emit text");
    assert_contains(out, "32 MiB in 1 call\n");
    assert_contains(out, "  weights           16 MiB");
    assert_contains(out, "  resharded copies  32 MiB");
    assert_contains(out, "  [x,y]  bf16[4096,16384]      1      16 MiB  w\n");
    assert_contains(out, "all-gather on x      1  32 MiB  bf16[4096,16384]  w");
    ck_assert_ptr_null(strchr(out, '\033'));
    assert_contains(command_output("testdata/models/mlp_train.hlo.gz --mesh 2 --micro-batches 4 --emit text"),
                    "an estimate for one of 4");
}
END_TEST

START_TEST(equal_layers_and_their_optimizer_state_share_lines)
{
    const char *gpt2 = "testdata/models/gpt2_train.hlo.gz --mesh 2 --emit text --pin *bias*=[-] --pin "
                       "*scale*=[-] --pin *embedding*=[-,-] --pin \"*kernel']=[x,-]\"";
    const char *out = command_output("%s", gpt2);
    assert_contains(out, "params['transformer']['h']['{0,1}']['mlp']['c_fc']['kernel']\n");
    assert_contains(out, ".{mu,nu}...: as the weight on the same path, unless listed\n");
    ck_assert_int_eq(count_occurrences(out, "].mu["), 0);
    out = command_output("%s --pin \"opt*.mu*c_fc']['kernel']=[-,x]\"", gpt2);
    assert_contains(out, ".mu['transformer']['h']['{0,1}']['mlp']['c_fc']['kernel']\n");
}
END_TEST

/* Each has its own shape if they have labels, and every other one has the same if they do not. */
static const char *many_arguments(bool with_labels)
{
    struct text text = {.arena = test_arena};
    text_put(&text, "HloModule m\nENTRY e {\n");
    for (int i = 0; i < 120; i++)
        text_printf(&text,
                    with_labels ? "a%d = f32[%d] parameter(%d), metadata={op_name=\"p[%d]\"}\n"
                                : "a%d = f32[%d] parameter(%d) /*%d*/\n",
                    i, with_labels ? 2 * i + 2 : 2 + i % 2 * 2, i, i);
    text_put(&text, "ROOT r = negate(a0) }\n");
    return command_output("%s --mesh 2 --emit text --pin a*=[-] --pin a3=[x] --pin a5=[x]",
                          scratch_file("graph.hlo", text_string(&text)));
}

START_TEST(many_parameters_still_fit_a_screen)
{
    const char *labelled = many_arguments(true), *numbered = many_arguments(false);
    assert_contains(labelled, "all that no other line covers\n");
    assert_contains(labelled, "  [x]    various      2        40 B  p[{3,5}]\n");
    ck_assert_int_eq(count_occurrences(numbered, "all of this shape that no other line names\n"), 2);
    assert_contains(numbered, "  [x]   f32[4]      2        16 B  a{3,5}\n");
}
END_TEST

static json_t *page_data(const char *page)
{
    const char *start = strstr(page, "id=\"data\">") + strlen("id=\"data\">");
    return parse_json(arena_strndup(test_arena, start, (size_t)(strstr(start, "</script>") - start)));
}

START_TEST(names_stay_text)
{
    const char *graph = scratch_file(
        "graph.json", edited(file_text(SAMPLE_GRAPH), "`w`", "`w`", "`</script><b>\\u001b\\`\\\\`"));
    const char *page = command_output("%s --mesh 2x4 --emit html", graph);
    ck_assert_int_eq(count_occurrences(page, "</script>"), 2);
    ck_assert_int_eq(count_occurrences(page, "<b>"), 0);
    json_t *data = page_data(page);
    json_t *second = json_array_get(json_object_get(data, "nodes"), 1);
    ck_assert_str_eq(json_string_value(json_array_get(second, 0)), "</script><b>\033\"\\");
    assert_contains(command_output("%s --mesh 2x4 --emit text", graph), "</script><b>?\"\\\n");
    command_output("check %s %s", graph, scratch_file("plan.json", command_output("%s --mesh 2x4", graph)));
    ck_assert_str_eq(markdown_code(test_arena, "a|``b\n"), "``` a\\|``b? ```");
}
END_TEST

/* A node is a list whose tenth and eleventh entries are nanoseconds of compute and of communication.
 * Overlap's savings are listed apart. */
START_TEST(the_page_accounts_for_all_the_time)
{
    const char *page =
        command_output("testdata/models/grad_accum_train.hlo.gz --mesh 2x4 --solver random --emit html");
    json_t *data = page_data(page);
    json_t *nodes = json_object_get(data, "nodes"), *node;
    size_t i;
    double nanoseconds = 0;
    json_array_foreach (nodes, i, node)
        nanoseconds +=
            json_number_value(json_array_get(node, 9)) + json_number_value(json_array_get(node, 10));
    json_array_foreach (json_object_get(data, "savings"), i, node)
        nanoseconds -= json_number_value(json_array_get(node, 1));
    double total = 1e9 * plan_figure(data, "total_seconds"), busy = 0, talking = 0;
    ck_assert_double_eq_tol(nanoseconds, total, (double)json_array_size(nodes));
    json_array_foreach (json_object_get(data, "timeline"), i, node) {
        double exposed = json_number_value(json_array_get(node, 2));
        busy += json_number_value(json_array_get(node, 0)) + exposed;
        talking += json_number_value(json_array_get(node, 1)) + exposed;
    }
    ck_assert_double_eq_tol(busy, total, 1e-5 * total);
    ck_assert_double_eq_tol(talking, 1e9 * plan_figure(data, "communication_seconds"), 1e-5 * total);
}
END_TEST

START_TEST(colour_is_for_terminals_that_want_it)
{
    const char *line = "script -qec 'shardplan " SAMPLE_GRAPH " --mesh 2 --emit text' /dev/null";
    assert_contains(run_shell(arena_printf(test_arena, "NO_COLOR= TERM=xterm %s", line)).out,
                    "\033[1mStep time");
    ck_assert_int_eq(
        count_occurrences(run_shell(arena_printf(test_arena, "NO_COLOR=1 %s", line)).out, "\033[1m"), 0);
}
END_TEST

START_TEST(liveness_lists_owners_and_the_peak)
{
    const char *out = command_output("apply " SAMPLE_GRAPH " " SAMPLE_PLAN " --emit liveness");
    assert_contains(out, "\"owner\": \"w@[-,y]\", \"kind\": \"resharded copies\", \"bytes\": 33554432, "
                         "\"start\": 2, \"end\": 4}");
    assert_contains(strstr(out, "{\"name\": \"v\""), "\"owner\": \"w\"}");
    json_t *json = parse_json(out);
    json_t *buffer;
    size_t i;
    double bytes = json_number_value(json_object_get(json_object_get(json, "peak"), "scratch_bytes"));
    json_array_foreach (json_object_get(json_object_get(json, "peak"), "live"), i, buffer)
        bytes += json_number_value(json_object_get(buffer, "bytes"));
    ck_assert_double_eq(bytes, json_number_value(json_object_get(json_object_get(json, "peak"), "bytes")));
}
END_TEST

SUITE(report)
{
    tcase_add_loop_test(tc, an_axis_is_named_for_what_it_splits, 0, COUNT(parallelisms));
    tcase_add_test(tc, the_report_breaks_down_time_and_memory);
    tcase_add_test(tc, equal_layers_and_their_optimizer_state_share_lines);
    tcase_add_test(tc, many_parameters_still_fit_a_screen);
    tcase_add_test(tc, names_stay_text);
    tcase_add_test(tc, the_page_accounts_for_all_the_time);
    add_test_needing(tc, colour_is_for_terminals_that_want_it, "/dev/ptmx");
    tcase_add_test(tc, liveness_lists_owners_and_the_peak);
}
