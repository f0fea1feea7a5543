#include "shardplan/ops/config.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/token.h"

static const char DIGITS[] = "0123456789";

const char *config_of(const struct instr *instr)
{
    const char *config = instr_extra(instr, "backend_config");
    return config ? config : "";
}

static bool is_in_word(char c)
{
    return isalpha((unsigned char)c) || c == '_';
}

/* MLIR writes a quote within a string as \22, and HLO as \". */
static const char *after_quotes(const char *at)
{
    for (;;) {
        if (starts_with(at, "\\22"))
            at += strlen("\\22");
        else if (*at == '"' || *at == '\\' || isspace((unsigned char)*at))
            at++;
        else
            return at;
    }
}

const char *config_find(const char *config, const char *key)
{
    for (const char *at = strstr(config, key); at; at = strstr(at + 1, key)) {
        const char *after = after_quotes(at + strlen(key));
        if ((at == config || !is_in_word(at[-1])) && (*after == ':' || *after == '='))
            return after_quotes(after + 1);
    }
    return NULL;
}

bool config_is(const char *config, const char *key, const char *word)
{
    const char *value = config_find(config, key);
    return value && starts_with(value, word) && !is_in_word(value[strlen(word)]);
}

double config_number(const char *config, const char *key, double absent)
{
    static const double LARGEST = 1e30;
    const char *value = config_find(config, key);
    if (!value)
        return absent;
    if (starts_with(value, "true") || starts_with(value, "false"))
        return *value == 't';
    double number = isdigit((unsigned char)value[*value == '-']) ? strtod(value, NULL) : absent;
    return number > -LARGEST && number < LARGEST ? number : absent;
}

static const char *first_entry(const char *config, const char *key)
{
    const char *at = config_find(config, key);
    if (at && starts_with(at, "dense<"))
        at += strlen("dense<");
    while (at && *at == '[')
        at = after_quotes(at + 1);
    return at && isdigit((unsigned char)*at) ? at : NULL;
}

static const char *next_entry(const char *entry)
{
    const char *at = after_quotes(entry + strspn(entry, DIGITS));
    at = *at == ',' ? after_quotes(at + 1) : NULL;
    return at && isdigit((unsigned char)*at) ? at : NULL;
}

const char *config_entry(const char *config, const char *key, int index)
{
    const char *entry = first_entry(config, key);
    for (int i = 0; entry && i < index; i++)
        entry = next_entry(entry);
    return entry;
}

struct ints config_list(struct arena *arena, const char *config, const char *key)
{
    VEC(int64_t) list = {0};
    for (const char *entry = first_entry(config, key); entry; entry = next_entry(entry))
        PUSH(arena, list, strtoll(entry, NULL, 10));
    return (struct ints){list.at, list.count};
}
