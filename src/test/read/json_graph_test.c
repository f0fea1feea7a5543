/* The JSON graph reader. Its texts are written with ' for ". */
#include <string.h>

#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"
#include "shardplan/test/suite.h"

#define X "{'name': 'x', 'op': 'parameter', 'shape': 'f32[4,6]'}"
#define WITH(members) "{'instructions': [" X ", {'name': 'y', " members "}], 'outputs': ['y']}"
#define TOP(members) "{'instructions': [" X "], " members "}"

static const char *json(const char *text)
{
    char *copy = arena_printf(test_arena, "%s", text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

START_TEST(version_1_keeps_its_meaning)
{
    const struct graph *graph = test_graph_file("testdata/formats/graph-v1.json");
    ck_assert_str_eq(graph->fingerprint, "2103c438369f508e");
    ck_assert_str_eq(graph->name, "frozen");
    ck_assert_int_eq(graph->mesh.at[1].size, 4);
    ck_assert_str_eq(region_parameter(graph->entry, 2)->label, "params['w']");
    ck_assert_str_eq(region_parameter(graph->entry, 3)->name, "rows");
    ck_assert(graph->inputs[0].donated && !graph->inputs[1].donated && graph->inputs[2].donated);
    ck_assert_int_eq(graph->outputs[1].tied, 2);
    ck_assert_str_eq(graph->outputs[1].annotation.text, "[-,model]");
    ck_assert_str_eq(shape_text(test_arena, test_value(graph, "features")->shape), "f32[8,3,3,16]");
    ck_assert_int_eq(test_value(graph, "features")->instr->user_source.line, 12);
    ck_assert_int_eq(attr_int(test_value(graph, "layers#1")->instr, ATTR_TRIP_COUNT, 0), 3);
    ck_assert_str_eq(test_value(graph, "layers/y")->instr->operands[1]->name, "w");
    ck_assert_str_eq(test_value(graph, "signs")->instr->literal, "{{1,-1}}");
    ck_assert_str_eq(shape_text(test_arena, test_value(graph, "picked")->shape), "f32[8,4]");
}
END_TEST

/* Each pair is one graph. */
static const char *const spellings[][2] = {
    {WITH("'op': 'Exponential_Minus_One', 'operands': 'x', 'shape': ' F32[4, 6]{1,0} ', 'label': null, "
          "'_note': 1"),
     WITH("'op': 'exponential-minus-one', 'operands': ['x']")},
    {WITH("'op': 'transpose', 'operands': ['x'], 'dimensions': ['1', 0.0]"),
     WITH("'op': 'transpose', 'operands': ['x'], 'dimensions': '{1,0}'")},
    {WITH("'op': 'reverse', 'operands': ['x'], 'dimensions': 1e0"),
     WITH("'op': 'reverse', 'operands': ['x'], 'dimensions': [1]")},
    {WITH("'op': 'slice', 'operands': ['x'], 'slice': [[0, 2], [1, 6, 2]]"),
     WITH("'op': 'slice', 'operands': ['x'], 'slice': '[0:2], [1:6:2]'")},
    {WITH("'op': 'compare', 'operands': ['x', 'x'], 'direction': 'lt'"),
     WITH("'op': 'compare', 'operands': ['x', 'x'], 'direction': 'LT'")},
    {WITH("'op': 'constant', 'shape': 's32[2]', 'literal': 1e3"),
     WITH("'op': 'constant', 'shape': 's32[2]', 'literal': [1000, '1000']")},
    {WITH("'op': 'flash_attention', 'shape': 'f32[4]', 'operands': ['x']"),
     WITH("'op': 'unknown', 'target': 'flash_attention', 'shape': 'f32[4]', 'operands': ['x']")},
    {TOP("'version': '1', 'outputs': [{'name': 'x'}]"), TOP("'outputs': ['x']")},
};

START_TEST(spellings_agree)
{
    ck_assert_str_eq(test_graph(json(spellings[_i][0]))->fingerprint,
                     test_graph(json(spellings[_i][1]))->fingerprint);
}
END_TEST

START_TEST(spec_may_be_pasted_from_a_plan)
{
    const struct graph *graph =
        test_graph(json(WITH("'op': 'abs', 'operands': ['x'], 'sharding': [[], ['a', 'b']]")));
    ck_assert_str_eq(test_value(graph, "y")->annotation.text, "[-,a*b]");
}
END_TEST

START_TEST(free_text_stays_one_value)
{
    const struct graph *graph =
        test_graph(json(WITH("'op': 'custom-call', 'custom_call_target': 't', 'shape': 'f32[]', "
                             "'attributes': {'backend_config': 'a, sharding={b}\\n'}")));
    ck_assert_str_eq(instr_extra(test_value(graph, "y")->instr, "backend_config"),
                     "\"a, sharding={b}\\012\"");
}
END_TEST

static const struct {
    const char *text, *path, *message, *hint;
} faults[] = {
    {"{'instructions': [],}", NULL, "expected", "strict JSON"},
    {"{'name': 'a', 'name': 'b'}", NULL, "duplicate", "strict JSON"},
    {"[1]", NULL, "expected an object, found a list", "instructions"},
    {"{'shardings': [], 'reshards': []}", NULL, "a plan, not a graph", "graph first"},
    {"{'problem': {}}", NULL, "bare problem", "solve"},
    {TOP("'version': 2, 'novelty': 1"), "version", "of version 2", "later shardplan"},
    {TOP("'version': 1.5"), "version", "whole number", "shardplan-graph"},
    {TOP("'ouputs': ['x']"), "ouputs", "unknown key", "'outputs'"},
    {TOP("'name': 'g'"), "outputs", "found nothing", "outputs"},
    {TOP("'outputs': [3]"), "outputs[0]", "expected a name", "outputs"},
    {TOP("'outputs': ['z']"), "outputs", "output 'z' is unknown", "same computation"},
    {TOP("'outputs': ['x#1']"), "outputs", "no 'x#1'", "has 1 arrays"},
    {TOP("'outputs': ['x'], 'mesh': '2x4'"), "mesh", "expected a list", "shardplan-graph"},
    {TOP("'outputs': ['x'], 'mesh': [{'name': 'a'}]"), "mesh[0].size", "a size", "shardplan-graph"},
    {TOP("'outputs': ['x'], 'computations': []"), "computations", "an object", "shardplan-graph"},
    {TOP("'outputs': ['x'], 'computations': {'f': {}}"), "computations.f.instructions", "a list",
     "shardplan-graph"},
    {TOP("'outputs': ['x'], 'aliases': {}"), "aliases", "a list", "shardplan-graph"},
    {TOP("'outputs': ['x'], 'aliases': [{'parameter': 'w'}]"), "aliases[0].parameter", "no such parameter",
     "position"},
    {TOP("'outputs': ['x'], 'aliases': [{'parameter': 0}, {'parameter': 'x'}]"), "aliases[1]",
     "earlier alias", "once"},
    {"{'instructions': [" X ", {'name': 'y', 'op': 'constant', 'shape': 'f32[]'}], 'outputs': ['y'], "
     "'aliases': [{'parameter': 'x', 'output': 'y'}]}",
     "aliases[0]", "output is f32[]", "own shape"},
    {"{'instructions': [7]}", "instructions[0]", "an instruction", "shardplan-graph"},
    {WITH("'opcode': 'abs'"), "instructions[1].opcode", "unknown key", "'op'"},
    {WITH("'shape': 'f32[]'"), "instructions[1].op", "found nothing", "shardplan-graph"},
    {WITH("'op': 'tnah', 'operands': ['x'], 'shape': 'f32[4,6]'"), "instructions[1].op", "unknown op",
     "'tanh'"},
    {WITH("'op': 'matmul', 'operands': ['x', 'x']"), "instructions[1].op", "unknown op", "'dot'"},
    {WITH("'op': 'softmax', 'operands': ['x']"), "instructions[1].op", "unknown op", "needs a \"shape\""},
    {WITH("'op': 'abs', 'operand': ['x']"), "instructions[1].operand", "unknown key", "'operands'"},
    {WITH("'op': 'dot', 'operands': ['x', 'x'], 'lhs_contracting_dim': [1]"),
     "instructions[1].lhs_contracting_dim", "unknown key", "'lhs_contracting_dims'"},
    {WITH("'op': 'abs', 'operands': [null]"), "instructions[1].operands[0]", "a name", "shardplan-graph"},
    {WITH("'op': 'abs', 'operands': ['y']"), "instructions[1]", "cycle", "while"},
    {WITH("'op': 'abs', 'operands': ['x'], 'shape': [4, 6]"), "instructions[1].shape", "a shape such as",
     "shardplan-graph"},
    {WITH("'op': 'abs', 'operands': ['x'], 'shape': 'f32[4,6] x'"), "instructions[1].shape", "nothing more",
     "shardplan-graph"},
    {WITH("'op': 'abs', 'operands': ['x'], 'sharding': ['a', null]"), "instructions[1].sharding",
     "not a sharding", "[x,-]"},
    {WITH("'op': 'abs', 'operands': ['x'], 'has_side_effect': 1"), "instructions[1].has_side_effect",
     "true or false", "shardplan-graph"},
    {WITH("'op': 'abs', 'operands': ['x'], 'attributes': {'a b': 1}"), "instructions[1].attributes.a b",
     "name of an attribute", "letters"},
    {WITH("'op': 'reverse', 'operands': ['x'], 'dimensions': [0.5]"), "instructions[1].dimensions",
     "found '.5'", "shardplan-graph"},
    {WITH("'op': 'reverse', 'operands': ['x'], 'dimensions': [{}]"), "instructions[1].dimensions",
     "found an object", "shardplan-graph"},
    {WITH("'op': 'reduce', 'operands': ['x', 'x'], 'dimensions': [], 'to_apply': 'sum'"),
     "instructions[1].to_apply", "no computation", "add, multiply"},
    {WITH("'op': 'reduce-window', 'window': {'strides': [1]}"), "instructions[1].window.strides",
     "unknown key", "'stride'"},
    {WITH("'op': 'reverse', 'operands': ['x']"), "instructions[1]", "needs dimensions", "along"},
    {WITH("'op': 'parameter'"), "instructions[1]", "needs a shape", "f32"},
    {WITH("'op': 'constant', 'shape': 'f32[]', 'operands': ['x']"), "instructions[1]", "no operands",
     "remove"},
};

START_TEST(fault_is_located)
{
    struct diag diag = test_graph_error(json(faults[_i].text));
    assert_contains(diag.message, faults[_i].message);
    assert_contains(diag.hint, faults[_i].hint);
    ck_assert_pstr_eq(diag.place.path, faults[_i].path);
}
END_TEST

SUITE(read_json_graph)
{
    tcase_add_test(tc, version_1_keeps_its_meaning);
    tcase_add_loop_test(tc, spellings_agree, 0, COUNT(spellings));
    tcase_add_test(tc, spec_may_be_pasted_from_a_plan);
    tcase_add_test(tc, free_text_stays_one_value);
    tcase_add_loop_test(tc, fault_is_located, 0, COUNT(faults));
}
