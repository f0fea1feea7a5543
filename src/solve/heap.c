/* A binary heap. */
#include "shardplan/solve/heap.h"

#include <stdlib.h>

static bool precedes(struct ranked a, struct ranked b)
{
    return a.key != b.key ? a.key < b.key : a.item < b.item;
}

void heap_push(struct arena *arena, struct heap *heap, double key, int item)
{
    struct ranked entry = {key, item};
    PUSH(arena, heap->entries, entry);
    struct ranked *entries = heap->entries.at;
    int at = heap->entries.count - 1;
    for (; at > 0 && precedes(entry, entries[(at - 1) / 2]); at = (at - 1) / 2)
        entries[at] = entries[(at - 1) / 2];
    entries[at] = entry;
}

struct ranked heap_pop(struct heap *heap)
{
    struct ranked *entries = heap->entries.at, first = entries[0], last = entries[--heap->entries.count];
    int at = 0;
    for (int child; (child = 2 * at + 1) < heap->entries.count; at = child) {
        if (child + 1 < heap->entries.count && precedes(entries[child + 1], entries[child]))
            child++;
        if (!precedes(entries[child], last))
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return first;
}

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return precedes(*b, *a) - precedes(*a, *b);
}

void ranked_sort(struct ranked *entries, int count)
{
    qsort(entries, (size_t)count, sizeof *entries, compare_ranked);
}
