/* Splits a command line into a command, its operands and its flags. */
#include <string.h>
#include <unistd.h>

#include "shardplan/base/choice.h"
#include "shardplan/base/file.h"
#include "shardplan/base/suggest.h"
#include "shardplan/cli/command.h"

static const char HELP_HINT[] = "see 'shardplan --help'";

static bool unknown_flag(struct run *run, const char *word, const char *name)
{
    VEC(const char *) names = {0};
    for (const struct flag *flag = flag_table; flag->name; flag++)
        PUSH(run->arena, names, flag->name);
    const char *near = suggest(name, names.at, names.count);
    for (int i = 0; !near && strlen(name) > 2 && i < names.count; i++)
        near = strstr(names.at[i], name) ? names.at[i] : NULL;
    diag_error(run->diag, NOWHERE, "unknown option '%.*s'", (int)strcspn(word, "="), word);
    return near ? diag_hint(run->diag, "did you mean '--%s'?", near) : diag_hint(run->diag, "%s", HELP_HINT);
}

/* word := "--" name ["=" value] | "-" letter [value]. The value is NULL if the word holds none. */
static const struct flag *find_flag(struct run *run, const char *word, const char **value)
{
    const char *start = word + strspn(word, "-");
    const char *name = arena_strndup(run->arena, start, strcspn(start, "="));
    for (const struct flag *flag = flag_table; flag->name; flag++) {
        if (word[1] == '-' && choice_find(name, &flag->name, 1) == 0) {
            *value = start[strlen(name)] ? start + strlen(name) + 1 : NULL;
            return flag;
        }
        if (word[1] == flag->letter && (flag->value || !word[2])) {
            *value = word[2] ? word + 2 : NULL;
            return flag;
        }
    }
    unknown_flag(run, word, name);
    return NULL;
}

/* A value that is no path may end up in a plan, which is JSON. */
static bool check_encoding(struct run *run, const struct flag *flag, const char *value)
{
    struct source text = {flag_place(run, flag->name).file, value, strlen(value)};
    return strstr(flag->value, "FILE") || source_check(&text, run->diag);
}

/* Takes the flag at argv[*at], and moves on to its value if that is the next word. */
static bool take_flag(struct run *run, int argc, char **argv, int *at)
{
    const char *value;
    const struct flag *flag = find_flag(run, argv[*at], &value);
    if (!flag)
        return false;
    struct place place = flag_place(run, flag->name);
    if (!flag->value && value)
        return diag_error(run->diag, place, "this option takes no value") ||
               diag_hint(run->diag, "give it alone, or leave it out");
    if (flag->value && !value && *at + 1 < argc && strncmp(argv[*at + 1], "--", 2) != 0)
        value = argv[++*at];
    if (flag->value && (!value || !*value))
        return diag_error(run->diag, place, "this option needs a value") ||
               diag_hint(run->diag, "write --%s %s", flag->name, flag->value);
    if (value && !check_encoding(run, flag, value))
        return false;
    PUSH(run->arena, run->flags, (struct given_flag){flag, value ? value : "true"});
    return true;
}

static const struct command *find_command(const char *name)
{
    for (const struct command *command = command_table; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

/* A first word that is neither a command nor a file may be a command, mistyped. */
static bool check_first_operand(struct run *run)
{
    const char *word = run->operands.at[0];
    VEC(const char *) names = {0};
    for (const struct command *command = command_table; command->name; command++)
        PUSH(run->arena, names, command->name);
    const char *near = suggest(word, names.at, names.count);
    if (!near || strpbrk(word, "./") || strcmp(word, "-") == 0 || access(word, F_OK) == 0)
        return true;
    return diag_error(run->diag, NOWHERE, "'%s' is neither a command nor a file", word) ||
           diag_hint(run->diag, "did you mean '%s'?", near);
}

static bool check_usage(struct run *run)
{
    const struct command *command = run->command;
    EACH (given, run->flags)
        if (!(given->flag->group & (command->groups | FLAGS_GENERAL)))
            return diag_error(run->diag, flag_place(run, given->flag->name), "'%s' does not take this option",
                              command->name) ||
                   diag_hint(run->diag, "see 'shardplan %s --help'", command->name);
    if (run->operands.count > command->most)
        diag_error(run->diag, NOWHERE, "unexpected argument '%s'", run->operands.at[command->most]);
    else if (run->operands.count < command->least)
        diag_error(run->diag, NOWHERE, "'%s' needs %s", command->name, command->operands);
    else
        return true;
    return diag_hint(run->diag, "usage: shardplan %s %s [options]; %s", command->name, command->operands,
                     HELP_HINT);
}

static void take_word(struct run *run, const char *word)
{
    bool is_first = !run->command && !run->operands.count;
    if (is_first && strcmp(word, "help") == 0) {
        const char *none;
        PUSH(run->arena, run->flags, (struct given_flag){find_flag(run, "--help", &none), "true"});
    } else if (is_first && find_command(word)) {
        run->command = find_command(word);
    } else {
        PUSH(run->arena, run->operands, word);
    }
}

bool arguments_parse(struct run *run, int argc, char **argv)
{
    int at = 1;
    for (; at < argc && strcmp(argv[at], "--") != 0; at++) {
        if (argv[at][0] != '-' || !argv[at][1])
            take_word(run, argv[at]);
        else if (!take_flag(run, argc, argv, &at))
            return false;
    }
    while (++at < argc)
        PUSH(run->arena, run->operands, argv[at]);
    if (flag_given(run, "help") || flag_given(run, "version"))
        return true;
    if (!run->command && run->operands.count && !check_first_operand(run))
        return false;
    if (!run->command)
        run->command = &command_table[0];
    return check_usage(run);
}
