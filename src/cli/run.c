/* All that a run prints: the result, progress, warnings, the error and the summary. */
#include "shardplan/cli/run.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shardplan/base/clock.h"
#include "shardplan/base/file.h"
#include "shardplan/cli/flag.h"

/* The plan lists them all. */
enum { MOST_WARNINGS_PRINTED = 20 };

static const char ERASE_LINE[] = "\r\033[K";

static void clear_progress(struct run *run)
{
    if (run->progress_shown)
        fputs(ERASE_LINE, stderr);
    run->progress_shown = false;
}

void run_progress(struct run *run, const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    char line[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s%s", ERASE_LINE, line);
    run->progress_shown = true;
}

bool run_output(struct run *run, const struct text *text)
{
    clear_progress(run);
    return file_write(flag_value(run, "output"), text_string(text), text->length, run->diag);
}

bool run_colour(const struct run *run)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return !flag_given(run, "output") && isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

/* Messages quote the input, whose control characters must not reach a terminal. */
static void print_lines(struct text *lines)
{
    for (size_t i = 0; i < lines->length; i++)
        if (iscntrl((unsigned char)lines->bytes[i]) && !strchr("\n\t", lines->bytes[i]))
            lines->bytes[i] = '?';
    fputs(text_string(lines), stderr);
}

static void write_warnings(struct text *out, const struct diag *diag)
{
    int count = diag->warnings.count;
    for (int i = 0; i < MIN(count, MOST_WARNINGS_PRINTED); i++)
        text_printf(out, "shardplan: warning: %s [%s]\n", one_line(out->arena, diag->warnings.at[i].message),
                    diag->warnings.at[i].code);
    if (count > MOST_WARNINGS_PRINTED)
        text_printf(out, "shardplan: %d more warnings\n", count - MOST_WARNINGS_PRINTED);
}

static void write_error(struct text *out, const struct diag *diag)
{
    struct place place = diag->place;
    text_put(out, place.file ? one_line(out->arena, place.file) : "shardplan");
    if (place.line)
        text_printf(out, ":%d", place.line);
    if (place.line && place.column)
        text_printf(out, ":%d", place.column);
    if (place.path && *place.path)
        text_printf(out, ": %s", one_line(out->arena, place.path));
    text_printf(out, ": error: %s\n%s", one_line(out->arena, diag->message),
                diag->details ? diag->details : "");
    if (diag->hint)
        text_printf(out, "  hint: %s\n", one_line(out->arena, diag->hint));
}

static enum status exit_status(const struct run *run)
{
    if (run->diag->status == STATUS_FAULT)
        return STATUS_FAULT;
    if (interrupted())
        return STATUS_INTERRUPTED;
    return run->diag->status != STATUS_DONE ? run->diag->status : run->status;
}

enum status run_finish(struct run *run)
{
    struct diag *diag = run->diag;
    struct text lines = {.arena = run->arena};
    clear_progress(run);
    write_warnings(&lines, diag);
    if (diag->warnings.count && flag_given(run, "werror"))
        diag_fail(diag, STATUS_NO, flag_place(run, "werror"), "warnings count as errors");
    if (diag->status != STATUS_DONE)
        write_error(&lines, diag);
    else if (run->summary && isatty(STDERR_FILENO))
        text_printf(&lines, "%s\n", run->summary);
    print_lines(&lines);
    return exit_status(run);
}
