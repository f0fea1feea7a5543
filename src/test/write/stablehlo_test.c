/* The StableHLO writer, by what its text holds and by reading that back. XLA runs it in test-xla. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"
#include "shardplan/test/plans.h"

#define SLOW "--profile testdata/profiles/slow-device.yaml"

static const char *const programs[] = {
    "stablehlo/forms.mlir",      "stablehlo/forms_generic.mlir",      "stablehlo/effects.mlir",
    "models/cond_train.mlir.gz", "models/constraints_train.mlir.gz",  "models/grad_accum_train.mlir.gz",
    "models/shard_map.mlir.gz",  "models/grouped_conv_train.mlir.gz",
};

/* [["x"], []] as `[{"x"}, {}]>` */
static const char *shardy_form(const json_t *spec)
{
    char *dumped = json_dumps(spec, 0), *text = arena_printf(test_arena, "%s>", dumped);
    free(dumped);
    for (char *c = text + 1; c[2]; c++)
        *c = (char)(*c == '[' ? '{' : *c == ']' ? '}' : *c);
    return text;
}

static bool is_checked(const char *op)
{
    return strcmp(op, "dot") == 0 || strcmp(op, "convolution") == 0 || strcmp(op, "multiply") == 0;
}

/* Read back, the ops of the text find their operands in the specs that the plan's JSON gives. */
START_TEST(text_holds_the_plan)
{
    const char *plan =
        command_output("testdata/%s --mesh 2x4 " SLOW " --solver random --seed 1", programs[_i]);
    const struct graph *graph = test_graph(command_output("apply testdata/%s %s --emit stablehlo",
                                                          programs[_i], scratch_file("plan.json", plan)));
    json_t *root = json_loads(plan, 0, NULL), *entry;
    size_t index;
    int next = 0;
    json_array_foreach (json_object_get(root, "shardings"), index, entry) {
        if (!is_checked(json_string_value(json_object_get(entry, "op"))))
            continue;
        while (next < graph->instrs.count && !is_checked(instr_op_name(graph->instrs.at[next])))
            next++;
        ck_assert_int_lt(next, graph->instrs.count);
        const struct instr *instr = graph->instrs.at[next++];
        for (int i = 0; i < instr->operand_count; i++)
            if (instr->operands[i]->shape.rank > 0)
                assert_contains(
                    instr->operands[i]->annotation.text,
                    shardy_form(json_array_get(json_object_get(entry, "operand_specs"), (size_t)i)));
    }
    ck_assert_int_gt(next, 0);
    json_decref(root);
}
END_TEST

static const char *const models[] = {"constraints_train", "gpt2_decode",    "cond_train", "op_zoo",
                                     "lapack_calls",      "shard_map_gspmd"};

START_TEST(cost_is_that_of_the_hlo_form)
{
    const char *options = "--mesh 2x4 --profile testdata/profiles/judge.yaml";
    double hlo =
        plan_figure(command_json("testdata/models/%s.hlo.gz %s", models[_i], options), "total_seconds");
    double mlir =
        plan_figure(command_json("testdata/models/%s.mlir.gz %s", models[_i], options), "total_seconds");
    ck_assert_double_eq_tol(mlir, hlo, 0.02 * hlo);
}
END_TEST

/* Each device multiplies [4,4] by [4,4], and slides 3 taps over 4 rows of 4, with 2 taps a row on padding. */
START_TEST(shard_map_counts_dots_and_convolutions)
{
    json_t *plan = command_json("testdata/models/shard_map_gspmd.%s.gz --mesh 2x4", _i ? "hlo" : "mlir");
    ck_assert_double_eq(plan_figure(plan, "flops_per_device"), 2 * 4 * 4 * 4 + 2 * 4 * (4 * 3 - 2));
}
END_TEST

#define T "tensor<8x8xf32>"

static const char SWAP[] =
    "#p = loc(\"p\")\nmodule @m attributes {mhlo.num_partitions = 1 : i32, other} { sdy.mesh @grid = "
    "<[\"a\"=2, \"b\"=2]>\n"
    "func.func @swap(%p: " T " {tf.aliasing_output = 0 : i32, mhlo.layout_mode = \"default\"} loc(#p), %q: " T
    " {jax.buffer_donor = true, sdy.sharding = #sdy.sharding<@grid, [{}, {\"b\"}]>}) -> (" T ", " T ") {\n"
    "%0 = stablehlo.abs %q {mhlo.sharding = \"\", first, sdy.sharding = #sdy.sharding_per_value<[<@grid, "
    "[{?}, {?}]>]>} : " T " loc(#at)\n%1 = stablehlo.sine %p : " T "\nreturn %0, %1 : " T ", " T
    " } }\n#at = loc(\"f.py\":1:2)\n";

static const char SUMS[] = "func.func @main(%a: " T ", %b: " T ") -> " T " {\n"
                           "%0 = stablehlo.dot %a, %b : (" T ", " T ") -> " T
                           "\n%1 = stablehlo.dot %a, %b : (" T ", " T ") -> " T "\n"
                           "%2 = stablehlo.add %0, %1 : " T "\nreturn %2 : " T " }";

