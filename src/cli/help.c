/* Makes --help from the tables of commands and flags. */
#include <string.h>

#include "shardplan/cli/command.h"

enum { LEFT_COLUMN = 26 };

static const struct {
    unsigned groups;
    const char *title;
} sections[] = {
    {FLAGS_MACHINE | FLAGS_DEVICES, "The machine"},
    {FLAGS_MODEL, "A model, when GRAPH is its config.json"},
    {FLAGS_CONSTRAINTS, "What a plan must do"},
    {FLAGS_SOLVER | FLAGS_START, "The search"},
    {FLAGS_EMIT | FLAGS_CHECK | FLAGS_DIFF | FLAGS_SWEEP | FLAGS_GENERAL, "Options"},
};

static void write_row(struct text *out, const char *left, const char *help)
{
    for (;; left = "", help++) {
        int length = (int)strcspn(help, "\n");
        text_printf(out, "  %-*s %.*s\n", LEFT_COLUMN, left, length, help);
        help += length;
        if (!*help)
            return;
    }
}

static void write_flag(struct text *out, const struct flag *flag)
{
    struct text left = {.arena = out->arena};
    if (flag->letter)
        text_printf(&left, "-%c, ", flag->letter);
    text_printf(&left, "--%s", flag->name);
    if (flag->value)
        text_printf(&left, " %s", flag->value);
    write_row(out, text_string(&left), flag->help);
}

static void write_flags(struct text *out, unsigned groups)
{
    for (int i = 0; i < COUNT(sections); i++) {
        struct text rows = {.arena = out->arena};
        for (const struct flag *flag = flag_table; flag->name; flag++)
            if (flag->group & sections[i].groups && flag->group & groups)
                write_flag(&rows, flag);
        if (rows.length)
            text_printf(out, "\n%s:\n%s", sections[i].title, text_string(&rows));
    }
}

void write_help(struct text *out, const struct command *command)
{
    if (command) {
        text_printf(out, "Usage: shardplan %s %s [options]\n  %s\n", command->name, command->operands,
                    command->help);
        write_flags(out, command->groups | FLAGS_GENERAL);
        return;
    }
    text_put(out, "Usage: shardplan [COMMAND] GRAPH [options]\n"
                  "Plans how to split a tensor program (JSON, HLO or StableHLO) over a device mesh:\n"
                  "  shardplan graph.json --mesh 2x4\n"
                  "Any file may be gzipped, or - for standard input.\n"
                  "\nCommands:\n");
    for (command = command_table; command->name; command++)
        write_row(out, arena_printf(out->arena, "%s %s", command->name, command->operands), command->help);
    write_flags(out, ~0U);
    text_put(out, "\nExit status: 0 done, 1 a check said no, 2 bad input, 3 no plan, 4 a fault,\n"
                  "130 interrupted. The manual: man shardplan\n");
}
