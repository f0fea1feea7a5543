/* A priority queue of numbered things. The least key comes first, and among equals the least number. */
#ifndef SHARDPLAN_SOLVE_HEAP_H
#define SHARDPLAN_SOLVE_HEAP_H

#include "shardplan/base/vec.h"

struct ranked {
    double key;
    int item;
};

/* A zeroed one is empty. The first in line is `entries.at[0]`. */
struct heap {
    VEC(struct ranked) entries;
};

void heap_push(struct arena *arena, struct heap *heap, double key, int item);
struct ranked heap_pop(struct heap *heap);

/* Sorts into the same order. */
void ranked_sort(struct ranked *entries, int count);

#endif
