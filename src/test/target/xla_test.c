/* Each split that XLA gets wrong is out of reach, and its harmless neighbour is not. */
#include "shardplan/test/plans.h"

#define REDUCE(type, op, start, rows)                                                                        \
    "HloModule m f { a = " type "[] parameter(0)  b = " type "[] parameter(1)  c = " op "(a, b) }\n"         \
    "ENTRY e { x = " type "[" rows ",1] parameter(0)  s = " type "[] constant(" start ")"                    \
    " y = reduce(x, s), dimensions={0}, to_apply=f }"

static const struct {
    const char *program;
    bool splits; /* whether the op can read x as [x,-] */
} cases[] = {
    {REDUCE("f32", "maximum", "0", "8"), false},
    {REDUCE("f32", "maximum", "0", "16"), true},
    {REDUCE("f32", "maximum", "-inf", "8"), true},
    {REDUCE("f32", "minimum", "-inf", "8"), false},
    {REDUCE("s32", "minimum", "2147483647", "8"), true},
    {REDUCE("s8", "maximum", "-128", "8"), true},
    {REDUCE("pred", "and", "false", "8"), false},
    {REDUCE("pred", "or", "false", "64"), true},
    {REDUCE("s32", "or", "0", "64"), false},
    {REDUCE("u8", "and", "255", "64"), false},
};

START_TEST(a_faulty_split_is_not_offered)
{
    const char *graph = scratch_file("graph", cases[_i].program);
    /* With no way to gather, there is a plan only if the op can read the operand as it lies. */
    struct command_result result =
        run_command("%s --mesh 8 --pin x=[x,-] --forbid all-gather,all-to-all", graph);
    ck_assert_int_eq(result.status, cases[_i].splits ? 0 : 3);
}
END_TEST

SUITE(xla_faults)
{
    tcase_add_loop_test(tc, a_faulty_split_is_not_offered, 0, COUNT(cases));
}
