/* One run of the program: its command, its arguments, and where its result and its errors go. */
#ifndef SHARDPLAN_CLI_RUN_H
#define SHARDPLAN_CLI_RUN_H

#include "shardplan/base/diag.h"
#include "shardplan/base/text.h"

struct given_flag {
    const struct flag *flag;
    const char *value; /* "true" for a switch */
};

struct run {
    struct arena *arena;
    struct diag *diag; /* its error and its warnings are printed when the command returns */
    const struct command *command;
    VEC(const char *) operands; /* as many as the command's row allows */
    VEC(struct given_flag) flags;
    double started;      /* by clock_seconds */
    enum status status;  /* for a verdict that is no error, such as a diff that found a change */
    const char *summary; /* one line, printed last if standard error is a terminal */
    bool progress_shown;
};

/* The whole program, but for signals. Returns the exit status. */
int cli_main(int argc, char **argv);

/* Writes the result to the file of -o, or to standard output. */
bool run_output(struct run *run, const struct text *text);
/* Whether the result goes to a terminal that wants colour. */
bool run_colour(const struct run *run);
/* Replaces the line of progress, if standard error is a terminal. */
void run_progress(struct run *run, const char *format, ...) PRINTF(2, 3);
/* Prints the warnings, the error and the summary. Returns the exit status. */
enum status run_finish(struct run *run);

#endif
