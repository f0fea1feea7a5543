/* The names that StableHLO's locations give to ops, and what a pin makes of them. */
#include "shardplan/test/reports.h"

static const char PROGRAM[] =
    "#frame = loc(\"Block.__call__\"(\"model.py\":7:1))\n"
    "#named = loc(\"jit(f)/mlp/neg\"(#frame))\n"
    "func.func public @main(%w: tensor<8x8xf32> loc(\"p['mlp']\")) -> tensor<8x8xf32> {\n"
    "  %a = stablehlo.negate %w : tensor<8x8xf32> loc(#named)\n"
    "  %b = stablehlo.negate %a : tensor<8x8xf32> loc(\"neg:\"(#named))\n"
    "  %c = stablehlo.negate %b : tensor<8x8xf32> loc(callsite(#frame at #frame))\n"
    "  %d = stablehlo.negate %c : tensor<8x8xf32> loc(\"model.py\":9:1)\n"
    "  %e = call @inner(%d) : (tensor<8x8xf32>) -> tensor<8x8xf32> loc(\"jit(f)/head/jit(act)\")\n"
    "  %f = stablehlo.negate %e : tensor<8x8xf32> loc(unknown)\n"
    "  return %f : tensor<8x8xf32>\n"
    "}\n"
    "func.func private @inner(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {\n"
    "  %y = stablehlo.tanh %x : tensor<8x8xf32> loc(\"tanh\"(#frame))\n"
    "  return %y : tensor<8x8xf32>\n"
    "}\n";

START_TEST(an_op_has_its_name_and_not_its_stack)
{
    static const char *const labels[] = {"p['mlp']", "jit(f)/mlp/neg", "jit(f)/mlp/neg", NULL, NULL, "tanh",
                                         NULL};
    const struct report *plan = checked_plan(scratch_file("f.mlir", PROGRAM), "--mesh 2");
    ck_assert_int_eq(plan->values.count, COUNT(labels));
    for (int i = 0; i < COUNT(labels); i++)
        ck_assert_pstr_eq(plan->values.at[i].label, labels[i]);
}
END_TEST

START_TEST(a_report_names_the_calls_around_an_op)
{
    assert_contains(command_output("%s --mesh 2 --pin tanh=[x,-] --pin f=[-,-] --emit text",
                                   scratch_file("f.mlir", PROGRAM)),
                    "jit(f)/head/jit(act)/tanh");
}
END_TEST

START_TEST(a_glob_that_matches_an_argument_leaves_ops_alone)
{
    const char *graph = scratch_file("f.mlir", PROGRAM);
    const struct report *plan = checked_plan(graph, "--mesh 2 --pin a=[-,x] --pin *mlp*=[x,-]");
    ck_assert_str_eq(value_spec_text(plan, &plan->values.at[0]), "[x,-]");
    ck_assert_str_eq(value_spec_text(plan, &plan->values.at[1]), "[-,x]");
    plan = checked_plan(graph, "--mesh 2 --pin a=[-,x] --pin */mlp/*=[x,-]");
    ck_assert_str_eq(value_spec_text(plan, &plan->values.at[1]), "[x,-]");
}
END_TEST

SUITE(labels)
{
    tcase_add_test(tc, an_op_has_its_name_and_not_its_stack);
    tcase_add_test(tc, a_report_names_the_calls_around_an_op);
    tcase_add_test(tc, a_glob_that_matches_an_argument_leaves_ops_alone);
}
