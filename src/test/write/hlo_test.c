/* The JSON graph and HLO writers, by reading back what they write. */
#include <string.h>

#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"
#include "shardplan/test/suite.h"
#include "shardplan/write/hlo.h"
#include "shardplan/write/program.h"

static const char *converted(const struct graph *graph)
{
    struct text out = {.arena = test_arena};
    write_json_graph(&out, graph);
    return text_string(&out);
}

static const char *const programs[] = {
    "formats/graph-v1.json",
    "formats/syntax.hlo",
    "models/op_zoo.hlo.gz",
    "models/op_zoo.mlir.gz",
    "models/cond_train.hlo.gz",
    "models/cond_train.mlir.gz",
    "models/constraints_train.hlo.gz",
    "models/constraints_train.mlir.gz",
    "models/shard_map.hlo.gz",
    "models/shard_map.mlir.gz",
    "models/lapack_calls.hlo.gz",
    "models/lapack_calls.mlir.gz",
    "models/grouped_conv_train.hlo.gz",
    "models/grad_accum_train.hlo.gz",
    "models/gpt2_decode.mlir.gz",
};

static void check_same_signature(const struct graph *before, const struct graph *after)
{
    ck_assert_int_eq(after->entry->parameter_count, before->entry->parameter_count);
    for (int i = 0; i < before->entry->parameter_count; i++) {
        ck_assert(
            shape_equal(region_parameter(after->entry, i)->shape, region_parameter(before->entry, i)->shape));
        ck_assert_pstr_eq(region_parameter(after->entry, i)->label,
                          region_parameter(before->entry, i)->label);
        ck_assert_int_eq(after->inputs[i].donated, before->inputs[i].donated);
    }
    const struct instr *old_end = region_return(before->entry), *new_end = region_return(after->entry);
    ck_assert_int_eq(new_end->operand_count, old_end->operand_count);
    for (int i = 0; i < old_end->operand_count; i++) {
        ck_assert(shape_equal(new_end->operands[i]->shape, old_end->operands[i]->shape));
        ck_assert(before->outputs[i].tied < 0 || after->outputs[i].tied == before->outputs[i].tied);
    }
}

START_TEST(conversion_loses_nothing)
{
    const struct graph *before = test_graph_file(arena_printf(test_arena, "testdata/%s", programs[_i]));
    const struct graph *after = test_graph(converted(before));
    ck_assert_str_eq(after->fingerprint, before->fingerprint);
    ck_assert_int_eq(after->mesh.count, before->mesh.count);
    check_same_signature(before, after);
    for (int i = 0; i < before->values.count; i++) {
        const struct value *old = before->values.at[i], *new = after->values.at[i];
        ck_assert_pstr_eq(new->label, old->label);
        ck_assert_pstr_eq(new->annotation.text, old->annotation.text);
        ck_assert_pstr_eq(new->instr->rule_text, old->instr->rule_text);
        ck_assert_int_eq(new->instr->user_source.line, old->instr->user_source.line);
        ck_assert(!old->instr->literal || strcmp(new->instr->literal, old->instr->literal) == 0 ||
                  old->instr->is_uniform);
    }
    for (int i = 0; i < region_return(before->entry)->operand_count; i++)
        ck_assert_pstr_eq(after->outputs[i].annotation.text, before->outputs[i].annotation.text);
}
END_TEST

static const char *const splats[][3] = {
    {"true", "i1", "\"literal\": true"},
    {"-7", "i32", "\"literal\": -7"},
    {"0.1", "f64", "\"literal\": 0.1"},
    {"0xFF800000", "f32", "\"literal\": \"-inf\""},
};

START_TEST(splat_is_converted_as_one_number)
{
    const char *type = arena_printf(test_arena, "tensor<8x%s>", splats[_i][1]);
    const char *program = arena_printf(
        test_arena, "func.func @main() -> %s {\n %%c = stablehlo.constant dense<%s> : %s\n return %%c : %s }",
        type, splats[_i][0], type, type);
    assert_contains(converted(test_graph(program)), splats[_i][2]);
}
END_TEST

static int count_op(const struct graph *graph, enum op op)
{
    int count = 0;
    EACH (instr, graph->instrs)
        count += (*instr)->op == op;
    return count;
}

START_TEST(hlo_is_the_program_with_annotations)
{
    const char *path = arena_printf(test_arena, "testdata/%s", programs[_i]);
    if (strstr(path, ".mlir")) {
        assert_contains(run_command("%s --mesh 2x4 --emit hlo", path).err, "--emit stablehlo");
        return;
    }
    const char *text = command_output("%s --mesh 2x4 --solver random --emit hlo", path);
    const struct graph *before = test_graph_file(path), *after = test_graph(text);
    ck_assert_ptr_null(strstr(text, "xla.sdy"));
    check_same_signature(before, after);
    static const enum op once[] = {OP_DOT, OP_CONVOLUTION, OP_WHILE, OP_CONDITIONAL, OP_UNKNOWN};
    for (int i = 0; i < COUNT(once); i++)
        ck_assert_int_eq(count_op(after, once[i]), count_op(before, once[i]));
    for (int i = 0; i < after->values.count; i++) {
        const struct value *value = after->values.at[i];
        ck_assert_msg(value->annotation.text, "%s has no sharding", value->name);
    }
}
END_TEST

