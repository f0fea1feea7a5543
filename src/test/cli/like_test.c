/* --like: which arrays of two programs are the same, and what is said of the rest. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/test/edit.h"
#include "shardplan/test/reports.h"

/* Each word is an argument's label, with :TYPE after it unless that is 8x8xf32. All are read, in reverse
 * order. A word after > is the label of a result, which is made from nothing. */
static const char *program(const char *name, const char *words)
{
    struct text arguments = {.arena = test_arena}, body = arguments, results = arguments,
                returned = arguments, types = arguments, reads = arguments;
    int n = 0;
    for (char *word = strtok(arena_printf(test_arena, "%s", words), " "); word;
         word = strtok(NULL, " "), n++) {
        char *colon = strchr(word, ':');
        const char *type = arena_printf(test_arena, "tensor<%s>", colon ? colon + 1 : "8x8xf32");
        bool is_result = *word == '>';
        if (colon)
            *colon = '\0';
        if (is_result) {
            text_printf(&body, "%%r%d = stablehlo.iota dim = 0 : %s\n", n, type);
        } else {
            text_printf(&arguments, "%s%%a%d: %s loc(\"%s\")", arguments.length ? ", " : "", n, type, word);
            const char *later = text_string(&reads);
            reads = (struct text){.arena = test_arena};
            text_printf(&reads, "%%r%d = stablehlo.negate %%a%d : %s\n%s", n, n, type, later);
        }
        text_printf(&results, "%s%s {jax.result_info = \"%s\"}", n ? ", " : "", type,
                    is_result ? word + 1 : arena_printf(test_arena, "%s%d", name, n));
        text_printf(&returned, "%s%%r%d", n ? ", " : "", n);
        text_printf(&types, "%s%s", n ? ", " : "", type);
    }
    return scratch_file(
        name,
        arena_printf(test_arena, "module @%s { func.func public @main(%s) -> (%s) {\n%s%sreturn %s : %s } }",
                     name, text_string(&arguments), text_string(&results), text_string(&reads),
                     text_string(&body), text_string(&returned), text_string(&types)));
}

/* The other plan's arrays get these in turn. The planner would choose none of them by itself. */
static const char *const SPECS[] = {"[y*x,-]", "[-,y*x]", "[y,-]", "[-,x]"};

static const char *other_plan(const char *words)
{
    struct text pins = {.arena = test_arena};
    int n = 0;
    for (const char *at = words; *at; at += strcspn(at, " "), at += *at == ' ') {
        at += *at == '>';
        text_printf(&pins, " --pin \"%.*s=%s\"", (int)strcspn(at, " :"), at, SPECS[n++]);
    }
    return scratch_file("other.json",
                        command_output("%s --mesh 2x2%s", program("other", words), text_string(&pins)));
}

/* `from` has, for each of our words, the position of the word whose spec it must get, or - for none. */
static const struct {
    const char *theirs, *ours, *from, *unmatched;
} cases[] = {
    {"p['a'] p['b']", "p['b'] p['a']", "10", NULL},
    {"s.params['a'] s.params['b']", "weights['b'] weights['a']:8x8xbf16", "10", NULL},
    {"p['a'] x", "p['a'] x:4x8xf32", "0-", "1 of 2 arguments"},
    {"s['m']['w'] s['v']['w'] s['z']['w']", "p['w']", "2", NULL}, /* the one that is read first */
    {"p['w'] o.mu['w'] o.nu['w']", ">result[0].nu['w'] >result[0].mu['w'] >result[1]['w']", "210", NULL},
    {"p['w'] m['w'] v['w']", ">result[0]['w'] >result[1]['w'] >result[2]['w']", "012", NULL},
    {"p['w'] >result[0][3]['k']", "p['w'] cache[3]['k']", "01", NULL},
    {"m['layer_0']['w'] p['layer_0']['w']", "q['layer_0']['w'] q['layer_1']['w']", "1-",
     "q['layer_1']['w'] ["},
    {"p['old']['w'] p['b'] >result['old']['w']", "p['new']['w'] p['b']", "-1", "p['new']['w'] ["},
    {"p['w']", ">result['w'] >result['extra']", "0-", "1 of 2 results"},
};

