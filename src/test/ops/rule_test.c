/* The rule of each op, as an einsum. `make test-xla` runs the same ops under XLA. */
#include "shardplan/ops/rule.h"

#include <string.h>

#include "shardplan/target/xla/faults.h"
#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"

static const struct {
    const char *file, *name, *rule;
} ops[] = {
    {"moves", "plus", "ab,ab->ab"},
    {"moves", "clamp", ",ab,->ab"},
    {"moves", "map", "ab,ab->ab"},
    {"moves", "bits", "ab->ab"},
    {"moves", "bytes", "ab->ab_"},
    {"moves", "iota", "->ab"},
    {"moves", "broadcast", "a->bac"},
    {"moves", "transpose", "abc->cab"},
    {"moves", "divided", "(ab)c->abc"},
    {"moves", "joined", "abc->(ab)c"},
    {"moves", "crossed", "(a_)_b->(a_)_b"},
    {"moves", "regrouped", "(ab)cd->a(bc)_d"},
    {"moves", "unit", "ab->_a_b"},
    {"moves", "reverse", "_ab->_ab"},
    {"moves", "slice", "abc->abc halo=a"},
    {"moves", "window", "_ab,,,->_ab"},
    {"moves", "update", "abc,_bc,,,->abc halo=a"},
    {"moves", "pad", "abc,->abc halo=a"},
    {"moves", "concatenate", "_ab,_ab->_ab"},
    {"moves", "sort", "ab_,ab_->ab_,ab_"},
    {"dots", "dot", "ab,bc->ac reduction=b"},
    {"dots", "batched", "abc,dac->abd reduction=c"},
    {"dots", "gradient", "abc,bad->cd reduction=a,b"},
    {"dots", "outer", "a,b->ab"},
    {"convolutions", "same", "abcd,__de->abce reduction=d halo=b,c"},
    {"convolutions", "pointwise", "abc,_cd->abd reduction=c"},
    {"convolutions", "dilated", "abc,db_->adc reduction=b halo=c"},
    {"convolutions", "kernel_gradient", "abc,abd->_cd reduction=a,b"},
    {"convolutions", "depthwise", "ab(cd),_d(c_)->ab(c_) reduction=d halo=b"},
    {"convolutions", "grouped", "__(__),__(__)->__(__)"},
    {"convolutions", "depthwise_gradient", "ab(c_),ab(c_)->__(c_) reduction=a,b"},
    {"reductions", "sum", "abc,->a reduction=b,c"},
    {"reductions", "sum_from_one", "a_,->a"},
    {"reductions", "largest", "ab,->a reduction=b"},
    {"reductions", "product", "ab,->a reduction=b"},
    {"reductions", "any", "ab,->a reduction=b"},
    {"reductions", "argmax", "abc,abc,,->a,a reduction=b,c"},
    {"reductions", "two_sums", "a_,a_,,->a,a"},
    {"reductions", "pool", "abc,->abc halo=b,c"},
    {"reductions", "tiled_pool", "a_,->a_"},
    {"reductions", "unpool", "a_b,a_b,->a_b halo=b"},
    {"reductions", "normalize", "ab,b,b,b,b->ab"},
    {"reductions", "batch_norm", "_a,a,a->_a,a,a"},
    {"indexing", "embed", "ab,cd_->cdb reduction=a"},
    {"indexing", "points", "ab,c_->c reduction=a,b"},
    {"indexing", "along", "ab,ac_->ac reduction=b"},
    {"indexing", "column", "abc,_->ab reduction=c"},
    {"indexing", "runs", "_ab,_c->c__b reduction=a"},
    {"indexing", "embed_gradient", "ab,cd_,cdb->ab reduction=c,d"},
    {"indexing", "along_gradient", "abc,ad_,adc->abc reduction=d"},
    {"indexing", "set_rows", "ab,__,_b->ab"},
    {"indexing", "two_tables", "ab,ab,__,_b,_b->ab,ab"},
    {"library", "topk", "a_->a_,a_"},
    {"library", "fft", "ab_->ab_"},
    {"library", "cholesky", "ab__->ab__"},
    {"library", "solve", "a__,a__->a__"},
    {"library", "lu", "a__->a__,a_,a"},
    {"library", "qr", "a__->a__,a_"},
    {"library", "uniform", ",->ab"},
    {"library", "random_bits", "_->_,__"},
};

static const char *notation_of(const struct instr *instr)
{
    struct rule rule = rule_of(test_arena, instr);
    xla_restrict_rule(&rule);
    return rule.known ? rule_notation(test_arena, &rule) : "no rule";
}

START_TEST(op_has_its_rule)
{
    const struct graph *graph =
        test_graph_file(arena_printf(test_arena, "testdata/ops/%s.hlo", ops[_i].file));
    ck_assert_str_eq(notation_of(test_instr(graph, ops[_i].name)), ops[_i].rule);
}
END_TEST

