/* The StableHLO reader, against the HLO reader and against MLIR's own generic form. */
#include <math.h>
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/ops/op.h"
#include "shardplan/read/graph.h"
#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"

/* A function of %m, %v, %s and %i, whose body defines %r. */
static const char *function(const char *body, const char *result)
{
    return arena_printf(test_arena,
                        "func.func @main(%%m: tensor<4x6xf32>, %%v: tensor<6xf32>, %%s: tensor<f32>, "
                        "%%i: tensor<4x1xi32>) -> %s {\n%s\nreturn %%r : %s\n}\n",
                        result, body, result);
}

static const char *computation(const char *body)
{
    return arena_printf(
        test_arena,
        "HloModule m\nadd { a = f32[] parameter(0) b = f32[] parameter(1) c = f32[] add(a, b) }\n"
        "ENTRY e { m = f32[4,6] parameter(0) v = f32[6] parameter(1) s = f32[] parameter(2)\n"
        "i = s32[4,1] parameter(3)\n%s }",
        body);
}

#define M "tensor<4x6xf32>"
#define V "tensor<6xf32>"
#define S "tensor<f32>"
#define I "tensor<4x1xi32>"
#define ADD "({ ^bb0(%a: " S ", %b: " S "): %c = mhlo.add %a, %b : " S " mhlo.return %c : " S " })"

static const struct {
    const char *mlir, *result, *hlo;
} twins[] = {
    {"%r = stablehlo.exponential_minus_one %m : " M, M, "r = f32[4,6] exponential-minus-one(m)"},
    {"%r = chlo.sinh %m : " M " -> " M, M, "r = f32[4,6] sinh(m)"},
    {"%r = stablehlo.custom_call @mhlo.erf(%m) {mhlo.attributes = {}} : (" M ") -> " M, M,
     "r = f32[4,6] erf(m)"},
    {"%r, %k = stablehlo.composite \"chlo.top_k\" %v {composite_attributes = {k = 6 : i64}, decomposition = "
     "@f} : (" V ") -> (" V ", tensor<6xi32>)",
     V, "t = (f32[6], s32[6]) topk(v), k=6 r = f32[6] get-tuple-element(t), index=0"},
    {"%r = \"mhlo.compare\"(%v, %v) {comparison_direction = \"LE\"} : (" V ", " V ") -> tensor<6xi1>",
     "tensor<6xi1>", "r = pred[6] compare(v, v), direction=LE"},
    {"%r = \"mhlo.broadcast_in_dim\"(%v) {broadcast_dimensions = dense<1> : tensor<1xi64>} : (" V ") -> " M,
     M, "r = f32[4,6] broadcast(v), dimensions={1}"},
    {"%r = stablehlo.broadcast %v, sizes = [4] : (" V ") -> " M, M,
     "r = f32[4,6] broadcast(v), dimensions={1}"},
    {"%n = stablehlo.constant dense<6> : tensor<1xi64> %r = stablehlo.dynamic_iota %n, dim = 0 : "
     "(tensor<1xi64>) -> " V,
     V, "r = f32[6] iota(), iota_dimension=0"},
    {"%r = stablehlo.slice %m [1:4:2, 0:5] : (" M ") -> tensor<2x5xf32>", "tensor<2x5xf32>",
     "r = f32[2,5] slice(m), slice={[1:4:2], [0:5]}"},
    {"%r = stablehlo.pad %v, %s, low = [-1], high = [2], interior = [1] : (" V ", " S ") -> tensor<12xf32>",
     "tensor<12xf32>", "r = f32[12] pad(v, s), padding=-1_2_1"},
    {"%r = stablehlo.dot %m, %v : (" M ", " V ") -> tensor<4xf32>", "tensor<4xf32>",
     "r = f32[4] dot(m, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}"},
    {"%r = stablehlo.dot_general %m, %v, batching_dims = [1] x [0], contracting_dims = [] x [] : (" M ", " V
     ") -> tensor<6x4xf32>",
     "tensor<6x4xf32>", "r = f32[6,4] dot(m, v), lhs_batch_dims={1}, rhs_batch_dims={0}"},
    {"%r = stablehlo.reduce(%m init: %s) applies stablehlo.add across dimensions = [0] : (" M ", " S
     ") -> " V,
     V, "r = f32[6] reduce(m, s), dimensions={0}, to_apply=add"},
    {"%r = \"mhlo.reduce_window\"(%m, %s) " ADD " {window_dimensions = dense<2> : tensor<2xi64>, "
     "padding = dense<[[1, 0], [0, 1]]> : tensor<2x2xi64>} : (" M ", " S ") -> " M,
     M, "r = f32[4,6] reduce-window(m, s), window={size=2x2 pad=1_0x0_1}, to_apply=add"},
    {"%r = \"stablehlo.gather\"(%m, %i) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], "
     "operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], "
     "index_vector_dim = 1>, "
     "slice_sizes = array<i64: 1, 1>}> : (" M ", " I ") -> tensor<4xf32>",
     "tensor<4xf32>",
     "r = f32[4] gather(m, i), offset_dims={}, collapsed_slice_dims={1}, operand_batching_dims={0}, "
     "start_indices_batching_dims={0}, start_index_map={1}, index_vector_dim=1, slice_sizes={1,1}"},
    {"%r = \"stablehlo.convolution\"(%m, %m) {dimension_numbers = #stablehlo.conv<raw "
     "input_feature_dimension = 1, "
     "kernel_input_feature_dimension = 1, output_batch_dimension = 1>} : (" M ", " M ") -> tensor<4x4xf32>",
     "tensor<4x4xf32>", "r = f32[4,4] convolution(m, m), dim_labels=bf_oi->fb"},
    {"%r = stablehlo.fft %v, type = RFFT, length = [6] : (" V ") -> tensor<4xcomplex<f32>>",
     "tensor<4xcomplex<f32>>", "r = c64[4] fft(v), fft_type=RFFT, fft_length={6}"},
    {"%r = \"stablehlo.all_reduce\"(%v) " ADD
     " {replica_groups = dense<[[0, 2, -1], [1, 3, 4]]> : tensor<2x3xi64>} : (" V ") -> " V,
     V, "r = f32[6] all-reduce(v), replica_groups={{0,2},{1,3,4}}, to_apply=add"},
    {"%r = \"stablehlo.collective_permute\"(%v) {source_target_pairs = "
     "dense<\"0x01000000000000000001000000000000\"> : "
     "tensor<1x2xi64>} : (" V ") -> " V,
     V, "r = f32[6] collective-permute(v), source_target_pairs={{1,256}}"},
};

