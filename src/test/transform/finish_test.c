/* Inlining, captures, dead code, names, fingerprints and the limits on a program. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"
#include "shardplan/test/suite.h"

#define SQUARE "square { p = f32[4] parameter(0) q = multiply(p, p) }\n"
#define STATE                                                                                                \
    "s = (s32[], f32[4], f32[4]) parameter(0) i = get-tuple-element(s), index=0 "                            \
    "u = get-tuple-element(s), index=1 v = get-tuple-element(s), index=2 "
#define LOOP(body, result)                                                                                   \
    "test { " STATE "n = s32[] constant(3) t = compare(i, n), direction=LT }\n"                              \
    "step { " STATE "j = add(i, i) " body " }\n"                                                             \
    "ENTRY e { z = s32[] parameter(0) a = f32[4] parameter(1) b = negate(a) t = tuple(z, a, b) "             \
    "w = while(t), condition=test, body=step r = get-tuple-element(w), index=" result " }"
#define TEST "w/s#0 w/s#1 w/n w/t(w/s#0,w/n) (w/t)"

/* Each instruction's results and operands, by name. */
static const char *outline(const struct graph *graph)
{
    struct text text = {.arena = test_arena};
    EACH (at, graph->instrs) {
        const struct instr *instr = *at;
        text_put(&text, text.length ? " " : "");
        for (int i = 0; i < instr->result_count; i++)
            text_printf(&text, "%s%s", i ? "," : "", instr->results[i].name);
        for (int i = 0; i < instr->operand_count; i++)
            text_printf(&text, "%s%s", i ? "," : "(", instr->operands[i]->name);
        text_put(&text, instr->operand_count ? ")" : "");
    }
    return text_string(&text);
}

static const struct {
    const char *hlo, *want;
} finished[] = {
    {SQUARE "ENTRY e { x = f32[4] parameter(0) a = call(x), to_apply=square b = fusion(a), calls=square }",
     "x a/q(x,x) b/q(a/q,a/q) (b/q)"},
    {"ENTRY e { y = f32[4] parameter(1) x = f32[4] parameter(0) dead = add(x, y) ROOT r = negate(x) }",
     "x y r(x) (r)"},
    {"ENTRY e { ROOT c = negate(b) b = negate(a) a = f32[4] parameter(0) }", "a b(a) c(b) (c)"},
    {"ENTRY e { x = f32[4] parameter(0) n = negate(x) "
     "p = () custom-call(n), custom_call_target=\"print\", custom_call_has_side_effect=true "
     "q = f32[4] custom-call(x), custom_call_target=\"pure\" ROOT r = abs(x) }",
     "x n(x) (n) r(x) (r)"},
    /* An unchanged slot becomes a capture, also through a call. */
    {LOOP("m = add(u, v) r = tuple(j, m, v)", "1"),
     "z a b(a) w#0,w#1(z,a) " TEST " w/s#0.1 w/s#1.1 w/j(w/s#0.1,w/s#0.1) w/m(w/s#1.1,b) (w/j,w/m) (w#1)"},
    {"same { p = f32[4] parameter(0) }\n" LOOP("k = call(v), to_apply=same m = abs(u) r = tuple(j, m, k)",
                                               "2"),
     "z a b(a) (b)"},
    /* A slot that only feeds itself is dead. */
    {LOOP("m = abs(u) o = abs(v) r = tuple(j, m, o)", "1"),
     "z a w#0,w#1(z,a) " TEST " w/s#0.1 w/s#1.1 w/j(w/s#0.1,w/s#0.1) w/m(w/s#1.1) (w/j,w/m) (w#1)"},
    {"both { p = f32[4] parameter(0) m = abs(p) n = negate(p) r = tuple(m, n) }\n"
     "ENTRY e { k = s32[] parameter(0) x = f32[4] parameter(1) y = f32[4] parameter(2) "
     "c = conditional(k, x, y), branch_computations={both, both} r = get-tuple-element(c), index=1 }",
     "k x y c#1(k) c/n(x) (c/n) c/n.1(y) (c/n.1) (c#1)"},
    /* An annotation outlives the call that carried it. */
    {SQUARE "ENTRY e { x = f32[4] parameter(0) a = call(x), to_apply=square, sharding={replicated} }",
     "x a/q(x,x) a(a/q) (a)"},
};

START_TEST(graph_is_finished)
{
    ck_assert_str_eq(outline(test_graph(finished[_i].hlo)), finished[_i].want);
}
END_TEST

START_TEST(swapped_slots_both_stay)
{
    ck_assert_int_eq(test_value(test_graph(LOOP("r = tuple(j, v, u)", "1")), "w#1")->instr->result_count, 3);
}
END_TEST

START_TEST(uses_are_listed_in_order)
{
    const struct value *x =
        test_value(test_graph("ENTRY e { x = f32[4] parameter(0) y = abs(x) z = subtract(y, x) }"), "x");
    ck_assert_int_eq(x->uses.count, 2);
    ck_assert_str_eq(x->uses.at[0].instr->name, "y");
    ck_assert_str_eq(x->uses.at[1].instr->name, "z");
    ck_assert_int_eq(x->uses.at[1].operand, 1);
}
END_TEST

