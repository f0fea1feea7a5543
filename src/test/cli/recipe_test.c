/* scripts/shardplan_ci.sh, on a folder of graphs with committed plans. */
#include "shardplan/test/edit.h"

/* Two graphs, of which one has options of its own. Their plans are made first. */
#define FOLDER                                                                                               \
    "unset SHARDPLAN; mkdir 'my models'; cd 'my models'; cp ../" SAMPLE_GRAPH                                \
    " a.json; gzip -c a.json >b.json.gz\n"                                                                   \
    "printf '# mine\\r\\n--pin w=[-, y]\\r\\n--uneven-io' >b.json.flags; cd ..\n"                            \
    "ci() { sh scripts/shardplan_ci.sh \"$@\" 'my models' -- --mesh 2x4; }; ci --update\n"
/* The committed plans were made when the products were thought to be twice as fast. */
#define OLD_PRICES                                                                                           \
    "shardplan profiles a100 | sed 's/ 312 TF/ 624 TF/; s/ 156 TF/ 312 TF/' >old.yaml\n"                     \
    "for g in my*/a.json my*/b.json.gz; do p=${g%.gz}.plan.json\n"                                           \
    "shardplan apply \"$g\" \"$p\" --profile old.yaml -o \"$p\"; done\n"
#define WIDEN(size) "sed -i s/16384/" size "/ 'my models/a.json'; "

static const struct {
    const char *script;
    int status;
    const char *out, *err;
} cases[] = {
    {"ci && grep -h uneven_io my*/*.plan.json", 0, "\"spec\": \"[-, y]\"", "ok: my models/b.json.gz"},
    {WIDEN("8192") "ci", 1, "## `my models/a.json`", "run this again with --update"},
    {WIDEN("8192") "ci --max-regression 2%", 0, "**Passed", "ok: my models/a.json"},
    {WIDEN("32768") "ci --max-regression 2%", 1, "**Regression", "FAILED: my models/a.json\nok: my models/b"},
    {WIDEN("32768") "ci --update && ci && echo clean", 0, "clean", "updated: my models/a.json"},
    {OLD_PRICES "ci && echo clean", 0, "clean", "ok: my models/a.json"},
    {OLD_PRICES "ci --max-regression 2% && echo clean", 0, "clean", "ok: my models/a.json"},
    {OLD_PRICES WIDEN("16320") "ci --max-regression 2%", 0, "**Passed", "a.json: the profile has changed"},
    {OLD_PRICES WIDEN("32768") "ci --max-regression 2%", 1, "**Regression", "FAILED: my models/a.json"},
    {OLD_PRICES "echo '--pin h=[-,-]' >'my models/a.json.flags'; ci --max-regression 2%", 1, "**Regression",
     "FAILED: my models/a.json"},
    {"ci --plans other", 1, "", "other/a.json.plan.json is missing"},
    {"ci --plans other --update && ls other", 0, "b.json.plan.json", ""},
    {"echo { >'my models/a.json'; ci --max-regression 2%", 2, "", "FAILED: my models/a.json"},
    {"mkdir empty; sh scripts/shardplan_ci.sh empty", 2, "", "no .json, .hlo or .mlir graph"},
};

START_TEST(the_recipe_gates_a_folder)
{
    struct command_result result = run_shell(arena_printf(test_arena, "%s%s", FOLDER, cases[_i].script));
    assert_contains(result.err, cases[_i].err);
    assert_contains(result.out, cases[_i].out);
    ck_assert_int_eq(result.status, cases[_i].status);
}
END_TEST

SUITE(recipe)
{
    tcase_add_loop_test(tc, the_recipe_gates_a_folder, 0, COUNT(cases));
}
