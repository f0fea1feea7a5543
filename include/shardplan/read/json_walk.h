/* Walks JSON text in place. A tree of a large plan would take longer to build than the plan took to find.
 * A value is a pointer to its first byte, in a text that json_walk_start has accepted. */
#ifndef SHARDPLAN_READ_JSON_WALK_H
#define SHARDPLAN_READ_JSON_WALK_H

#include "shardplan/base/arena.h"

enum { MAX_MEMBERS = 32 };

struct members {
    const char *object, *end;
    int count; /* only the first MAX_MEMBERS are kept */
    const char *keys[MAX_MEMBERS], *values[MAX_MEMBERS];
};

/* Whether the text is one object, of the right syntax throughout. */
bool json_walk_start(const char *text, struct members *root);
void json_walk_members(const char *object, struct members *members);

const char *json_walk_end(const char *value);
/* NULL for an empty array. */
const char *json_walk_first(const char *array);
/* The element that follows the one that ends here; NULL after the last. */
const char *json_walk_after(const char *end);
const char *json_walk_next(const char *element);

#define EACH_ELEMENT(element, array)                                                                         \
    for (const char *element = json_walk_first(array); element; (element) = json_walk_next(element))

/* NULL if the value is no string, or holds an escape that is not text. */
const char *json_walk_string(struct arena *arena, const char *value);
/* Whether the value is this string, written without escapes. */
bool json_walk_is(const char *value, const char *string);

#endif
