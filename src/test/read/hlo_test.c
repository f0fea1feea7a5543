/* The HLO text reader. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/ops/op.h"
#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"
#include "shardplan/test/suite.h"

#define ENTRY(body) "ENTRY e {\n x = f32[4,6] parameter(0)\n " body "\n}"
#define MESHES                                                                                               \
    "HloModule m, frontend_attributes={xla.sdy.meshes=\"{none = #sdy.mesh<[]>, m = "                         \
    "#sdy.mesh<[\\\"a\\\"=2]>}\"}\n"
#define OPTIMISED "HloModule m, is_scheduled=true "
#define CONSTRAINT "y = f32[4,6] custom-call(x), custom_call_target=\"Sharding\", "

START_TEST(rare_syntax_is_read)
{
    const struct graph *graph = test_graph_file("testdata/formats/syntax.hlo");
    ck_assert_str_eq(graph->name, "syntax");
    ck_assert_int_eq(graph->entry->parameter_count, 4);
    ck_assert_int_eq(graph->outputs[1].tied, 1);
    ck_assert(!graph->inputs[0].donated && graph->inputs[1].donated && !graph->inputs[2].donated &&
              graph->inputs[3].donated);
    const struct value *spare = test_value(graph, "spare");
    ck_assert_str_eq(spare->label, "spare['caf\xc3\xa9']\n");
    ck_assert_str_eq(spare->instr->user_source.file, "m.py");
    ck_assert_int_eq(spare->instr->user_source.line, 7);
    ck_assert_int_eq(spare->instr->place.line, 23);
    ck_assert_int_eq(test_value(graph, "moved")->instr->op, OP_COPY);
    ck_assert_int_eq(test_value(graph, "ended/e")->instr->operands[0]->instr->op, OP_TRANSPOSE);
    ck_assert_double_eq(test_value(graph, "width")->instr->number, 16);
    ck_assert_str_eq(test_value(graph, "pair#1")->instr->literal, "{(1, 2), (-inf, nan)}");
    ck_assert_str_eq(instr_op_name(test_value(graph, "sent")->instr), "outfeed");
    const struct instr *own = test_value(graph, "own#0")->instr;
    ck_assert_str_eq(own->target, "a \"kernel\"");
    ck_assert_str_eq(instr_extra(own, "literal"), "s32[2]{0} {1, 2}");
    ck_assert_int_eq(attr_int(own, ATTR_NUM_BATCH_DIMS, 0), 1);
}
END_TEST

/* JAX exported each model in both formats, which have separate readers. */
static const char *const twins[] = {"constraints_train", "shard_map", "gpt2_train", "lapack_calls"};

START_TEST(signature_matches_stablehlo_twin)
{
    const struct graph *hlo =
        test_graph_file(arena_printf(test_arena, "testdata/models/%s.hlo.gz", twins[_i]));
    const struct graph *mlir =
        test_graph_file(arena_printf(test_arena, "testdata/models/%s.mlir.gz", twins[_i]));
    ck_assert_int_eq(hlo->mesh.count, mlir->mesh.count);
    ck_assert_int_eq(hlo->entry->parameter_count, mlir->entry->parameter_count);
    for (int i = 0; i < hlo->entry->parameter_count; i++) {
        const struct value *ours = region_parameter(hlo->entry, i),
                           *theirs = region_parameter(mlir->entry, i);
        ck_assert(shape_equal(ours->shape, theirs->shape));
        ck_assert(!theirs->label || strcmp(ours->label, theirs->label) == 0);
        ck_assert_pstr_eq(ours->annotation.text, theirs->annotation.text);
        ck_assert_int_eq(hlo->inputs[i].donated, mlir->inputs[i].donated);
    }
    for (int i = 0; i < region_return(hlo->entry)->operand_count; i++) {
        ck_assert_pstr_eq(hlo->outputs[i].annotation.text, mlir->outputs[i].annotation.text);
        ck_assert_int_eq(hlo->outputs[i].tied, mlir->outputs[i].tied);
    }
}
END_TEST