START_TEST(reducer_adopts_a_constant)
{
    const struct graph *graph =
        test_graph("func.func @main(%x: tensor<4xf32>, %s: tensor<f32>) -> tensor<f32> {\n"
                   "  %c = stablehlo.constant dense<2.0> : tensor<f32>\n"
                   "  %r = \"stablehlo.reduce\"(%x, %s) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):\n"
                   "    %m = stablehlo.add %a, %c : tensor<f32>\n"
                   "    stablehlo.return %m : tensor<f32> }) {dimensions = array<i64: 0>}"
                   " : (tensor<4xf32>, tensor<f32>) -> tensor<f32>\n"
                   "  return %r : tensor<f32> }");
    const struct region *reducer = test_value(graph, "r")->instr->applied[0];
    const struct instr *constant = region_return(reducer)->operands[0]->instr->operands[1]->instr;
    ck_assert_ptr_eq(constant->region, reducer);
    ck_assert_double_eq(constant->number, 2);
}
END_TEST

static const char *fingerprint(const char *reducer, const char *shape, const char *initial, const char *rest)
{
    return test_graph(arena_printf(test_arena,
                                   "f { a = f32[] parameter(0) b = f32[] parameter(1) c = %s }\n"
                                   "ENTRY e { x = %s parameter(0) z = f32[] constant(%s) %s, to_apply=f }",
                                   reducer, shape, initial, rest))
        ->fingerprint;
}

START_TEST(fingerprint_covers_meaning_only)
{
    const char *rows = "r = reduce(x, z), dimensions={0}",
               *base = fingerprint("add(a, b)", "f32[4,4]", "0", rows);
    ck_assert_str_eq(base, fingerprint("add(a, b)", "f32[4,4]{0,1}", "0.0",
                                       "other = reduce(x, z), dimensions={0}, metadata={op_name=\"n\"}"));
    ck_assert_str_ne(base, fingerprint("maximum(a, b)", "f32[4,4]", "0", rows));
    ck_assert_str_ne(base, fingerprint("add(b, a)", "f32[4,4]", "0", rows));
    ck_assert_str_ne(base, fingerprint("add(a, b)", "f32[8,4]", "0", rows));
    ck_assert_str_ne(base, fingerprint("add(a, b)", "f32[4,4]", "1", rows));
    ck_assert_str_ne(base, fingerprint("add(a, b)", "f32[4,4]", "0", "r = reduce(x, z), dimensions={1}"));
}
END_TEST

/* Each level calls the one below, once or twice. */
static const char *tower(int levels, bool doubles)
{
    struct text text = {.arena = test_arena};
    text_put(&text, "f0 { p = f32[4] parameter(0) n = negate(p) }\n");
    for (int i = 1; i <= levels; i++)
        text_printf(&text,
                    "%sf%d { p = f32[4] parameter(0) a = call(p), to_apply=f%d b = call(a), to_apply=f%d }\n",
                    i == levels ? "ENTRY " : "", i, i - 1, doubles ? i - 1 : 0);
    return text_string(&text);
}

START_TEST(limits_are_enforced)
{
    ck_assert_int_eq(test_graph(tower(10, true))->instrs.count, 1024 + 2);
    ck_assert_int_eq(test_graph(tower(MAX_NESTING, false))->instrs.count, MAX_NESTING + 3);
    assert_contains(test_graph_error(tower(60, true)).message, "over 2000000 instructions");
    assert_contains(test_graph_error(tower(MAX_NESTING + 1, false)).message, "nested too deeply");
    assert_contains(test_graph_error("f { p = f32[] parameter(0) r = f32[] call(p), to_apply=f }\n"
                                     "ENTRY e { p = f32[] parameter(0) r = f32[] call(p), to_apply=f }")
                        .message,
                    "'f' calls itself");
}
END_TEST

START_TEST(tuples_cannot_double_without_end)
{
    struct text text = {.arena = test_arena};
    text_printf(&text, "ENTRY e { t0 = %s parameter(0)\n", _i ? "()" : "f32[]");
    for (int i = 1; i <= 60; i++)
        text_printf(&text, "t%d = tuple(t%d, t%d)\n", i, i - 1, i - 1);
    text_put(&text, "}");
    assert_contains(test_graph_error(text_string(&text)).message, "over 2000000");
}
END_TEST

/* Listed backwards, so that a reader which recursed would run out of stack. */
START_TEST(long_chain_is_read)
{
    enum { LENGTH = 100000 };
    struct text text = {.arena = test_arena};
    text_put(&text, "ENTRY e { ROOT ");
    for (int i = LENGTH; i > 0; i--)
        text_printf(&text, "v%d = tanh(v%d)\n", i, i - 1);
    text_put(&text, "v0 = f32[8] parameter(0) }");
    const struct graph *graph = test_graph(text_string(&text));
    ck_assert_int_eq(graph->instrs.count, LENGTH + 2);
    ck_assert_str_eq(graph->instrs.at[7]->name, "v7");
}
END_TEST

SUITE(finish)
{
    tcase_add_loop_test(tc, graph_is_finished, 0, COUNT(finished));
    tcase_add_test(tc, swapped_slots_both_stay);
    tcase_add_test(tc, uses_are_listed_in_order);
    tcase_add_test(tc, fingerprint_covers_meaning_only);
    tcase_add_test(tc, reducer_adopts_a_constant);
    tcase_add_test(tc, limits_are_enforced);
    tcase_add_loop_test(tc, tuples_cannot_double_without_end, 0, 2);
    tcase_add_test(tc, long_chain_is_read);
}
