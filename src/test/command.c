/* Runs the command line with its three standard files redirected. */
#include "shardplan/test/command.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shardplan/base/file.h"
#include "shardplan/cli/run.h"

static char scratch_folder[256];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch_folder(void)
{
    nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!*scratch_folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch_folder, sizeof scratch_folder, "%s/shardplan-test-XXXXXX", parent ? parent : "/tmp");
        ck_assert_ptr_nonnull(mkdtemp(scratch_folder));
        atexit(remove_scratch_folder);
    }
    return arena_printf(test_arena, "%s/%s", scratch_folder, name);
}

const char *scratch_binary(const char *name, const void *bytes, size_t length)
{
    const char *path = scratch_path(name);
    struct diag diag = {.arena = test_arena};
    ck_assert_msg(file_write(path, bytes, length, &diag), "%s: %s", path, diag.message);
    return path;
}

const char *scratch_file(const char *name, const char *text)
{
    return scratch_binary(name, text, strlen(text));
}

const char *file_text(const char *path)
{
    struct diag diag = {.arena = test_arena};
    struct source source;
    ck_assert_msg(file_read(test_arena, path, &source, &diag), "%s: %s", path, diag.message);
    return source.text;
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    ck_assert_msg(text && strstr(text, part), "%s:%d: no \"%.300s\" in:\n%.1500s", file, line, part,
                  text ? text : "(null)");
}

/* NULL after the last. */
static char *next_word(const char **at)
{
    *at += strspn(*at, " \n");
    if (!**at)
        return NULL;
    char *word = NEW(test_arena, char, strlen(*at) + 1), *end = word;
    for (char quote = 0; **at && (quote || !strchr(" \n", **at)); ++*at) {
        if (**at == quote)
            quote = 0;
        else if (!quote && strchr("'\"", **at))
            quote = **at;
        else
            *end++ = **at;
    }
    return word;
}

/* Returns a copy of what the descriptor was. */
static int redirect(int descriptor, const char *path)
{
    int file = open(path, descriptor == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ck_assert_msg(file >= 0, "cannot open %s", path);
    int saved = dup(descriptor);
    dup2(file, descriptor);
    close(file);
    return saved;
}

static struct command_result run_line(const char *line)
{
    const char *paths[] = {"/dev/null", scratch_path(".stdout"), scratch_path(".stderr")};
    VEC(char *) words = {0};
    PUSH(test_arena, words, arena_printf(test_arena, "shardplan"));
    for (char *word; (word = next_word(&line));) {
        if (strcmp(word, "<") == 0)
            paths[STDIN_FILENO] = next_word(&line);
        else
            PUSH(test_arena, words, word);
    }
    int saved[COUNT(paths)];
    fflush(NULL);
    for (int i = 0; i < COUNT(paths); i++)
        saved[i] = redirect(i, paths[i]);
    int status = cli_main(words.count, words.at);
    fflush(NULL);
    for (int i = 0; i < COUNT(paths); i++) {
        dup2(saved[i], i);
        close(saved[i]);
    }
    return (struct command_result){status, file_text(paths[STDOUT_FILENO]), file_text(paths[STDERR_FILENO])};
}

struct command_result run_command(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *line = arena_vprintf(test_arena, format, arguments);
    va_end(arguments);
    return run_line(line);
}

const char *command_output(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *line = arena_vprintf(test_arena, format, arguments);
    va_end(arguments);
    struct command_result result = run_line(line);
    ck_assert_msg(result.status == 0, "shardplan %.300s exits %d:\n%.1500s", line, result.status, result.err);
    return result.out;
}