/* A fingerprint covers ops, shapes, attributes and wiring. */
START_TEST(an_op_is_its_hlo_twin)
{
    ck_assert_str_eq(test_graph(function(twins[_i].mlir, twins[_i].result))->fingerprint,
                     test_graph(computation(twins[_i].hlo))->fingerprint);
}
END_TEST

START_TEST(generic_form_is_the_same_graph)
{
    const struct graph *pretty = test_graph_file("testdata/stablehlo/forms.mlir");
    const struct graph *generic = test_graph_file("testdata/stablehlo/forms_generic.mlir");
    ck_assert_str_eq(pretty->fingerprint, generic->fingerprint);
    ck_assert_str_eq(generic->name, "all forms");
    ck_assert_str_eq(generic->outputs[0].label, "sum");
    ck_assert(!generic->inputs[0].donated && generic->inputs[1].donated);
}
END_TEST

static const struct {
    const char *value, *type, *literal;
    bool is_uniform;
    double number;
} constants[] = {
    {"dense<-2.5e+00>", "f32", "-2.5e+00", true, -2.5},
    {"dense<0xFF800000>", "f32", "-inf", true, -INFINITY},
    {"dense<0x7C00>", "f16", "inf", true, INFINITY},
    {"dense<0x0001>", "f16", "5.96046448e-08", true, 5.96046448e-08},
    {"dense<true>", "i1", "true", true, 1},
    {"dense<(1.0,0.0)>", "complex<f32>", "(1.0, 0.0)", true, 1},
    {"dense<(0.0,1.0)>", "complex<f64>", "(0.0, 1.0)", false, 0},
    {"dense<7>", "2x3xi32", NULL, true, 7},
    {"dense<[[1, 2], [3, 4]]>", "2x2xi64", "{{1, 2}, {3, 4}}", false, 0},
    {"dense<[0x7FC0, 1.0]>", "2xbf16", "{nan, 1.0}", false, 0},
    {"dense<\"0x0000803F000000C0\">", "2xf32", "{1, -2}", false, 0},
    {"dense<\"0xFF01\">", "2xi8", "{-1, 1}", false, 0},
    {"dense<\"0xFFFF\">", "2xui8", "{255, 255}", true, 255},
    {"dense<0x7F>", "f8E4M3FN", NULL, false, 0},
    {"dense<>", "0xf32", NULL, false, 0},
    {"dense_resource<__elided__>", "64xf32", NULL, false, 0},
};

