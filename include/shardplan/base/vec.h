/* Growing arrays in an arena. A zeroed one is empty. */
#ifndef SHARDPLAN_BASE_VEC_H
#define SHARDPLAN_BASE_VEC_H

#include "shardplan/base/arena.h"

#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        type *at;                                                                                            \
        int count, capacity;                                                                                 \
    }

/* Pointers into the vector do not survive a push. `vec` is evaluated several times. */
#define PUSH(arena, vec, ...)                                                                                \
    do {                                                                                                     \
        if ((vec).count == (vec).capacity)                                                                   \
            (vec).at = vec_grow(arena, (vec).at, &(vec).capacity, sizeof(__typeof__(*(vec).at)));            \
        (vec).at[(vec).count] = (__VA_ARGS__);                                                               \
        (vec).count++;                                                                                       \
    } while (0)

/* Points `item` at each element of anything with `at` and `count`. */
#define EACH(item, vec)                                                                                      \
    for (__typeof__(&*(vec).at) item = (vec).at; (item) && (item) < (vec).at + (vec).count; (item)++)

__attribute__((returns_nonnull)) void *vec_grow(struct arena *arena, const void *items, int *capacity,
                                                size_t size);

#endif
