/* The first error and all the warnings of a run. Only the command line prints them. */
#ifndef SHARDPLAN_BASE_DIAG_H
#define SHARDPLAN_BASE_DIAG_H

#include "shardplan/base/vec.h"

enum status {
    STATUS_DONE = 0,
    STATUS_NO = 1,
    STATUS_BAD_INPUT = 2,
    STATUS_NO_PLAN = 3,
    STATUS_FAULT = 4,
    STATUS_INTERRUPTED = 130,
};

/* Any part may be absent. For a flag, `file` is its name; in JSON, `path` is the key path. */
struct place {
    const char *file;
    int line, column; /* from 1 */
    const char *path;
};

#define NOWHERE ((struct place){0})

struct warning {
    const char *code, *message;
    const char *value; /* the value's name, or NULL */
};

/* Start one as `{.arena = arena}`. */
struct diag {
    struct arena *arena;
    enum status status;
    struct place place;
    const char *message, *hint;
    const char *details; /* whole lines that follow the message, or NULL */
    bool hint_is_late;   /* the last error was not the first, so its hint is dropped with it */
    VEC(struct warning) warnings;
};

/* These return false, for `return diag_error(...) || diag_hint(...)`. diag_error means bad input. */
bool diag_error(struct diag *diag, struct place place, const char *format, ...) PRINTF(3, 4);
bool diag_fail(struct diag *diag, enum status status, struct place place, const char *format, ...)
    PRINTF(4, 5);
bool diag_hint(struct diag *diag, const char *format, ...) PRINTF(2, 3);
/* Takes over the error of another, with its hint. */
bool diag_take_error(struct diag *diag, const struct diag *other);

void diag_warn(struct diag *diag, const char *code, const char *value, const char *format, ...) PRINTF(4, 5);

/* With its control characters escaped, so that a name from the input cannot start a line of a message. */
const char *one_line(struct arena *arena, const char *text);

/* The static analyzer sees one file at a time, and must be told what these return. */
#ifdef __clang_analyzer__
#define diag_error(...) (diag_error(__VA_ARGS__), false)
#define diag_fail(...) (diag_fail(__VA_ARGS__), false)
#define diag_hint(...) (diag_hint(__VA_ARGS__), false)
#endif

#endif