START_TEST(only_control_flow_and_unknown_ops_lack_a_rule)
{
    for (enum op op = 0; op < OP_COUNT; op++) {
        bool lacks = op == OP_WHILE || op == OP_CONDITIONAL || op == OP_RETURN || op == OP_CALL ||
                     op == OP_RESHARD || op == OP_UNKNOWN;
        ck_assert_msg((op_info(op)->rule == NULL) == lacks, "%s", op_info(op)->name);
    }
}
END_TEST

#define CALL(target) "custom-call(%s), custom_call_target=\"" target "\""

/* An op on parameters of these shapes, whose names take the place of %s. */
static struct instr *op_on(const char *shapes, const char *op)
{
    const char *lines = "", *names = "";
    for (int number = 0; *shapes; number++) {
        int length = (int)strcspn(shapes, " ");
        lines =
            arena_printf(test_arena, "%sp%d = %.*s parameter(%d)\n", lines, number, length, shapes, number);
        names = arena_printf(test_arena, "%s%sp%d", names, number ? ", " : "", number);
        shapes += length + (shapes[length] == ' ');
    }
    int before = (int)strcspn(op, "%");
    return test_instr(test_graph(arena_printf(test_arena, "ENTRY e {\n%sit = %.*s%s%s\n}", lines, before, op,
                                              names, op + before + 2)),
                      "it");
}

static const struct {
    const char *operands, *op, *rule;
} others[] = {
    {"f32[0,4]", "f32[4,0] reshape(%s)", "__->__"},
    {"f32[4,2] f32[8]", "(f32[4,2], f32[8]) opt-barrier(%s)", "ab,c->ab,c"},
    {"f32[16,8] f32[4,8,24] s32[4]",
     "f32[16,24] ragged-dot(%s), lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={0}, "
     "rhs_group_dims={0}",
     "ab,cbd,_->ad reduction=b,c"},
    {"f8e4m3fn[16,64] f8e4m3fn[64,8] f8e8m0fnu[16,2] f8e8m0fnu[2,1]",
     "bf16[16,8] scaled-dot(%s), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
     "ab,bc,ab,b_->ac reduction=b"},
    {"f32[20,8,5] f32[1,5,32]",
     "f32[5,8,32] convolution(%s), window={size=1 stride=2 lhs_dilate=2}, dim_labels=b0f_0io->b0f, "
     "batch_group_count=4",
     "(a_)__,__(a_)->__(a_)"},
    {"f32[8,4]", "f32[8,4] " CALL("mine"), "no rule"},
    {"f32[8,4,4]", "f32[8,4,4] " CALL("QrCode"), "no rule"},
    {"f32[8,4]", "(f32[8,4], s32[8,4]) " CALL("TopK"), "a_->a_,a_"},
    {"f32[32,8] s32[32,8] f32[] s32[]", "(f32[2,8], s32[2,8]) " CALL("ApproxTopK"), "_a,_a,,->_a,_a"},
    {"f32[8,4,4]", "(f32[8,4,4], f32[8,4]) " CALL("Eigh"), "a__->a__,a_"},
    {"f32[4,4]", "(f32[4,4], s32[]) " CALL("cusolver_potrf_ffi"), "__->__,"},
    {"bf16[2,128,16,64] bf16[2,128,4,64] bf16[2,128,4,64]",
     "(bf16[2,16,128,64], f32[2,16,128], u8[0]) " CALL("__cudnn$fmhaSoftmax"),
     "ab(cd)_,a_c_,a_c_->a(cd)b_,a(cd)b,_"},
    {"bf16[2,4,128,64] bf16[2,4,128,64] bf16[2,4,128,64]",
     "(bf16[2,4,128,64], u8[0]) " CALL("__cudnn$fmhaSoftmax"), "abc_,ab__,ab__->abc_,_"},
    {"bf16[2,4,128,64] bf16[2,4,128,64] bf16[2,4,128,64] bf16[1,4,128,128]",
     "(bf16[2,4,128,64], u8[0]) " CALL("__cudnn$fmhaScaleBiasSoftmax"), "abc_,ab__,ab__,_bc_->abc_,_"},
};

START_TEST(other_op_has_its_rule)
{
    ck_assert_str_eq(notation_of(op_on(others[_i].operands, others[_i].op)), others[_i].rule);
}
END_TEST

static const struct {
    const char *initial, *reducer;
    enum combiner combiner;
} reducers[] = {
    {"constant(0)", "add(a, b)", COMBINER_SUM},       {"convert(zero)", "add(b, a)", COMBINER_SUM},
    {"constant(2)", "add(a, b)", COMBINER_NONE},      {"parameter(1)", "add(a, b)", COMBINER_NONE},
    {"constant(0)", "add(a, a)", COMBINER_NONE},      {"constant(0)", "subtract(a, b)", COMBINER_NONE},
    {"constant(0)", "multiply(a, b)", COMBINER_NONE}, {"parameter(1)", "minimum(a, b)", COMBINER_OTHER},
};

