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
