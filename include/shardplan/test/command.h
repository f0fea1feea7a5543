/* Runs command lines in this process, and gives tests files to run them on. All text is in test_arena. */
#ifndef SHARDPLAN_TEST_COMMAND_H
#define SHARDPLAN_TEST_COMMAND_H

#include "shardplan/test/suite.h"

struct command_result {
    int status;
    const char *out, *err;
};

/* The words after "shardplan". Blanks split them, quotes of either kind join them, and `< FILE` is standard
 * input, which is otherwise empty. */
struct command_result run_command(const char *format, ...) PRINTF(1, 2);
/* Standard output of a command that must exit 0. */
const char *command_output(const char *format, ...) PRINTF(1, 2);
/* Runs a script with sh, for what needs a process of its own. It starts in the scratch folder, where
 * testdata/ and scripts/ are linked, and has the built program on its PATH. */
struct command_result run_shell(const char *script);

/* A path in a folder of this test's own, which is removed when the test ends. */
const char *scratch_path(const char *name);
/* Writes such a file, and returns its path. */
const char *scratch_file(const char *name, const char *text);
const char *scratch_binary(const char *name, const void *bytes, size_t length);
/* A text file's contents, gunzipped. */
const char *file_text(const char *path);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

#endif