START_TEST(constant_is_decoded)
{
    const char *type = arena_printf(test_arena, "tensor<%s>", constants[_i].type);
    const char *body =
        arena_printf(test_arena, "%%r = stablehlo.constant %s : %s", constants[_i].value, type);
    const struct instr *constant = test_value(test_graph(function(body, type)), "r")->instr;
    ck_assert_pstr_eq(constant->literal, constants[_i].literal);
    ck_assert_int_eq(constant->is_uniform, constants[_i].is_uniform);
    ck_assert(constant->number == constants[_i].number);
}
END_TEST

static const struct {
    const char *type, *shape;
} types[] = {
    {"tensor<3x0xui4>", "u4[3,0]"},
    {"tensor<2 x 3 x si8>", "s8[2,3]"},
    {"tensor<2X3XBF16>", "bf16[2,3]"},
    {"tensor<2xf8E4M3B11FNUZ>", "f8e4m3b11fnuz[2]"},
    {"tensor<2xindex, #some.encoding<[1]>>", "s64[2]"},
    {"tensor<5x!quant.uniform<u8<0:200>:f32:0, {0.5:1, 2.0}>>", "u8[5]"},
    {"!mhlo.token", "token[]"},
};

START_TEST(type_has_its_shape)
{
    const struct graph *graph =
        test_graph(arena_printf(test_arena, "func.func @f(%%a: %s) { return }", types[_i].type));
    ck_assert_str_eq(shape_text(test_arena, test_value(graph, "a")->shape), types[_i].shape);
}
END_TEST

#define MESHES "sdy.mesh @none = <[], device_ids=[0]> sdy.mesh @grid = <[\"a\"=2, \"b\"=3]>\n"
#define NEGATE(attribute) "%r = stablehlo.negate %v {" attribute "} : " V

static const struct {
    const char *body, *annotation;
} annotations[] = {
    {"%r = sdy.sharding_constraint %v <@grid, [{\"a\", ?}]> : " V, "<@grid, [{\"a\", ?}]>"},
    {"%r = sdy.sharding_constraint %v <@none, [{}]> : " V, NULL},
    {"%r = sdy.reshard %v <mesh<[\"a\"=2]>, [{}]> : " V, "<mesh<[\"a\"=2]>, [{}]>"},
    {NEGATE("sdy.sharding = #sdy.sharding_per_value<[<@grid, [{\"b\"}]>]>"), "<@grid, [{\"b\"}]>"},
    {NEGATE("mhlo.sharding = \"{devices=[6]<=[6]}\""), "{devices=[6]<=[6]}"},
    {NEGATE("mhlo.sharding = \"\""), NULL},
    {"%q, %r = \"stablehlo.optimization_barrier\"(%m, %v) {mhlo.sharding = \"{{replicated}, "
     "{devices=[6]<=[6]}}\"} : (" M ", " V ") -> (" M ", " V ")",
     "{devices=[6]<=[6]}"},
    {"%r = stablehlo.custom_call @Sharding(%v) {backend_config = \"unspecified_dims=[0]\", mhlo.sharding = "
     "\"{replicated}\"} : (" V ") -> " V,
     "{replicated} unspecified_dims=[0]"},
    {"%r = call @annotated(%v) : (" V ") -> " V, "<@grid, [{\"a\"}]>"},
};

