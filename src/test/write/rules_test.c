/* Partition rules, matched by the C library's regular expressions against the plan that they came from. */
#include <regex.h>
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/report/patterns.h"
#include "shardplan/test/edit.h"
#include "shardplan/test/reports.h"

/* POSIX spells the classes otherwise. A match that starts a word follows the start or another character. */
static bool matches(const char *expression, const char *path)
{
    static const char *const spellings[][2] = {
        {".*\\b", "(^|[^A-Za-z0-9_])"}, {"\\W", "[^A-Za-z0-9_]"}, {"\\d", "[0-9]"}};
    struct text posix = {.arena = test_arena};
    while (*expression) {
        int i = 0;
        while (i < COUNT(spellings) && strncmp(expression, spellings[i][0], strlen(spellings[i][0])) != 0)
            i++;
        text_put(&posix, i < COUNT(spellings) ? spellings[i][1] : (const char[]){*expression, '\0'});
        expression += i < COUNT(spellings) ? strlen(spellings[i][0]) : 1;
    }
    regex_t compiled;
    ck_assert_int_eq(regcomp(&compiled, text_string(&posix), REG_EXTENDED | REG_NOSUB), 0);
    bool found = regexec(&compiled, path, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static const char *const plans[] = {"gpt2_train.hlo.gz", "gpt2_train.hlo.gz --solver random",
                                    "gpt2_train.hlo.gz --batch-axis x --zero 1", "mlp_infer.hlo.gz"};

START_TEST(every_argument_has_rules_of_its_own_spec_only)
{
    const char *command =
        arena_printf(test_arena, "testdata/models/%s --mesh 2x2 --profile " SLOW_DEVICE, plans[_i]);
    json_t *plan = parse_json(command_output("%s", command)), *input, *rule,
           *rules = parse_json(command_output("%s --emit rules", command));
    size_t i, r;
    json_array_foreach (json_object_get(plan, "inputs"), i, input) {
        const char *label = json_string_value(json_object_get(input, "label"));
        label = label ? label : json_string_value(json_object_get(input, "name"));
        int found = 0;
        json_array_foreach (json_object_get(rules, "parameters"), r, rule) {
            if (!matches(json_string_value(json_object_get(rule, "match")), label))
                continue;
            found++;
            ck_assert_msg(json_equal(json_object_get(rule, "spec"), json_object_get(input, "spec")), "%s",
                          label);
        }
        ck_assert_msg(found, "no rule for %s", label);
    }
    ck_assert_uint_gt(json_array_size(json_object_get(rules, "constraints")), 0);
}
END_TEST

static const struct {
    struct fold_name names[4];
    const char *patterns;
} cases[] = {
    {{{"p['l_0']['q']", "a"}, {"p['l_1']['k']", "a"}, {"mu/l_0/q", "a"}, {"p['l_0']['o']", "b"}},
     ".*\\b(q|k)\\W*$ .*\\bo\\W*$ "},
    {{{"p.l_0.w", "a"}, {"p.l_1.w", "a"}, {"p.head.w", "b"}, {"p.head.w", "c"}},
     ".*\\bl_\\d+\\W+w\\W*$ .*\\bhead\\W+w\\W*$ "},
    {{{"p[0].w", "a"}, {"p[1].w", "b"}, {"p[10].w", "a"}, {"w", "c"}},
     ".*\\b(0|10)\\W+w\\W*$ .*\\b1\\W+w\\W*$ ^\\W*w\\W*$ "},
};

START_TEST(patterns_are_as_short_as_the_kinds_allow)
{
    struct folds folds = path_patterns(test_arena, cases[_i].names, COUNT(cases[_i].names));
    struct text all = {.arena = test_arena};
    EACH (fold, folds)
        text_printf(&all, "%s ", fold->pattern);
    ck_assert_str_eq(text_string(&all), cases[_i].patterns);
}
END_TEST

START_TEST(a_product_is_constrained_as_the_plan_reads_and_makes_it)
{
    const char *graph = scratch_file(
        "m.hlo", "HloModule m\nENTRY e {\n x = f32[64,16] parameter(0)\n"
                 " w = bf16[16,32] parameter(1)\n c = f32[16,32] convert(w)\n"
                 " h = f32[64,32] dot(x, c), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n}");
    const char *rules = command_output(
        "%s --mesh 2x2 --batch-axis x --batch-input x --pin x=[x,y] --pin w=[-,y] --pin h=[x,y]"
        " --forbid reduce-scatter,all-reduce --emit rules",
        graph);
    assert_contains(rules, "bw\\\\W*$\", \"op\": \"dot\", \"at\": \"input\", \"spec\": [[\"x\"], []]");
    assert_contains(
        rules,
        "\"at\": \"result\", \"spec\": [[\"x\"], [\"y\"]], \"count\": 1, \"shapes\": [\"f32[64,32]\"]");
}
END_TEST

SUITE(partition_rules)
{
    tcase_add_loop_test(tc, every_argument_has_rules_of_its_own_spec_only, 0, COUNT(plans));
    tcase_add_loop_test(tc, patterns_are_as_short_as_the_kinds_allow, 0, COUNT(cases));
    tcase_add_test(tc, a_product_is_constrained_as_the_plan_reads_and_makes_it);
}
