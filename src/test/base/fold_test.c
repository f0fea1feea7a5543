/* Folded names, held against the shell's way of expanding them. */
#include "shardplan/base/fold.h"

#include <string.h>

#include "shardplan/base/random.h"
#include "shardplan/base/text.h"
#include "shardplan/test/edit.h"

enum { BOTH = FOLD_NUMBERS | FOLD_WORDS };

static const struct {
    const char *names;
    unsigned style;
    const char *patterns;
} cases[] = {
    {"a.0 a.1 a.2 a.10 a.9 a.4", BOTH, "a.{{0..2},4,9,10}"},
    {"l/0/q l/0/k l/1/q l/1/k l/2/q", BOTH, "l/{0..2}/q l/{0,1}/k"},
    {"l/0/q l/0/k l/1/q l/1/k", BOTH, "l/{0,1}/{k,q}"},
    {"l/0/q l/0/k l/1/q l/1/k", FOLD_NUMBERS, "l/{0,1}/q l/{0,1}/k"},
    {"a01 a02 a03", BOTH, "a{01,02,03}"},
    {"x x y", 0, "x y"},
    {"v.1000 v.2000 v.3000 v.4000 v.5000 v.6000", FOLD_NUMBERS | FOLD_BRIEFLY, "v.*"},
};

START_TEST(names_fold)
{
    VEC(struct fold_name) names = {0};
    for (const char *at = cases[_i].names; *at; at += strspn(at, " ")) {
        PUSH(test_arena, names, (struct fold_name){arena_strndup(test_arena, at, strcspn(at, " ")), ""});
        at += strcspn(at, " ");
    }
    struct text patterns = {.arena = test_arena};
    struct folds folds = fold_names(test_arena, names.at, names.count, cases[_i].style);
    EACH (fold, folds)
        text_printf(&patterns, "%s%s", patterns.length ? " " : "", fold->pattern);
    ck_assert_str_eq(text_string(&patterns), cases[_i].patterns);
}
END_TEST

START_TEST(a_pattern_expands_to_its_members)
{
    static const char *const words[] = {"mlp", "attn", "norm"}, *const kinds[] = {"A", "B"};
    struct random random = {(uint64_t)_i};
    VEC(struct fold_name) names = {0};
    for (int i = 0; i < 12 * 3 * 2; i++)
        if (random_below(&random, 8))
            PUSH(test_arena, names,
                 (struct fold_name){arena_printf(test_arena, "l/%d/%s_%d", i / 6, words[i % 3], i % 2),
                                    kinds[!random_below(&random, 9)]});
    struct text script = {.arena = test_arena};
    struct folds folds = fold_names(test_arena, names.at, names.count, BOTH);
    EACH (fold, folds)
        text_printf(&script, "printf '%%s=%s;' %s\n", names.at[fold->members.at[0]].kind, fold->pattern);
    scratch_file("expand", text_string(&script));
    const char *expanded = run_shell("bash expand").out;
    ck_assert_int_lt(folds.count, names.count / 2);
    ck_assert_int_eq(count_occurrences(expanded, ";"), names.count);
    EACH (name, names)
        assert_contains(expanded, arena_printf(test_arena, "%s=%s;", name->name, name->kind));
}
END_TEST

SUITE(fold)
{
    tcase_add_loop_test(tc, names_fold, 0, COUNT(cases));
    tcase_add_loop_test(tc, a_pattern_expands_to_its_members, 0, 5);
}
