/* Walks JSON text in place. */
#include "shardplan/read/json_walk.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 64 };

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

static const char *skip_string(const char *at)
{
    if (*at != '"')
        return NULL;
    for (at++; *at != '"'; at++) {
        at += *at == '\\';
        if ((unsigned char)*at < ' ')
            return NULL;
    }
    return at + 1;
}

static const char *skip_digits(const char *at)
{
    const char *start = at;
    while (*at >= '0' && *at <= '9')
        at++;
    return at > start ? at : NULL;
}

static const char *skip_scalar(const char *at)
{
    if (*at == '"')
        return skip_string(at);
    if (*at == 't' || *at == 'f' || *at == 'n') {
        const char *word = *at == 't' ? "true" : *at == 'f' ? "false" : "null";
        return strncmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
    }
    at = skip_digits(at + (*at == '-'));
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static const char *skip_key(const char *at)
{
    at = skip_string(at);
    at = at ? skip_space(at) : NULL;
    return at && *at == ':' ? skip_space(at + 1) : NULL;
}

static void note_member(struct members *members, const char *key, const char *value)
{
    if (members->count < MAX_MEMBERS) {
        members->keys[members->count] = key;
        members->values[members->count] = value;
    }
    members->count++;
}

/* NULL where the syntax is wrong. `members` may be NULL. */
static const char *skip_container(const char *at, int depth, struct members *members)
{
    char closer = *at == '[' ? ']' : '}';
    at = skip_space(at + 1);
    if (*at == closer)
        return at + 1;
    while (depth < MAX_DEPTH) {
        const char *value = closer == '}' ? skip_key(at) : at;
        if (!value)
            return NULL;
        if (members)
            note_member(members, at, value);
        at = *value == '[' || *value == '{' ? skip_container(value, depth + 1, NULL) : skip_scalar(value);
        if (!at)
            return NULL;
        at = skip_space(at);
        if (*at != ',')
            return *at == closer ? at + 1 : NULL;
        at = skip_space(at + 1);
    }
    return NULL;
}

void json_walk_members(const char *object, struct members *members)
{
    members->object = object;
    members->count = 0;
    members->end = skip_container(object, 0, members);
}

bool json_walk_start(const char *text, struct members *root)
{
    text = skip_space(text);
    if (*text != '{')
        return false;
    json_walk_members(text, root);
    return root->end && !*skip_space(root->end);
}

const char *json_walk_end(const char *value)
{
    return *value == '[' || *value == '{' ? skip_container(value, 0, NULL) : skip_scalar(value);
}

const char *json_walk_first(const char *array)
{
    const char *at = skip_space(array + 1);
    return *at == ']' ? NULL : at;
}

const char *json_walk_after(const char *end)
{
    const char *at = skip_space(end);
    return *at == ',' ? skip_space(at + 1) : NULL;
}

const char *json_walk_next(const char *element)
{
    return json_walk_after(json_walk_end(element));
}

const char *json_walk_string(struct arena *arena, const char *value)
{
    if (*value != '"')
        return NULL;
    size_t plain = strcspn(value + 1, "\"\\");
    if (value[plain + 1] == '"')
        return arena_strndup(arena, value + 1, plain);
    size_t length = (size_t)(skip_string(value) - value);
    char *string = NEW(arena, char, length);
    json_t *json = json_loadb(value, length, JSON_DECODE_ANY, NULL);
    if (!json)
        return NULL;
    memcpy(string, json_string_value(json), json_string_length(json));
    json_decref(json);
    return string;
}

bool json_walk_is(const char *value, const char *string)
{
    if (*value++ != '"')
        return false;
    while (*string && *value == *string)
        value++, string++;
    return !*string && *value == '"';
}
