#include "shardplan/base/token.h"

#include <string.h>

bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

bool take_token(const char **at, const char *token)
{
    *at = after_blanks(*at);
    if (!starts_with(*at, token))
        return false;
    *at += strlen(token);
    return true;
}

static const char *next_character(const char *at)
{
    do
        at++;
    while ((*at & 0xc0) == 0x80);
    return at;
}

bool glob_matches(const char *glob, const char *name)
{
    const char *after_star = NULL, *star_end = NULL;
    while (*name) {
        if (*glob == '*') {
            after_star = ++glob;
            star_end = name;
        } else if (*glob == '?' || *glob == *name) {
            name = *glob++ == '?' ? next_character(name) : name + 1;
        } else if (after_star) {
            glob = after_star;
            name = star_end = next_character(star_end);
        } else {
            return false;
        }
    }
    return !glob[strspn(glob, "*")];
}
