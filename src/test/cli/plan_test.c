/* The plan command: its flags, its formats and its exit statuses. */
#include <string.h>

#include "shardplan/base/clock.h"
#include "shardplan/cli/command.h"
#include "shardplan/test/command.h"

#define GRAPH "testdata/formats/graph.json"
#define PLAN GRAPH " --mesh 2x4 "
#define ANNOTATED "testdata/models/constraints_train.mlir.gz"

static const struct {
    const char *line, *message;
} mistakes[] = {
    {"", "'plan' needs GRAPH"},
    {"chekc a b", "did you mean 'check'?"},
    {PLAN "extra", "unexpected argument 'extra'"},
    {"absent.json --mesh 2", "absent.json: error: cannot read it"},
    {GRAPH, "--mesh: error: no mesh is given"},
    {GRAPH " --mesh 2x", "--mesh: error: '2x' is not a mesh"},
    {GRAPH " --mehs 2x4", "did you mean '--mesh'?"},
    {GRAPH " -mesh 2x4", "did you mean '--mesh'?"},
    {GRAPH " --mesh --werror", "--mesh: error: this option needs a value"},
    {PLAN "--budget 1", "did you mean '--memory-budget'?"},
    {PLAN "--werror=1", "takes no value"},
    {PLAN "--strict", "'plan' does not take this option"},
    {PLAN "--profile h10", "did you mean 'h100'?"},
    {PLAN "--solver gredy", "did you mean 'greedy'?"},
    {PLAN "--emit jsn", "did you mean 'json'?"},
    {PLAN "--emit stablehlo", "needs StableHLO input"},
    {ANNOTATED " --emit hlo", "needs HLO or JSON input"},
    {GRAPH " --profile wormhole --emit hlo", "XLA cannot run"},
    {ANNOTATED " --mesh 8", "need another mesh"},
    {PLAN "--memory-budget lots", "--memory-budget: error: 'lots' is not a size"},
    {PLAN "--gap 5", "more than 100%"},
    {PLAN "--time-limit 0", "above 0"},
    {PLAN "--threads 0", "--threads: error:"},
    {PLAN "--zero 4", "from 0 to 3"},
    {PLAN "--pin w", "not GLOB=SPEC"},
    {PLAN "--pin nothing=[x]", "--pin: error: the pin 'nothing' matches no value"},
    {PLAN "--pin nothing=[x]", "debug_info=True"},
    {PLAN "--pin w\xe9=[x]", "not UTF-8"},
    {PLAN "--tie 1", "not OUT=IN"},
    {PLAN "--trip-count many", "not a whole number"},
    {PLAN "--batch-axis data", "no axis 'data'"},
    {PLAN "--forbid all-gather@q", "no axis 'q'"},
    {PLAN "--forbid all-gahter", "did you mean 'all-gather'?"},
    {PLAN "--device-ids 0,1", "--device-ids: error:"},
    {"profiles tpu", "unknown profile 'tpu'"},
};

static void assert_refused(struct command_result result, const char *message)
{
    assert_contains(result.err, message);
    assert_contains(result.err, "\n  hint: ");
    ck_assert_int_eq(result.status, 2);
    ck_assert_str_eq(result.out, "");
}

START_TEST(bad_usage_exits_2)
{
    assert_refused(run_command("%s", mistakes[_i].line), mistakes[_i].message);
}
END_TEST

#define X "{\"name\": \"x\", \"op\": \"parameter\", \"shape\": \"f32[4]\"}"
#define WITH(instruction)                                                                                    \
    "{\"outputs\": [\"y\"], \"instructions\": [" X ", {\"name\": \"y\", " instruction "}]}"

static const struct {
    const char *text, *place;
} bad_graphs[] = {
    {"{\"instructions\": [\n" X ",,]}", "graph:2:"},
    {"HloModule m\nENTRY e {\n  p = f32[4 parameter(0)\n}\n", "graph:3:"},
    {WITH("\"op\": \"add\", \"operands\": [\"x\", \"y\"]"), "instructions[1]"},
    {WITH("\"op\": \"add\", \"operands\": [\"x\", \"z\"]"), "instructions[1]"},
    {WITH("\"op\": \"add\", \"operands\": [\"x\", \"x\"], \"shape\": \"f32[5]\""), "instructions[1]"},
};

START_TEST(bad_graph_exits_2_with_a_place)
{
    assert_refused(run_command("%s --mesh 2", scratch_file("graph", bad_graphs[_i].text)),
                   bad_graphs[_i].place);
}
END_TEST

