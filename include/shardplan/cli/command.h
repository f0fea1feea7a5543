/* The table of commands. Each has a file of its name. */
#ifndef SHARDPLAN_CLI_COMMAND_H
#define SHARDPLAN_CLI_COMMAND_H

#include "shardplan/cli/flag.h"

struct command {
    const char *name;
    const char *operands; /* as in the usage line, with an optional one in brackets */
    int least, most;      /* operands */
    unsigned groups;      /* of the flags that it takes */
    const char *help;
    bool (*run)(struct run *run); /* false with an error in run->diag */
};

/* The first is the default, and the last has no name. */
extern const struct command command_table[];

/* Fills in the run's command, operands and flags. With --help and no command's name, the command stays NULL.
 */
bool arguments_parse(struct run *run, int argc, char **argv);
/* For one command, or for the program if that is NULL. */
void write_help(struct text *out, const struct command *command);

bool command_plan(struct run *run);
bool command_check(struct run *run);
bool command_apply(struct run *run);
bool command_diff(struct run *run);
bool command_explain(struct run *run);
bool command_sweep(struct run *run);
bool command_convert(struct run *run);
bool command_solve(struct run *run);
bool command_profiles(struct run *run);

#endif
