/* A hash map from byte strings to pointers. It cannot be iterated, so its order never reaches a result. */
#ifndef SHARDPLAN_BASE_MAP_H
#define SHARDPLAN_BASE_MAP_H

#include "shardplan/base/arena.h"

/* Start one as `{.arena = arena}`. Keys are copied; a struct used as a key must have no padding. */
struct map {
    struct arena *arena;
    struct map_entry *entries;
    size_t count, capacity;
};

/* NULL if absent. */
void *map_get(const struct map *map, const void *key, size_t size);
/* Where the key's value is kept, NULL at first. The address is good until the next insertion. */
void **map_slot(struct map *map, const void *key, size_t size);

void *map_find(const struct map *map, const char *name);
void map_put(struct map *map, const char *name, void *value);

/* The one stored copy of these bytes, so that equal contents compare equal as pointers. */
const void *map_intern(struct map *map, const void *bytes, size_t size);

/* Takes and returns `name` if it is free, else name.1, name.2... in the map's arena. */
const char *unique_name(struct map *taken, const char *name);

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);

#endif