static const struct {
    const char *program, *options, *part;
} parts[] = {
    {SWAP, "", "#p = loc(\"p\")\nmodule @m attributes {other, mhlo.num_partitions = 4 : i32} {"},
    {SWAP, "", "sdy.mesh @grid = <[\"a\"=2, \"b\"=2]>\n  func.func public @main("},
    {SWAP, "--mesh u=2,v=2", "sdy.mesh @grid = <[\"u\"=2, \"v\"=2]>"},
    {SWAP, "--device-ids 0,2,1,3", "\"b\"=2]>\n"},
    {SWAP, "--device-ids 0,1,2,3", "\"b\"=2]>"},
    {SWAP, "--pin p=[b*a,-]",
     "%arg0: " T
     " {mhlo.layout_mode = \"default\", sdy.sharding = #sdy.sharding<@grid, [{\"b\", \"a\"}, {}]>, "
     "tf.aliasing_output = 0 : i32} loc(#p)"},
    {SWAP, "--tie 0=1 --tie 1=0", "tf.aliasing_output = 1 : i32} loc(#p)"},
    {SWAP, "--pin 0=[-,b]",
     "%0 = stablehlo.abs %arg1 {first} : " T " loc(#at)\n"
     "    %1 = sdy.sharding_constraint %0 <@grid, [{}, {\"b\"}]> : " T},
    {SWAP, "", "}\n#at = loc(\"f.py\":1:2)\n"},
    {SUMS, "--mesh 2 --pin a=[-,x] --pin b=[x,-] --merge-reductions --forbid all-gather,all-to-all",
     "%4 = stablehlo.add %1, %3 : " T
     "\n    %5 = sdy.sharding_constraint %4 <@mesh, [{}, {}], unreduced={\"x\"}> : " T
     "\n    %6 = sdy.sharding_constraint %5 <@mesh, [{}, {}]>"},
    {"func.func @main(%a: " T " {jax.buffer_donor = true}) { return }", "--mesh 2",
     "jax.buffer_donor = true}"},
    {"testdata/stablehlo/forms.mlir", "--mesh 2", "module @\"all forms\""},
    {"testdata/stablehlo/forms.mlir", "--mesh 2",
     "{mhlo.frontend_attributes = {note = \"100% {kept}\"}} : ("},
    {"testdata/stablehlo/forms.mlir", "--mesh 2", "%_sum = stablehlo.add %_product, %_b"},
    {"testdata/stablehlo/effects.mlir", "--mesh 2", "sdy.mesh @mesh_0 = <[\"x\"=2]>"},
    {"testdata/stablehlo/effects.mlir", "--mesh 2", "func.func private @\"inner one\"(%_a"},
    {"testdata/stablehlo/effects.mlir", "--mesh 2", "]> : tensor<8x2x!quantized>"},
    {"testdata/stablehlo/effects.mlir", "--mesh 2", "table: \"0x040000000000803F00000040\""},
    {"testdata/models/shard_map_gspmd.mlir.gz", "--mesh u=2,v=4",
     "sdy.manual_computation() in_shardings=[] out_shardings=[<@mesh, [{\"u\"}]>] manual_axes={\"u\", \"v\"} "
     "() {"},
    {"testdata/models/shard_map_gspmd.mlir.gz", "--mesh 2x4", " = func.call @shmap_body(%shard"},
    {"testdata/models/shard_map.mlir.gz", "--mesh u=2,v=4", "sdy.mesh @mesh = <[\"data\"=2, \"model\"=4]>"},
};

START_TEST(text_has_its_part)
{
    const char *program = parts[_i].program;
    const char *path = strchr(program, '{') ? scratch_file("program.mlir", program) : program;
    assert_contains(command_output("%s " SLOW " --emit stablehlo %s%s", path,
                                   program == SWAP ? "--mesh a=2,b=2 " : "", parts[_i].options),
                    parts[_i].part);
}
END_TEST

static const struct {
    const char *arguments, *message;
} refusals[] = {
    {"testdata/models/shard_map.mlir.gz --mesh model=4,data=2", "written for another mesh"},
    {"testdata/models/mlp_infer.hlo.gz --mesh 2", "StableHLO"},
};

START_TEST(what_cannot_be_written_is_refused)
{
    struct command_result result = run_command("%s --emit stablehlo", refusals[_i].arguments);
    ck_assert_int_eq(result.status, 2);
    assert_contains(result.err, refusals[_i].message);
}
END_TEST

SUITE(write_stablehlo)
{
    tcase_add_loop_test(tc, text_holds_the_plan, 0, COUNT(programs));
    tcase_add_loop_test(tc, cost_is_that_of_the_hlo_form, 0, COUNT(models));
    tcase_add_loop_test(tc, shard_map_counts_dots_and_convolutions, 0, 2);
    tcase_add_loop_test(tc, text_has_its_part, 0, COUNT(parts));
    tcase_add_loop_test(tc, what_cannot_be_written_is_refused, 0, COUNT(refusals));
}
