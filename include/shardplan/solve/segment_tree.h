/* A number for each memory row, under additions to ranges and questions about the largest. */
#ifndef SHARDPLAN_SOLVE_SEGMENT_TREE_H
#define SHARDPLAN_SOLVE_SEGMENT_TREE_H

#include "shardplan/base/arena.h"

struct segment_tree {
    int row_count, leaves;
    int64_t *most, *added; /* a binary tree, rooted at 1 */
};

struct segment_tree segment_tree_new(struct arena *arena, int row_count);
void segment_tree_set(struct segment_tree *tree, const int64_t *values);
void segment_tree_add(struct segment_tree *tree, int first, int end, int64_t amount);
int64_t segment_tree_most_in(const struct segment_tree *tree, int first, int end);
/* Far below zero if there are no rows. */
int64_t segment_tree_most(const struct segment_tree *tree);

#endif
