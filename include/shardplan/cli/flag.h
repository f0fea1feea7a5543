/* The table of flags, which the parser and --help both read. Flags are named without their dashes. */
#ifndef SHARDPLAN_CLI_FLAG_H
#define SHARDPLAN_CLI_FLAG_H

#include "shardplan/cli/run.h"

enum flag_group {
    FLAGS_MACHINE = 1 << 0,
    FLAGS_CONSTRAINTS = 1 << 1,
    FLAGS_SOLVER = 1 << 2,
    FLAGS_START = 1 << 3,
    FLAGS_EMIT = 1 << 4,
    FLAGS_CHECK = 1 << 5,
    FLAGS_DIFF = 1 << 6,
    FLAGS_SWEEP = 1 << 7,
    FLAGS_GENERAL = 1 << 8,
    FLAGS_OVERRIDE = 1 << 9, /* those of the others that may also replace a stored plan's settings */
    FLAGS_MODEL = 1 << 12,
    FLAGS_DEVICES = 1 << 13,
    FLAGS_PLANNING = FLAGS_MODEL | FLAGS_MACHINE | FLAGS_CONSTRAINTS | FLAGS_SOLVER,
};

struct flag {
    const char *name;
    const char *value; /* what --help calls its value; NULL for a switch */
    unsigned group;
    const char *help;
    char letter; /* its short form, or 0 */
};

/* The last row has no name. */
extern const struct flag flag_table[];

/* The last value given, or NULL. */
const char *flag_value(const struct run *run, const char *name);
bool flag_given(const struct run *run, const char *name);
/* As flag_value, but the flag then counts as not given: for a command that reads it in its own way. */
const char *flag_take(struct run *run, const char *name);
/* The position of its value among the names; 0 if it is not given, and -1 with an error. */
int flag_choice(const struct run *run, const char *name, const char *what, const char *const *names,
                int count);
/* For an error in its value. */
struct place flag_place(const struct run *run, const char *name);

#endif