START_TEST(shard_map_is_one_op)
{
    const struct graph *graph = test_graph_file("testdata/models/shard_map.hlo.gz");
    const struct value *result = test_value(graph, "shard_map.12");
    ck_assert_int_eq(result->instr->op, OP_MANUAL);
    ck_assert_str_eq(shape_text(test_arena, result->shape), "f32[32,64]");
    ck_assert_str_eq(result->annotation.text, "<@mesh, [{\"data\"}, {}]>");
    ck_assert_str_eq(result->instr->operands[1]->name, "tanh.1");
    ck_assert_str_eq(result->instr->operand_annotations[1].text, "<@mesh, [{\"data\"}, {\"model\"}]>");
    ck_assert_int_eq(result->instr->user_source.line, 162);
}
END_TEST

static const struct {
    const char *hlo;
    const char *on_value, *on_output; /* of the first output */
} annotations[] = {
    {ENTRY(CONSTRAINT
           "sharding={devices=[2,1]<=[2] metadata={op_name=\"n\"}}, backend_config=\"unspecified_dims=[1]\""),
     "{devices=[2,1]<=[2]} unspecified_dims=[1]", NULL},
    {ENTRY(CONSTRAINT "sharding={devices=[1,1,2,4]<=[8] last_tile_dims={manual, replicated}}"), NULL, NULL},
    {ENTRY("y = negate(x), sharding={maximal device=0}"), NULL, NULL},
    {ENTRY("y = negate(x), sharding={unknown shard_like 1}"), NULL, NULL},
    {ENTRY("y = negate(x) r = tuple(y), sharding={{replicated}}"), NULL, "{replicated}"},
    {ENTRY("y = negate(x) z = f32[4,6] reshape(x), sharding={replicated} r = tuple(y, z), "
           "sharding={{replicated}, {replicated}}"),
     NULL, NULL},
    {ENTRY("y = f32[4,6] reshape(x), sharding={devices=[2,1]0,1}"), NULL, "{devices=[2,1]0,1}"},
    {MESHES ENTRY(CONSTRAINT
                  "sharding={replicated}, "
                  "frontend_attributes={xla.sdy.sharding=\"#sdy.sharding_per_value<[<@none, [{}, {}]>]>\"}"),
     NULL, NULL},
    {MESHES ENTRY(CONSTRAINT
                  "sharding={replicated}, "
                  "frontend_attributes={xla.sdy.sharding=\"#sdy.sharding_per_value<[<@m, [{?}, {}]>]>\"}"),
     "<@m, [{?}, {}]>", NULL},
};

START_TEST(only_users_annotations_are_kept)
{
    const struct graph *graph = test_graph(annotations[_i].hlo);
    ck_assert_pstr_eq(region_return(graph->entry)->operands[0]->annotation.text, annotations[_i].on_value);
    ck_assert_pstr_eq(graph->outputs[0].annotation.text, annotations[_i].on_output);
}
END_TEST

/* Worked by hand from where each element lies in memory. */
static const struct {
    const char *from, *to, *want;
} bitcasts[] = {
    {"f32[4,6]{1,0}", "f32[24]{0}", "reshape f32[24]"},
    {"f32[4,6]", "f32[4,6]", "reshape f32[4,6]"},
    {"f32[4,6]{1,0}", "f32[6,4]{0,1}", "transpose f32[6,4]"},
    {"f32[4,6]{0,1}", "f32[24]{0}", "transpose f32[6,4] reshape f32[24]"},
    {"f32[30]{0}", "f32[2,3,5]{0,2,1}", "reshape f32[3,5,2] transpose f32[2,3,5]"},
    {"f32[4,6]{1,0}", "s32[4,6]{1,0}", "bitcast-convert s32[4,6]"},
    {"f32[4]{0}", "u8[16]{0}", "bitcast u8[16]"},
};

START_TEST(bitcast_becomes_its_meaning)
{
    const struct graph *graph = test_graph(arena_printf(
        test_arena, "ENTRY e { x = %s parameter(0) y = %s bitcast(x) }", bitcasts[_i].from, bitcasts[_i].to));
    struct text ops = {.arena = test_arena};
    for (int i = 1; i < graph->values.count; i++)
        text_printf(&ops, "%s%s %s", i > 1 ? " " : "", instr_op_name(graph->values.at[i]->instr),
                    shape_text(test_arena, graph->values.at[i]->shape));
    ck_assert_str_eq(text_string(&ops), bitcasts[_i].want);
}
END_TEST