START_TEST(hlo_keeps_tuples_and_unread_attributes)
{
    const char *text = command_output("testdata/formats/syntax.hlo --mesh 2 --emit hlo");
    assert_contains(text, "input_output_alias={ {0,1}: (0, {1,0}, may-alias) }");
    assert_contains(text, "(s32[], (f32[8,16], f32[16])) parameter(0)");
    assert_contains(text, "= ((f32[16], f32[8,16]), s32[], c64[2]) tuple(");
    assert_contains(text, "= (f32[16]{0}) custom-call(");
    assert_contains(text, "called_computations={%sum}, custom_call_target=\"a \\\"kernel\\\"\"");
    assert_contains(text, "frontend_attributes={num_batch_dims=\"1\",who=\"me\"}");
    assert_contains(text, "backend_config={key: \"}\"}");
}
END_TEST

/* As XLA prints them for the mesh x=2, y=4. -1 leaves an axis unused; x is major where they share. */
static const struct {
    int x, y;
    bool is_reordered;
    const char *want;
} shardings[] = {
    {-1, -1, false, "{replicated}"},
    {0, 1, false, "{devices=[2,4]<=[8]}"},
    {0, 0, false, "{devices=[8,1]<=[8]}"},
    {1, 0, false, "{devices=[4,2]<=[2,4]T(1,0)}"},
    {-1, 0, false, "{devices=[4,1,2]<=[2,4]T(1,0) last_tile_dim_replicate}"},
    {1, 0, true, "{devices=[4,2]<=[2,4]T(1,0)}"},
};

START_TEST(spec_is_spelled_as_xla_does)
{
    static const int backwards[] = {7, 6, 5, 4, 3, 2, 1, 0};
    struct mesh mesh = {.rank = 2,
                        .axes = {{.size = 2}, {.size = 4}},
                        .device_ids = shardings[_i].is_reordered ? backwards : NULL};
    spec s = shardings[_i].x < 0 ? SPEC_WHOLE : spec_append(SPEC_WHOLE, shardings[_i].x, 0);
    s = shardings[_i].y < 0 ? s : spec_append(s, shardings[_i].y, 1);
    struct text out = {.arena = test_arena};
    write_xla_sharding(&out, &mesh, s, 2);
    ck_assert_str_eq(text_string(&out), shardings[_i].want);
}
END_TEST

#define ONLY(members) "{\"instructions\": [{\"name\": \"1 é\", " members "}], \"outputs\": [\"1 é\"]}"

static const struct {
    const char *graph;
    int status;
    const char *want;
} oddities[] = {
    {ONLY("\"op\": \"parameter\", \"shape\": \"f32[]\""), 0, "ROOT %v1___ = f32[] parameter(0)"},
    {ONLY("\"op\": \"constant\", \"shape\": \"c64[3]\", \"literal\": 2"), 0, "c64[] constant((2, 0))"},
    {ONLY("\"op\": \"constant\", \"shape\": \"f32[3]\""), 2, "it has no literal"},
    {ONLY("\"op\": \"unknown\", \"target\": \"my.op\", \"shape\": \"f32[3]\""), 2, "HLO has no op 'my.op'"},
    {ONLY("\"op\": \"custom-call\", \"custom_call_target\": \"log\", \"has_side_effect\": true, \"shape\": "
          "\"f32[3]\""),
     0, "sharding={maximal device=0}"},
    {"ENTRY e { c = f32[99] constant({...}) }", 0, "constant({...})"},
};

START_TEST(odd_graph_is_written_or_refused)
{
    struct command_result result =
        run_command("%s --mesh 2 --emit hlo", scratch_file("graph", oddities[_i].graph));
    ck_assert_int_eq(result.status, oddities[_i].status);
    assert_contains(result.status ? result.err : result.out, oddities[_i].want);
}
END_TEST

SUITE(write_hlo)
{
    tcase_add_loop_test(tc, conversion_loses_nothing, 0, COUNT(programs));
    tcase_add_loop_test(tc, hlo_is_the_program_with_annotations, 0, COUNT(programs));
    tcase_add_loop_test(tc, splat_is_converted_as_one_number, 0, COUNT(splats));
    tcase_add_test(tc, hlo_keeps_tuples_and_unread_attributes);
    tcase_add_loop_test(tc, spec_is_spelled_as_xla_does, 0, COUNT(shardings));
    tcase_add_loop_test(tc, odd_graph_is_written_or_refused, 0, COUNT(oddities));
}