START_TEST(annotation_is_kept_as_written)
{
    const struct graph *graph = test_graph(arena_printf(
        test_arena, MESHES "%s%s", function(annotations[_i].body, V),
        "func.func private @annotated(%v: " V ") -> (" V " {sdy.sharding = #sdy.sharding<@grid, [{\"a\"}]>}) "
        "{ return %v : " V " }"));
    ck_assert_pstr_eq(region_return(graph->entry)->operands[0]->annotation.text, annotations[_i].annotation);
    ck_assert_str_eq(graph->mesh_symbol, "grid");
    ck_assert(graph->mesh.count == 2 && graph->mesh.at[1].size == 3);
}
END_TEST

START_TEST(signature_and_locations_are_read)
{
    const struct graph *graph = test_graph(
        "module @jit_f { func.func @main(%a: " V " {tf.aliasing_output = 1 : i32} loc(#name), %b: " V
        " {jax.arg_info = \"p[\\22k\\22]\"}, %c: " V " loc(\"caf\\C3\\A9\"), %d: " V " loc(\"\\FF\"), %e: " V
        " loc(\"f.py\":1:1)) -> (" V ", " V
        " {jax.result_info = \"new\", mhlo.sharding = \"{replicated}\"}) {\n"
        "  %r = stablehlo.abs %a : " V " loc(#op)\n return %b, %r : " V ", " V " loc(#cycle)\n} }\n"
        "#name = loc(\"w\")\n#inner = loc(\"model.py\":12:3 to :9)\n#cycle = loc(#cycle)\n"
        "#op = loc(\"jit(f)/abs\"(callsite(#inner at \"train.py\":1:1)))\n");
    const char *const labels[] = {"w", "p[\"k\"]", "café", "\\FF", NULL};
    for (int i = 0; i < COUNT(labels); i++)
        ck_assert_pstr_eq(region_parameter(graph->entry, i)->label, labels[i]);
    ck_assert(graph->inputs[0].donated && graph->outputs[0].tied == -1 && graph->outputs[1].tied == 0);
    ck_assert_str_eq(graph->outputs[1].label, "new");
    ck_assert_str_eq(graph->outputs[1].annotation.text, "{replicated}");
    const struct instr *abs = test_value(graph, "r")->instr;
    ck_assert_str_eq(abs->user_source.file, "model.py");
    ck_assert(abs->user_source.line == 12 && abs->place.line == 2 && abs->place.column == 3);
}
END_TEST

START_TEST(effects_and_unusual_ops_stay)
{
    const struct graph *graph = test_graph_file("testdata/stablehlo/effects.mlir");
    ck_assert_int_eq(graph->entry->parameter_count, 3);
    ck_assert_str_eq(test_value(graph, "fed#0")->instr->target, "stablehlo.infeed");
    ck_assert(test_value(graph, "sent")->instr->has_side_effect);
    ck_assert_int_eq(test_value(graph, "answer")->instr->operand_count, 2);
    ck_assert_str_eq(instr_extra(test_value(graph, "noise")->instr, "distribution"), "rng_uniform");
    ck_assert_str_eq(shape_text(test_arena, test_value(graph, "small")->shape), "s8[8,2]");
    ck_assert_int_eq(test_value(graph, "named/twice")->instr->op, OP_ADD);
}
END_TEST

START_TEST(quantized_sum_may_widen)
{
#define QUANTIZED(storage) "tensor<6x!quant.uniform<" storage ":f32, 0.5>>"
    const struct graph *graph =
        test_graph(function("%q = stablehlo.uniform_quantize %v : (" V
                            ") -> " QUANTIZED("i8") "\n%r = stablehlo.add %q, %q : (" QUANTIZED(
                                "i8") ", " QUANTIZED("i8") ") -> " QUANTIZED("i32"),
                            QUANTIZED("i32")));
    ck_assert(op_has(test_value(graph, "r")->instr->op, TRAIT_ELEMENTWISE));
    ck_assert_int_eq(shape_bytes(test_value(graph, "r")->shape), 24);
}
END_TEST

START_TEST(custom_call_has_its_rule)
{
    const struct graph *graph = test_graph_file("testdata/models/lapack_calls.mlir.gz");
    int calls = 0;
    EACH (instr, graph->instrs)
        if ((*instr)->op == OP_CUSTOM_CALL) {
            assert_contains((*instr)->rule_text, "#sdy.op_sharding_rule<([i, j, k]");
            calls += (int)attr_int(*instr, ATTR_NUM_BATCH_DIMS, 0);
        }
    ck_assert_int_eq(calls, 8);
}
END_TEST