static const struct {
    const char *groups;
    int count;
    int64_t last;
} groups[] = {
    {"{{0,2},{1,3}}", 2, 2},
    {"[2,4]<=[8]", 4, 3},
    {"[4,2]<=[2,4]T(1,0)", 2, 4},
    {"mesh['a'=2,'b'=4] {'a'}", 2, 4},
    {"mesh['a'=2,'b'=4], device_ids=([8]) {'a','b'}", 8, 7},
};

START_TEST(first_replica_group_is_found)
{
    const struct graph *graph = test_graph(
        arena_printf(test_arena, ENTRY("y = f32[4,6] all-to-all(x), replica_groups=%s, dimensions={0}"),
                     groups[_i].groups));
    struct ints group = attr_ints(test_value(graph, "y")->instr, ATTR_GROUP);
    ck_assert_int_eq(group.count, groups[_i].count);
    ck_assert_int_eq(group.at[group.count - 1], groups[_i].last);
}
END_TEST

START_TEST(constants_are_understood)
{
    const struct graph *graph =
        test_graph("ENTRY e { a = f32[2] constant({-inf, -inf}) b = s32[2] constant({1, 2}) "
                   "c = f32[9] constant({...}) d = pred[] constant(true) r = tuple(a, b, c, d) }");
    const struct instr *a = test_value(graph, "a")->instr, *c = test_value(graph, "c")->instr;
    ck_assert(a->is_uniform && a->number < -1e300);
    ck_assert(!test_value(graph, "b")->instr->is_uniform);
    ck_assert(!c->is_uniform && !c->literal);
    ck_assert_double_eq(test_value(graph, "d")->instr->number, 1);
}
END_TEST