static const struct {
    const char *line, *part;
} results[] = {
    {"--version", "shardplan 0."},
    {"help sweep", "Usage: shardplan sweep GRAPH"},
    {"plan " PLAN, "\"memory_budget\": 85094039552, \"soft_budget\": true"},
    {"--mesh=2x4 --memory_budget None -- " GRAPH, "\"memory_budget\": \"none\", \"solver\""},
    {"- --mesh 2x4 --profile H100 < " GRAPH, "\"memory_budget\": 85008140206, \"solver\""},
    {GRAPH " --profile testdata/formats/profile.yaml", "{\"name\": \"model\", \"size\": 4}"},
    {ANNOTATED, "{\"name\": \"data\", \"size\": 2}"},
    {ANNOTATED " --mesh 2x4", "{\"name\": \"data\", \"size\": 2}"},
    {ANNOTATED " --mesh 8 --ignore-shardings", "{\"name\": \"x\", \"size\": 8}"},
    {PLAN "--pin w=[y,x]",
     "{\"name\": \"w\", \"shape\": \"bf16[4096,16384]\", \"spec\": [[\"y\"], [\"x\"]]}"},
    {PLAN "--time-limit 100", "\"gap\": 1e-6, \"effort\": 1, \"time_limit\": 100"},
    {PLAN "--forbid AllToAll,permute@y", "[\"all-to-all:x\", \"all-to-all:y\", \"collective-permute:y\"]"},
    {PLAN "--device-ids 0,4,1,5,2,6,3,7", "\"device_ids\": [0, 4, 1, 5, 2, 6, 3, 7]"},
    {PLAN "--emit hlo", "sharding={devices="},
    {PLAN "--emit html", "</html>"},
    {PLAN "--emit problem", "\"problem\""},
    {PLAN "--emit lp", "Minimize"},
    {"convert testdata/models/mlp_infer.hlo.gz", "\"op\": \"dot\""},
};

START_TEST(flags_reach_the_result)
{
    struct command_result result = run_command("%s", results[_i].line);
    ck_assert_str_eq(result.err, "");
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.out, results[_i].part);
}
END_TEST

START_TEST(program_may_declare_many_idle_axes)
{
    const char *path = scratch_file(
        "graph", "module { sdy.mesh @mesh = <[\"data\"=1, \"stage\"=1, \"fsdp\"=2, \"tensor\"=4, "
                 "\"expert\"=1]> func.func @main(%a: tensor<8xf32> {sdy.sharding = #sdy.sharding<@mesh, "
                 "[{\"data\", \"tensor\"}]>}) "
                 "-> tensor<8xf32> { return %a : tensor<8xf32> } }");
    const char *plan = command_output("%s %s", path, _i ? "--mesh 2x4" : "");
    assert_contains(plan, "{\"name\": \"fsdp\", \"size\": 2}");
    assert_contains(plan, "\"spec\": [[\"tensor\"]]");
}
END_TEST

START_TEST(output_file_gets_the_result_or_stays)
{
    const char *path = scratch_file("plan.json", "old");
    ck_assert_int_eq(run_command(PLAN "--memory-budget 1 -o %s", path).status, 3);
    ck_assert_str_eq(file_text(path), "old");
    ck_assert_str_eq(command_output(PLAN "-o%s", path), "");
    ck_assert_str_eq(file_text(path), command_output(PLAN));
}
END_TEST

/* w alone is 128 MiB, so no device holds less than 16 MiB. */
START_TEST(missed_budget_exits_3_with_the_least_peak)
{
    struct command_result result = run_command(PLAN "--memory-budget 1MiB");
    ck_assert_int_eq(result.status, 3);
    ck_assert_str_eq(result.out, "");
    assert_contains(result.err, "least peak");
    assert_contains(result.err, "bf16[4096,16384]");
}
END_TEST

START_TEST(werror_turns_a_warning_into_status_1)
{
    const char *line = PLAN "--merge-reductions --emit hlo";
    struct command_result result = run_command("%s", line);
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, "warning: HLO cannot spell");
    ck_assert_int_eq(run_command("%s --werror", line).status, 1);
    ck_assert_int_eq(run_command(PLAN "--werror").status, 0);
}
END_TEST

START_TEST(interrupted_search_writes_its_best_plan)
{
    interrupt_set(true);
    struct command_result result = run_command("testdata/models/gpt2_train.hlo.gz --mesh 2x4");
    interrupt_set(false);
    ck_assert_int_eq(result.status, 130);
    assert_contains(result.out, "\"interrupted\": true");
    command_output("check testdata/models/gpt2_train.hlo.gz %s", scratch_file("plan.json", result.out));
}
END_TEST

START_TEST(help_and_manual_have_every_command_and_flag)
{
    const char *help = command_output("--help"), *manual = file_text("man/shardplan.1");
    for (const struct command *command = command_table; command->name; command++) {
        assert_contains(help, arena_printf(test_arena, "\n  %s ", command->name));
        assert_contains(manual, arena_printf(test_arena, "\n.It Cm %s\n", command->name));
    }
    for (const struct flag *flag = flag_table; flag->name; flag++) {
        const char *letter = flag->letter ? arena_printf(test_arena, "%c , ", flag->letter) : "";
        assert_contains(help, arena_printf(test_arena, " --%s ", flag->name));
        assert_contains(manual, arena_printf(test_arena, "\n.It Fl %s-%s", letter, flag->name));
    }
    ck_assert_ptr_null(strstr(command_output("convert --help"), "--mesh"));
}
END_TEST

SUITE(plan_command)
{
    tcase_add_loop_test(tc, bad_usage_exits_2, 0, COUNT(mistakes));
    tcase_add_loop_test(tc, bad_graph_exits_2_with_a_place, 0, COUNT(bad_graphs));
    tcase_add_loop_test(tc, flags_reach_the_result, 0, COUNT(results));
    tcase_add_loop_test(tc, program_may_declare_many_idle_axes, 0, 2);
    tcase_add_test(tc, output_file_gets_the_result_or_stays);
    tcase_add_test(tc, missed_budget_exits_3_with_the_least_peak);
    tcase_add_test(tc, werror_turns_a_warning_into_status_1);
    tcase_add_test(tc, interrupted_search_writes_its_best_plan);
    tcase_add_test(tc, help_and_manual_have_every_command_and_flag);
}