START_TEST(near_miss_gets_a_warning)
{
    const char *path = scratch_file("typo.mlir", function("%r = stablehlo.negat %v : " V, V));
    struct command_result result = run_command("%s --mesh 2", path);
    ck_assert_int_eq(result.status, 0);
    assert_contains(result.err, "did you mean 'stablehlo.negate'?");
}
END_TEST

static const char *replaced(const char *text, const char *part, const char *by)
{
    struct text out = {.arena = test_arena};
    for (const char *at; (at = strstr(text, part)); text = at + strlen(part))
        text_printf(&out, "%.*s%s", (int)(at - text), text, by);
    text_put(&out, text);
    return text_string(&out);
}

static const struct {
    const char *part, *by;
} resavings[] = {
    {"\n", "\r\n"},
    {"\n", "\r"},
    {"\n", " // a \"note\n\n"},
    {" ", "\t"},
    {"xf32", "xF32"},
    {"// The ops", "WARNING: no GPU found (falling back)\n>>> print(lowered.as_text())\n// The ops"},
    {"module @", "module { func.func @test() { return } }\n// -----\nmodule @"},
};

START_TEST(resaved_file_is_the_same_graph)
{
    const char *clean = replaced(file_text("testdata/stablehlo/forms.mlir"), "all forms", "forms");
    ck_assert_str_eq(test_graph(replaced(clean, resavings[_i].part, resavings[_i].by))->fingerprint,
                     test_graph(clean)->fingerprint);
}
END_TEST

