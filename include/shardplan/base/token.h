/* Fixed tokens at the start of a short text. */
#ifndef SHARDPLAN_BASE_TOKEN_H
#define SHARDPLAN_BASE_TOKEN_H

#include <stdbool.h>

bool starts_with(const char *text, const char *start);
const char *after_blanks(const char *text);
/* Moves past any blanks, and past the token if it is next. */
bool take_token(const char **at, const char *token);

/* Only `*` and `?` are special. */
bool glob_matches(const char *glob, const char *name);

#endif