START_TEST(arrays_are_matched_by_label_and_shape)
{
    const struct report *plan =
        checked_plan(program("ours", cases[_i].ours), "--mesh 2x2 --like %s", other_plan(cases[_i].theirs));
    int matched = 0;
    for (int i = 0; cases[_i].from[i]; i++) {
        if (cases[_i].from[i] == '-')
            continue;
        matched++;
        ck_assert_str_eq(
            value_spec_text(plan, plan->inputs.count ? &plan->inputs.at[i] : &plan->outputs.at[i]),
            SPECS[cases[_i].from[i] - '0']);
    }
    ck_assert_int_eq(plan->options->pins.count, matched);
    ck_assert_int_eq(plan->warnings.count, cases[_i].unmatched != NULL);
    if (cases[_i].unmatched)
        assert_contains(arena_printf(test_arena, "%s [", plan->warnings.at->message), cases[_i].unmatched);
}
END_TEST

START_TEST(a_pin_wins)
{
    const struct report *plan =
        checked_plan(program("ours", "a b"), "--mesh 2x2 --pin a=[x,y] --like %s", other_plan("a b"));
    assert_input_specs(plan, "a0=[x,y] a1=[-,y*x]");
}
END_TEST

START_TEST(a_plan_of_no_use_is_refused)
{
    const char *other = other_plan("a"), *ours = program("ours", "b");
    struct command_result result = run_command("%s --mesh 2x2 --like %s", ours, other);
    ck_assert_int_eq(result.status, 2);
    assert_contains(result.err, "it has a;");
    result = run_command("%s --mesh 4 --like %s", ours, other);
    ck_assert_int_eq(result.status, 2);
    assert_contains(result.err, "give --mesh x=2,y=2");
    ck_assert_int_eq(run_command("%s --mesh 2x2 --like %s", ours, ours).status, 2);
}
END_TEST

START_TEST(check_and_diff_explain_reordered_arguments_alike)
{
    const char *old = other_plan("a b:4x8xf32"), *graph = program("ours", "b:4x8xf32 a");
    const char *new = scratch_file("new.json", command_output("%s --mesh 2x2 --like %s", graph, old));
    struct command_result check = run_command("check %s %s", graph, old),
                          diff = run_command("diff %s %s", old, new);
    const char *words = "the arguments are reordered (2 have moved, such as b from position 1 to 0)";
    ck_assert(check.status == 1 && diff.status == 1);
    assert_contains(check.err, words);
    assert_contains(diff.out, words);
    ck_assert_int_eq(count_occurrences(diff.out, "parameter"), 0);
}
END_TEST

START_TEST(diff_lists_changed_arguments_before_added_ones)
{
    const char *old = other_plan("a b"), *graph = program("ours", "c:2x8xf32 a z");
    const char *new =
        scratch_file("new.json", command_output("%s --mesh 2x2 --pin z=[-,y*x] --pin a=[x,-]", graph));
    const char *out = run_command("diff %s %s", old, new).out;
    const char *changed = strstr(out, "changed  a ("), *added = strstr(out, "added    c (");
    ck_assert_msg(changed && added && changed < added, "%s", out);
    assert_contains(out, "renamed  z (f32[8,8] parameter):  was b");
}
END_TEST

SUITE(like)
{
    tcase_add_loop_test(tc, arrays_are_matched_by_label_and_shape, 0, COUNT(cases));
    tcase_add_test(tc, a_pin_wins);
    tcase_add_test(tc, a_plan_of_no_use_is_refused);
    tcase_add_test(tc, check_and_diff_explain_reordered_arguments_alike);
    tcase_add_test(tc, diff_lists_changed_arguments_before_added_ones);
}