/* With a body, the error is on line 2 of function(). */
static const struct {
    const char *body, *whole, *message;
} faults[] = {
    {"%r = stablehlo.abs %v : tensor<6x?xf32>", .message = "dimension 1 of tensor<6x?xf32> is dynamic"},
    {"%r = stablehlo.abs %v : tensor<*xf32>", .message = "the rank of tensor<*xf32> is dynamic"},
    {"%r = stablehlo.abs %v : tensor<6xf33>", .message = "unknown element type 'f33'"},
    {"%r = stablehlo.abs %v : tensor<6f32>", .message = "expected 'x', found 'f32'"},
    {"%r = stablehlo.abs %v : tensor<6x>", .message = "expected an element type"},
    {"%r = stablehlo.abs %v : !torch.vtensor<[6],f32>", .message = "unknown type !torch.vtensor"},
    {"%r = stablehlo.abs %v : tensor<4294967296x4294967296xf32>", .message = "too large"},
    {"%r = stablehlo.abs %v : tensor<99999999999999999999xf32>", .message = "this number is too large"},
    {"%r = stablehlo.abs %v : tensor<6xf32]", .message = "expected '>', found ']'"},
    {"%r = stablehlo.abs %v %q = stablehlo.abs %v : " V, .message = "expected the ':'"},
    {"%r = stablehlo.abs\u00a0%v : " V, .message = "a no-break space"},
    {"%r = \033[1mstablehlo.abs %v : " V, .message = "colour code"},
    {"%r = stablehlo.abs %w : " V, .message = "%w is not defined"},
    {"%r = stablehlo.abs %v#1 : " V, .message = "%v#1 is not defined"},
    {"%r = stablehlo.abs % : " V, .message = "the name of a value"},
    {"%v = stablehlo.abs %v : " V, .message = "%v is defined twice"},
    {"%r:2 = stablehlo.abs %v : " V, .message = "names 2 results and has 1"},
    {"%r:9999999 = stablehlo.abs %v : " V, .message = "no op has as many results"},
    {"%r = stablehlo.abs %m : (" V ") -> " V, .message = "%m is " M ", and is used as " V},
    {"%r = stablehlo.abs %v : (" V ", " V ") -> " V, .message = "1 operands and 2 operand types"},
    {"%r = stablehlo.abs %m : " V, .message = "f32[4,6]"},
    {"%r = stablehlo.abs %v {a = \"b} : " V, .message = "does not end on its line"},
    {"%r = stablehlo.constant dense<[1.0, 2.0]> : " V, .message = "has 2 numbers, and its type holds 6"},
    {"%r = stablehlo.constant dense<[1.0, ...]> : " V, .message = "'...', which is not a number"},
    {"%r = stablehlo.custom_call @f() {mhlo.frontend_attributes = {num_batch_dims = }} : () -> " V,
     .message = "expected a value"},
    {"%r = stablehlo.constant : " V, .message = "needs one value"},
    {"%r = stablehlo.compare LESS, %v, %v : " V, .message = "no known kind"},
    {"%r = stablehlo.reverse %v, dims = [x] : " V, .message = "expected a whole number"},
    {"%r = stablehlo.convolution(%m, %m) : (" M ", " M ") -> " V, .message = "dimension numbers"},
    {"%r = stablehlo.dynamic_reshape %v, %i : (" V ", " I ") -> " V, .message = "%i is not a constant"},
    {"%r = \"stablehlo.map\"(%v) ({ ^bb0(%a: " S "): stablehlo.return %s : " S " }) : (" V ") -> " V,
     .message = "%s is not a constant"},
    {"%r = \"stablehlo.map\"(%v) ({ ^bb0(%a: " S "): }) : (" V ") -> " V,
     .message = "does not end with a return"},
    {"%r = \"stablehlo.map\"(%v) ({ ^bb0: ^bb1: }) : (" V ") -> " V, .message = "a second block"},
    {"%r = stablehlo.while(%a = %v, %b = %v) : " V " cond {} do {}", .message = "2 values and 1 types"},
    {"%r = stablehlo.get_tuple_element %v[0] : (" V ") -> " V, .message = "no such element"},
    {"%t = stablehlo.tuple %v : tuple<" M ">", .message = "does not suit its operands"},
    {"%r = call @mane(%v) : (" V ") -> " V, .message = "no body for a function @mane"},
    {"%r = call @main(%v) : (" V ") -> " V, .message = "'main' calls itself"},
    {"%r = \"stablehlo.custom_call\"(%v) : (" V ") -> " V, .message = "no target"},
    {"%shard = stablehlo.custom_call @SPMDFullToShardShape(%v) : (" V ") -> " V
     " %r = stablehlo.abs %shard : " V,
     .message = "lowered for GSPMD"},
    {"%r = stablehlo.custom_call @SPMDShardToFullShape(%v) : (" V ") -> " V, .message = "lowered for GSPMD"},
    {"%r = sdy.sharding_constraint %v <@mesh, [{}]> : " V, .message = "there is no mesh @mesh"},
    {NEGATE("mhlo.sharding = \"{{replicated}, {replicated}}\""), .message = "the number of shardings"},
    {"return %v : " V " %r = stablehlo.abs %v : " V, .message = "follows a return"},
    {.whole = "func.func @f(%a: " V ") -> " M " {\nreturn %a : " V " }", "does not return the types"},
    {.whole = "\nfunc.func @f(" V ") { return }", "an argument has no name"},
    {.whole = "func.func @f(%a: " V "\n{tf.aliasing_output = 0}) { return }", "no such result"},
    {.whole = "func.func @f() { return }\nfunc.func @f() { return }", "@f is defined twice"},
    {.whole = "\nfunc.func @f() { return } func.func @g() { return }", "no @main, and 2 public functions"},
    {.whole = "module { func.func @main() { return } }\nmodule { func.func @main() { return } }",
     "more than one"},
    {.whole = "module {\n%0 = stablehlo.iota dim = 0 : " V " }", "expected a function or a mesh"},
    {.whole = "module {\nsdy.mesh @m = <[\"x\"=0]> }", "cannot have this size"},
    {.whole = "module {\n\"sdy.mesh\"() {sym_name = \"m\"} : () -> () }", "no axes"},
    {.whole = "module {} #a = 1\nmodule {}", "expected the end of the file"},
    {.whole = "!t = tuple<>\nfunc.func @f(%a: tensor<2x!t>)", "cannot hold tuples"},
};

START_TEST(fault_is_located)
{
    struct diag diag = test_graph_error(faults[_i].body ? function(faults[_i].body, V) : faults[_i].whole);
    assert_contains(diag.message, faults[_i].message);
    ck_assert_int_eq(diag.place.line, 2);
}
END_TEST