START_TEST(reduce_splits_only_where_that_is_right)
{
    const struct graph *graph = test_graph(
        arena_printf(test_arena,
                     "r {\na = f32[] parameter(0)\nb = f32[] parameter(1)\nc = f32[] %s\n}\n"
                     "ENTRY e {\nx = f32[8] parameter(0)\nzero = s32[] constant(0)\ninitial = f32[] %s\n"
                     "it = f32[] reduce(x, initial), dimensions={0}, to_apply=r\n}",
                     reducers[_i].reducer, reducers[_i].initial));
    ck_assert_int_eq(combiner_of(test_instr(graph, "it")), reducers[_i].combiner);
}
END_TEST

static struct instr *call_with_rule(const char *text)
{
    struct instr *call = op_on("f32[2,8,4] f32[2,4,4]", "(f32[2,8,4], f32[2]) " CALL("mine"));
    call->rule_text = text;
    return call;
}

static const struct {
    const char *text, *rule;
} good_texts[] = {
    {"bik,bkj->bij,b", "abc,acd->abd,a reduction=b,c,d"},
    {" bik, bkj -> bij, b whole=k,i", "a__,a_b->a_b,a reduction=b"},
    {"...ik,...kk->...ik,...", "ab_,a__->ab_,a reduction=b"},
    {"b__,b__->b__,b", "a__,a__->a__,a"},
    {"#sdy.op_sharding_rule<([i, j, k], [i, l, m])->([i, n, o], [i]) {i=2, j=8, k=4, l=4, m=4, n=8, o=4}, "
     "custom>",
     "a__,a__->a__,a"},
    {"#sdy.op_sharding_rule<([i, jz_1, k], [i, k, l])->([i, jz_1, l], [i]) {i=2, j=2, k=4, l=4, z_1=4} "
     "reduction={k} need_replication={l}>",
     "a(bc)d,ad_->a(bc)_,a reduction=d"},
};

START_TEST(rule_text_is_read)
{
    struct diag diag = {.arena = test_arena};
    const struct instr *call = call_with_rule(good_texts[_i].text);
    ck_assert_msg(rule_text_check(test_arena, call, NOWHERE, &diag), "%s", diag.message);
    ck_assert_str_eq(notation_of(call), good_texts[_i].rule);
}
END_TEST

static const struct {
    const char *text, *message;
} bad_texts[] = {
    {"", "expected '->' but found its end"},
    {"bik->bij,b", "it has 2 operands"},
    {"bik,bkj->bij,b,b", "it has 2 results"},
    {"bi,bkj->bij,b", "operand 0 has 3 dimensions"},
    {"bik,bij->bij,b", "'i' stands for dimensions of sizes 8 and 4"},
    {"b1k,bkj->bij,b", "expected a letter but found '1k"},
    {"bik,bkj->bij,b whole=q", "no dimension is called 'q'"},
    {"bik,bkj->bij,b k", "expected nothing more but found 'k'"},
    {"([i, j], [i, k, l])->([i, j, l], [i])", "operand 0 has 3 dimensions"},
    {"([i, j, k], [i, k, l])->([i, j, l], [i]) {i=2, j=9, k=4, l=4}", "the sizes of its factors"},
    {"([i, j, k], [i, k, l])->([i, j, l], [i]) {i=2", "expected '}'"},
};

START_TEST(bad_rule_text_is_refused_and_is_no_rule)
{
    struct diag diag = {.arena = test_arena};
    const struct instr *call = call_with_rule(bad_texts[_i].text);
    ck_assert(!rule_text_check(test_arena, call, (struct place){.file = "pins.yaml", .line = 3}, &diag));
    assert_contains(diag.message, bad_texts[_i].message);
    ck_assert_int_eq(diag.place.line, 3);
    ck_assert_ptr_nonnull(diag.hint);
    ck_assert_str_eq(notation_of(call), "no rule");
}
END_TEST

SUITE(rule)
{
    tcase_add_loop_test(tc, op_has_its_rule, 0, COUNT(ops));
    tcase_add_test(tc, only_control_flow_and_unknown_ops_lack_a_rule);
    tcase_add_loop_test(tc, other_op_has_its_rule, 0, COUNT(others));
    tcase_add_loop_test(tc, reduce_splits_only_where_that_is_right, 0, COUNT(reducers));
    tcase_add_loop_test(tc, rule_text_is_read, 0, COUNT(good_texts));
    tcase_add_loop_test(tc, bad_rule_text_is_refused_and_is_no_rule, 0, COUNT(bad_texts));
}
