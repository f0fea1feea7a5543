/* Where reshards run: before or within a loop, and before, within or after a conditional. */
#include "shardplan/test/plans.h"

#define LOOP "testdata/graphs/loop.hlo --mesh 8 --gap 0 --profile " SLOW_DEVICE

START_TEST(unchanged_weights_are_gathered_before_the_loop)
{
    static const char *const flags[] = {"", "--memory-budget 4MiB", "--solver propagate"};
    json_t *plan = command_json(LOOP " %s", flags[_i]);
    ck_assert_str_eq(plan_reshards(plan), "w1:loop:all-gather w2:loop:all-gather");
    ck_assert_int_eq(plan_count(plan, "all-gather"), 2);
}
END_TEST

START_TEST(without_room_for_both_copies_they_are_gathered_each_trip)
{
    json_t *plan = command_json(LOOP " --memory-budget 2.5MiB %s", _i ? "--solver propagate" : "");
    ck_assert_str_eq(plan_reshards(plan), "w1:layers/body:all-gather w2:layers/body:all-gather");
    ck_assert_int_eq(plan_count(plan, "all-gather"), 14);
    ck_assert_double_le(plan_figure(plan, "peak_memory_bytes"), 2.5 * (1 << 20));
}
END_TEST

/* `outer` holds the conditional `inner`, whose branches are `first` (of a and b) and `second` (of a), and the
 * branch `third` (of a). Everything that a row does not pin is whole. */
static const struct {
    const char *split, *reshards;
} branchings[] = {
    /* Every branch needs a, and only one needs b. */
    {"--pin 'a=[x,-]'", "a:branches:all-gather"},
    {"--pin 'b=[x,-]'", "b:outer/inner/branch0:all-gather"},
    /* Both inner branches need a whole; the third has it split, and then gathers its result. */
    {"--pin 'a=[x,-]' --pin '*third=[x,-]'",
     "a:outer/branch0:all-gather outer/third:outer/branch1:all-gather"},
    /* All three end with the same gather. */
    {"--pin 'a=[x,-]' --pin 'b=[x,-]' --pin '*first=[x,-]' --pin '*second=[x,-]' --pin '*third=[x,-]'",
     "outer:branches:all-gather"},
};

START_TEST(branches_share_what_they_all_need)
{
    json_t *plan = command_json(
        "testdata/graphs/branches.mlir --mesh 8 --profile " SLOW_DEVICE " --pin 'a=[-,-]' --pin 'b=[-,-]' "
        "--pin '*first=[-,-]' --pin '*second=[-,-]' --pin '*third=[-,-]' --pin 'result=[-,-]' %s",
        branchings[_i].split);
    ck_assert_str_eq(plan_reshards(plan), branchings[_i].reshards);
    /* The costliest way through has one gather. */
    ck_assert_int_eq(plan_count(plan, "all-gather"), 1);
}
END_TEST

SUITE(hoist)
{
    tcase_add_loop_test(tc, unchanged_weights_are_gathered_before_the_loop, 0, 3);
    tcase_add_loop_test(tc, without_room_for_both_copies_they_are_gathered_each_trip, 0, 2);
    tcase_add_loop_test(tc, branches_share_what_they_all_need, 0, COUNT(branchings));
}
