/* A segment tree over rows. */
#include "shardplan/solve/segment_tree.h"

#include <string.h>

#define FAR_BELOW (INT64_MIN / 2)

struct segment_tree segment_tree_new(struct arena *arena, int row_count)
{
    int leaves = 1;
    while (leaves < row_count)
        leaves *= 2;
    return (struct segment_tree){row_count, leaves, NEW(arena, int64_t, 2 * leaves),
                                 NEW(arena, int64_t, 2 * leaves)};
}

static void refresh(struct segment_tree *tree, size_t node)
{
    tree->most[node] = MAX(tree->most[2 * node], tree->most[2 * node + 1]) + tree->added[node];
}

void segment_tree_set(struct segment_tree *tree, const int64_t *values)
{
    memset(tree->added, 0, 2 * (size_t)tree->leaves * sizeof *tree->added);
    for (int row = 0; row < tree->leaves; row++)
        tree->most[tree->leaves + row] = row < tree->row_count ? values[row] : FAR_BELOW;
    for (int node = tree->leaves - 1; node > 0; node--)
        refresh(tree, (size_t)node);
}

void segment_tree_add(struct segment_tree *tree, int first, int end, int64_t amount)
{
    int left = first + tree->leaves, right = end - 1 + tree->leaves;
    for (int low = left, high = right + 1; low < high; low /= 2, high /= 2) {
        if (low % 2) {
            tree->most[low] += amount;
            tree->added[low++] += amount;
        }
        if (high % 2) {
            tree->added[--high] += amount;
            tree->most[high] += amount;
        }
    }
    for (left /= 2, right /= 2; left > 0; left /= 2, right /= 2) {
        refresh(tree, (size_t)left);
        refresh(tree, (size_t)right);
    }
}

/* Climbs from both ends, each with the most of what it has passed. */
int64_t segment_tree_most_in(const struct segment_tree *tree, int first, int end)
{
    if (first >= end)
        return FAR_BELOW;
    int left = first + tree->leaves, right = end - 1 + tree->leaves;
    int64_t on_left = tree->most[left], on_right = tree->most[right];
    while (left > 1) {
        bool are_apart = left / 2 != right / 2;
        on_left = MAX(on_left, are_apart && left % 2 == 0 ? tree->most[left + 1] : FAR_BELOW);
        on_right = MAX(on_right, are_apart && right % 2 == 1 ? tree->most[right - 1] : FAR_BELOW);
        on_left += tree->added[left /= 2];
        on_right += tree->added[right /= 2];
    }
    return MAX(on_left, on_right);
}

int64_t segment_tree_most(const struct segment_tree *tree)
{
    return tree->most[1];
}