START_TEST(cut_file_is_refused)
{
    const char *whole = file_text("testdata/stablehlo/forms.mlir");
    for (size_t length = (size_t)(strstr(whole, "func.func") - whole) + 9; length < strlen(whole) - 2;
         length += 13) {
        struct arena *arena = arena_new();
        struct diag diag = {.arena = arena};
        struct source source = {"cut", arena_strndup(arena, whole, length), length};
        ck_assert(!read_stablehlo(arena, &source, &diag) && diag.place.line > 0 && diag.hint);
        arena_free(arena);
    }
}
END_TEST

/* `part` is a format, of the numbers i + 1, i and i. */
static const char *repeated(const char *before, const char *part, int count, const char *after)
{
    struct text text = {.arena = test_arena};
    text_put(&text, before);
    for (int i = 0; i < count; i++)
        text_printf(&text, part, i + 1, i, i);
    text_put(&text, after);
    return text_string(&text);
}

#define CALLS_TWICE "func.func private @f%d() { call @f%d() : () -> () call @f%d() : () -> () return }\n"

static const struct {
    const char *before, *part;
    int count;
    const char *after, *message;
} excesses[] = {
    {"", "module {", 100000, "", "nested too deeply"},
    {"module attributes {a = ", "[", 100000, "", "nested too deeply"},
    {"func.func @f(%a: ", "tuple<", 100000, "", "nested too deeply"},
    {"func.func @f(%a: tensor<", "1x", 40, "f32>)", "dimensions"},
    {"!t0 = tuple<>\n", "!t%d = tuple<!t%d, !t%d>\n", 60, "func.func @main() { return }",
     "this tuple is too large"},
    {"func.func private @f0() { \"effect\"() : () -> () return }\n", CALLS_TWICE, 60,
     "func.func @main() { call @f60() : () -> () return }", "instructions"},
    {"func.func private @f0() { return }\n", CALLS_TWICE, 1000,
     "func.func @main() { call @f1000() : () -> () return }", "nested too deeply"},
};

START_TEST(excess_is_refused)
{
    const char *text =
        repeated(excesses[_i].before, excesses[_i].part, excesses[_i].count, excesses[_i].after);
    assert_contains(test_graph_error(text).message, excesses[_i].message);
}
END_TEST

START_TEST(long_chain_is_read)
{
    const char *text =
        repeated("func.func @main(%0: " V ") -> " V " {\n", "%%%d = stablehlo.add %%%d, %%%d : " V "\n",
                 50000, "return %50000 : " V " }");
    ck_assert_int_eq(test_graph(text)->instrs.count, 50002);
}
END_TEST

/* The work for an element does not count the whole tuple. */
START_TEST(wide_tuple_is_taken_apart)
{
    const char *type = repeated("!t = tuple<", V ", ", 3999, V ">\nfunc.func @main(%t: !t) {\n");
    const char *text =
        repeated(type, "%%%d = stablehlo.get_tuple_element %%t[%d] : (!t) -> " V "\n", 4000, "return }");
    ck_assert_int_eq(test_graph(text)->entry->parameter_count, 4000);
}
END_TEST

SUITE(stablehlo)
{
    tcase_add_loop_test(tc, an_op_is_its_hlo_twin, 0, COUNT(twins));
    tcase_add_test(tc, generic_form_is_the_same_graph);
    tcase_add_loop_test(tc, constant_is_decoded, 0, COUNT(constants));
    tcase_add_loop_test(tc, type_has_its_shape, 0, COUNT(types));
    tcase_add_loop_test(tc, annotation_is_kept_as_written, 0, COUNT(annotations));
    tcase_add_test(tc, signature_and_locations_are_read);
    tcase_add_test(tc, effects_and_unusual_ops_stay);
    tcase_add_test(tc, quantized_sum_may_widen);
    tcase_add_test(tc, custom_call_has_its_rule);
    tcase_add_test(tc, near_miss_gets_a_warning);
    tcase_add_loop_test(tc, resaved_file_is_the_same_graph, 0, COUNT(resavings));
    tcase_add_loop_test(tc, fault_is_located, 0, COUNT(faults));
    tcase_add_test(tc, cut_file_is_refused);
    tcase_add_loop_test(tc, excess_is_refused, 0, COUNT(excesses));
    tcase_add_test(tc, long_chain_is_read);
    tcase_add_test(tc, wide_tuple_is_taken_apart);
}