static const struct {
    const char *text;
    int line;
    const char *message, *hint;
} faults[] = {
    {" \n", 0, "is empty", "as_text"},
    {"{ lambda ; a:f32[8]. let b:f32[8] = sin a in (b,) }", 0, "jaxpr", "lower"},
    {"name: \"m\" computations { instructions { opcode: \"add\" } }", 0, "protobuf", "as_text"},
    {"hello", 0, "not a JSON graph", "as_text"},
    {"HloModule m\n\033[1mENTRY e { x = f32[4] parameter(0) }", 2, "colour code", "from a screen"},
    {"HloModule m\nENTRY e {\n\u00a0x = f32[4] parameter(0) }", 3, "no-break space", "from a screen"},
    {"HloModule m\nENTRY e {\n x = f32[4] parameter(0)\n y = f32[4] neg", 4, "the text ends", "cut short"},
    {"HloModule m, entry_computation_layout={()->f32[]}\nf { x = f32[] constant(0) }\n", 3, "ENTRY",
     "cut short"},
    {ENTRY("y = negate(x), metadata={op_name=\"open}"), 4, "end of a string", "cut short"},
    {ENTRY("y = negate(x), a={(})"), 3, "expected ')'", "HLO text reads"},
    {ENTRY("y = negate(x x)"), 3, "',' or ')'", "HLO text reads"},
    {ENTRY("y = f32[<=4,6] negate(x)"), 3, "dynamic shapes", "fixed sizes"},
    {ENTRY("y = f32[?,6] negate(x)"), 3, "dynamic shapes", "fixed sizes"},
    {ENTRY("y = float32[4,6] negate(x)"), 3, "unknown element type", "'f32'"},
    {ENTRY("y = f32[4294967296,4294967296] parameter(1)"), 3, "too large", "1 PiB"},
    {ENTRY("y = f32[99999999999999999999] parameter(1)"), 3, "too large", "64 bits"},
    {ENTRY("y = f32[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1] parameter(1)"), 3,
     "too many dimensions", "32"},
    {ENTRY("y = f32[] parameter(0)"), 3, "is taken", "0 to 1"},
    {ENTRY("y = f32[] parameter(2)"), 3, "too large", "0 to 1"},
    {ENTRY("x = negate(x)"), 3, "defined twice", "own"},
    {ENTRY("hidden = abs(x) y = negate(hiden)"), 3, "unknown operand 'hiden'", "'hidden'"},
    {ENTRY("y = negate(z) z = negate(y)"), 3, "cycle", "while"},
    {ENTRY("ROOT y = abs(x) ROOT z = abs(x)"), 3, "second ROOT", "tuple"},
    {ENTRY("y = call(x), to_apply=nothing"), 3, "no computation 'nothing'", "whole module"},
    {ENTRY("h = bf16[4,6] convert(x) y = f32[4,6] add(x, h)"), 3, "differ in type", "bf16[4,6]"},
    {OPTIMISED ENTRY("i = s32[4,6] convert(x) y = f32[4,6] add(x, i)"), 3, "differ in type", "s32[4,6]"},
    {ENTRY("t = tuple(x) y = negate(t)"), 3, "is a tuple", "get-tuple-element"},
    {ENTRY("t = (f32[4]) tuple(x)"), 3, "has f32[4], but", "correct"},
    {ENTRY("t = f32[4,6] tuple(x)"), 3, "not that of its operands", "correct"},
    {ENTRY("t = tuple(x) y = get-tuple-element(t), index=1"), 3, "no element 1", "from 0"},
    {ENTRY("y = get-tuple-element(x), index=0"), 3, "one tuple", "one result"},
    {ENTRY("y = s32[] get-dimension-size(x), dimensions={2}"), 3, "one of its dimensions", "{0}"},
    {ENTRY("y = reverse(x), dimensions={0}, dimensions={1}"), 3, "dimensions twice", "keep one"},
    {ENTRY("y = compare(x, x), direction=LESS"), 3, "cannot be 'LESS'", "LT"},
    {ENTRY("y = reduce-window(x, x), window={step=2}"), 3, "size, stride", "shardplan-graph"},
    {ENTRY("y = convolution(x, x), dim_labels=bb_io->bf"), 3, "dim_labels", "shardplan-graph"},
    {ENTRY("y = f32[4,6] all-to-all(x), replica_groups=[2,4]<=[0]"), 3, "do not fit", "[2,4]"},
    {ENTRY("y = f32[3] constant({1, 2})"), 3, "does not have the shape", "every element"},
    {ENTRY("y = s32[] constant(1.5)"), 3, "an integer", "shardplan-graph"},
    {ENTRY("y = f32[4] custom-call(x)"), 3, "needs a target", "custom_call_target"},
    {ENTRY("y = f32[4] custom-call(x), custom_call_target=\"Sharding\""), 3, "its own shape", "passes"},
    {ENTRY("t = tuple(x, x, x), sharding={{replicated}, {replicated}}"), 3, "differ in number", "each array"},
    {ENTRY("y = f32[2,6] custom-call(x), custom_call_target=\"SPMDFullToShardShape\" z = negate(y)"), 3,
     "shard_map", "before it is compiled"},
    {ENTRY("y = f32[8,6] custom-call(x), custom_call_target=\"SPMDShardToFullShape\""), 3, "shard_map",
     "before it is compiled"},
    {"HloModule m, buffer_donor={ (1, {}) }\n" ENTRY(""), 1, "entry lacks", "buffer_donor"},
    {"HloModule m, is_scheduled=true, num_partitions=8\n" ENTRY(""), 2, "already partitioned",
     "before_optimizations"},
    {"HloModule m\n" ENTRY("") "\nHloModule n", 6, "more than one module", "own"},
};

START_TEST(fault_is_located)
{
    struct diag diag = test_graph_error(faults[_i].text);
    assert_contains(diag.message, faults[_i].message);
    assert_contains(diag.hint, faults[_i].hint);
    ck_assert_int_eq(diag.place.line, faults[_i].line);
}
END_TEST

static const char *const openings[][2] = {{"ENTRY e { x = ", "abs("},
                                          {"ENTRY e { x = ", "("},
                                          {"ENTRY e { x = f32[] constant(", "{"},
                                          {"HloModule m, a=", "["}};

