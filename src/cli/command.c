/* The commands, and the way from a command line to one of them. */
#include "shardplan/cli/command.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "shardplan/base/clock.h"
#include "shardplan/base/file.h"
#include "shardplan/base/version.h"

// clang-format off
const struct command command_table[] = {
    {"plan", "GRAPH", 1, 1, FLAGS_PLANNING | FLAGS_DEVICES | FLAGS_START | FLAGS_EMIT,
     "find a sharding plan (the default command)", command_plan},
    {"check", "GRAPH PLAN", 2, 2, FLAGS_CHECK | FLAGS_OVERRIDE | FLAGS_EMIT,
     "validate a stored plan and price it again", command_check},
    {"apply", "GRAPH PLAN", 2, 2, FLAGS_CHECK | FLAGS_OVERRIDE | FLAGS_EMIT,
     "write a stored plan in another format", command_apply},
    {"diff", "OLD NEW", 2, 2, FLAGS_DIFF | FLAGS_EMIT,
     "say what changed between two plans", command_diff},
    {"explain", "GRAPH NAME", 2, 2, FLAGS_PLANNING | FLAGS_START | FLAGS_EMIT,
     "price each spec that a value could have", command_explain},
    {"sweep", "GRAPH", 1, 1, FLAGS_PLANNING | FLAGS_DEVICES | FLAGS_SWEEP | FLAGS_EMIT,
     "compare meshes or layouts, devices, budgets", command_sweep},
    {"convert", "GRAPH", 1, 1, FLAGS_MODEL,
     "write any program as a JSON graph", command_convert},
    {"solve", "PROBLEM", 1, 1, FLAGS_SOLVER | FLAGS_EMIT,
     "solve a bare problem in the IOPDDL format", command_solve},
    {"profiles", "[NAME]", 0, 1, 0,
     "list the built-in profiles, or print one", command_profiles},
    {0},
};
// clang-format on

struct invocation {
    int argc;
    char **argv;
    struct arena *arena;
    enum status status;
};

/* jansson would report a failed allocation as bad input, or drop a key in silence. */
static void *allocate_for_jansson(size_t size)
{
    void *bytes = malloc(size);
    if (!bytes)
        out_of_memory();
    return bytes;
}

static bool dispatch(struct run *run)
{
    struct text out = {.arena = run->arena};
    if (flag_given(run, "help"))
        write_help(&out, run->command);
    else if (flag_given(run, "version"))
        text_put(&out, "shardplan " SHARDPLAN_VERSION "\n");
    else
        return file_check_folder(flag_value(run, "output"), run->diag) && run->command->run(run);
    flag_take(run, "output");
    return run_output(run, &out);
}

static void invoke(void *context)
{
    struct invocation *invocation = context;
    invocation->arena = arena_new();
    struct diag diag = {.arena = invocation->arena};
    struct run run = {.arena = invocation->arena, .diag = &diag, .started = clock_seconds()};
    if (!arguments_parse(&run, invocation->argc, invocation->argv) || !dispatch(&run))
        diag_fail(&diag, STATUS_FAULT, NOWHERE, "a bug in shardplan: the command failed without a reason");
    invocation->status = run_finish(&run);
}

int cli_main(int argc, char **argv)
{
    struct invocation invocation = {.argc = argc, .argv = argv};
    json_set_alloc_funcs(allocate_for_jansson, free);
    if (!memory_guard(invoke, &invocation)) {
        fputs("shardplan: error: out of memory\n", stderr);
        invocation.status = STATUS_FAULT;
    }
    arena_free(invocation.arena);
    return (int)invocation.status;
}
