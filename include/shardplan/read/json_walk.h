/* Walks JSON text in place. A tree of a large plan would take longer to build than the plan took to find.
 * A value is a pointer to its first byte, in a text that json_walk_start has accepted. */
#ifndef SHARDPLAN_READ_JSON_WALK_H
#define SHARDPLAN_READ_JSON_WALK_H

#include "shardplan/base/arena.h"

/* The root value, or NULL if the text's syntax is wrong. */
const char *json_walk_start(const char *text);

const char *json_walk_end(const char *value);
/* An array's first element or an object's first key; NULL if it is empty. */
const char *json_walk_first(const char *container);
/* The element or key after this element or member's value; NULL after the last. */
const char *json_walk_next(const char *value);
const char *json_walk_member(const char *key);

#define EACH_ELEMENT(element, array)                                                                         \
    for (const char *element = json_walk_first(array); element; (element) = json_walk_next(element))

/* NULL if the value is no string, or holds an escape that is not text. */
const char *json_walk_string(struct arena *arena, const char *value);
/* Whether the value is this string, written without escapes. */
bool json_walk_is(const char *value, const char *string);

#endif