START_TEST(endless_brackets_are_refused)
{
    struct text text = {.arena = test_arena};
    text_put(&text, openings[_i][0]);
    for (int i = 0; i < 1000000; i++)
        text_put(&text, openings[_i][1]);
    assert_contains(test_graph_error(text_string(&text)).message, "nested too deeply");
}
END_TEST

/* Each is short for the program beside it. */
static const char *const shorthands[][2] = {
    {ENTRY("y = add(negate(abs(x)), f32[4,6] exponential(x))"),
     ENTRY("a = abs(x) n = negate(a) e = exponential(x) y = add(n, e)")},
    {ENTRY("y = pad(x, f32[] constant(0)), padding=1_1x0_0"),
     ENTRY("c = f32[] constant(0) y = pad(x, c), padding=1_1x0_0")},
    {OPTIMISED ENTRY("h = bf16[4,6] convert(x) y = bf16[4,6] add(x, h)"),
     ENTRY("h = bf16[4,6] convert(x) c = bf16[4,6] convert(x) y = add(c, h)")},
    {OPTIMISED ENTRY("h = bf16[4,6] convert(x) y = pred[4,6] compare(h, x), direction=LT"),
     ENTRY("h = bf16[4,6] convert(x) c = f32[4,6] convert(h) y = compare(c, x), direction=LT")},
    {OPTIMISED ENTRY("y = bf16[6,4] transpose(x), dimensions={1,0}"),
     ENTRY("c = bf16[4,6] convert(x) y = transpose(c), dimensions={1,0}")},
};

START_TEST(nested_operands_and_mixed_precision_are_spelled_out)
{
    const struct graph *brief = test_graph(shorthands[_i][0]), *full = test_graph(shorthands[_i][1]);
    ck_assert_int_eq(brief->values.count, full->values.count);
    for (int i = 0; i < full->values.count; i++) {
        const struct instr *ours = brief->values.at[i]->instr, *theirs = full->values.at[i]->instr;
        ck_assert_int_eq(ours->op, theirs->op);
        ck_assert(shape_equal(ours->results->shape, theirs->results->shape));
        for (int k = 0; k < theirs->operand_count; k++)
            ck_assert_int_eq(ours->operands[k]->id, theirs->operands[k]->id);
    }
}
END_TEST

START_TEST(windows_text_reads_the_same)
{
    const char *clean = file_text("testdata/models/cond_train.hlo.gz");
    struct text saved = {.arena = test_arena};
    for (const char *at = clean; *at; at++)
        text_put(&saved, *at == '\n' ? " \r\n\r\n\t" : (char[]){*at, 0});
    ck_assert_str_eq(test_graph(text_string(&saved))->fingerprint, test_graph(clean)->fingerprint);
}
END_TEST

START_TEST(a_carriage_return_ends_a_comment)
{
    const struct graph *graph = test_graph("HloModule m\r// a note\rENTRY e {\r a = f32[8] parameter(0)\r}");
    ck_assert_str_eq(graph->fingerprint, test_graph("ENTRY e { a = f32[8] parameter(0) }")->fingerprint);
}
END_TEST

SUITE(read_hlo)
{
    tcase_add_test(tc, rare_syntax_is_read);
    tcase_add_loop_test(tc, signature_matches_stablehlo_twin, 0, COUNT(twins));
    tcase_add_test(tc, shard_map_is_one_op);
    tcase_add_loop_test(tc, only_users_annotations_are_kept, 0, COUNT(annotations));
    tcase_add_loop_test(tc, bitcast_becomes_its_meaning, 0, COUNT(bitcasts));
    tcase_add_loop_test(tc, first_replica_group_is_found, 0, COUNT(groups));
    tcase_add_test(tc, constants_are_understood);
    tcase_add_loop_test(tc, fault_is_located, 0, COUNT(faults));
    tcase_add_loop_test(tc, endless_brackets_are_refused, 0, COUNT(openings));
    tcase_add_loop_test(tc, nested_operands_and_mixed_precision_are_spelled_out, 0, COUNT(shorthands));
    tcase_add_test(tc, windows_text_reads_the_same);
    tcase_add_test(tc, a_carriage_return_ends_a_comment);
}
