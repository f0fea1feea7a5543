/* Runs the examples of the README and the manual: the lines that start with "$ ", in order, a page at a time.
 */
#include <glob.h>
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/test/command.h"

/* Without roff's escapes for a backslash, a minus, an apostrophe and nothing. */
static const char *plain_line(const char *line, size_t length)
{
    static const char *const escapes[][2] = {{"\\e", "\\"}, {"\\-", "-"}, {"\\(aq", "'"}, {"\\&", ""}};
    struct text plain = {.arena = test_arena};
    for (const char *at = line; at < line + length;) {
        int i = 0;
        while (i < COUNT(escapes) && strncmp(at, escapes[i][0], strlen(escapes[i][0])) != 0)
            i++;
        if (i < COUNT(escapes))
            text_put(&plain, escapes[i][1]);
        else
            text_append(&plain, at, 1);
        at += i < COUNT(escapes) ? strlen(escapes[i][0]) : 1;
    }
    return text_string(&plain);
}

/* A command goes on after a backslash, and through a document that ends with EOF. */
static const char *examples_of(const char *page)
{
    struct text script = {.arena = test_arena};
    bool continues = false, in_document = false;
    for (const char *at = page; *at; at += strspn(at, "\n")) {
        const char *line = plain_line(at, strcspn(at, "\n"));
        at += strcspn(at, "\n");
        if (!continues && !in_document) {
            line += strncmp(line, ".Dl ", 4) == 0 ? 4 : 0;
            if (strncmp(line, "$ ", 2) != 0)
                continue;
            line += 2;
        }
        text_printf(&script, "%s\n", line);
        continues = *line && line[strlen(line) - 1] == '\\';
        in_document = in_document ? strcmp(line, "EOF") != 0 : strstr(line, "<<'EOF'") != NULL;
    }
    return text_string(&script);
}

START_TEST(examples_succeed)
{
    glob_t pages;
    int pages_with_examples = 0;
    ck_assert_int_eq(glob("README.md", 0, NULL, &pages), 0);
    ck_assert_int_eq(glob("man/*.[157]", GLOB_APPEND, NULL, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        const char *script = examples_of(file_text(pages.gl_pathv[i]));
        struct command_result result = run_shell(arena_printf(
            test_arena, "mkdir %zu; cd %zu; ln -s ../testdata ../scripts .; set -ex\n%s", i, i, script));
        size_t length = strlen(result.err);
        ck_assert_msg(result.status == 0, "%s: %s", pages.gl_pathv[i],
                      result.err + length - MIN(length, 1000));
        pages_with_examples += *script != '\0';
    }
    globfree(&pages);
    ck_assert_int_ge(pages_with_examples, 3);
}
END_TEST

SUITE(examples)
{
    tcase_add_test(tc, examples_succeed);
}
