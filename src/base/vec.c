#include "shardplan/base/vec.h"

#include <limits.h>
#include <string.h>

void *vec_grow(struct arena *arena, const void *items, int *capacity, size_t size)
{
    if (*capacity > INT_MAX / 2)
        out_of_memory();
    int larger = *capacity ? *capacity * 2 : 4;
    void *grown = arena_array(arena, (size_t)larger, size);
    if (*capacity)
        memcpy(grown, items, (size_t)*capacity * size);
    *capacity = larger;
    return grown;
}
