/* Edge matrices in their smallest form, each stored once. */
#ifndef SHARDPLAN_SOLVE_TABLE_H
#define SHARDPLAN_SOLVE_TABLE_H

#include "shardplan/base/map.h"
#include "shardplan/problem/problem.h"

/* Arrays that kernels read are padded to a multiple of this. */
enum { LANES = 4 };

static inline int padded(int count)
{
    return (count + LANES - 1) / LANES * LANES;
}

/* A row or column stands for a class: the labels of a group that this edge cannot tell apart. */
struct table {
    int rows, cols;
    const int64_t *cells;
    /* The rest is filled in by table_complete. */
    struct table *transposed;
    const double *values; /* the cells, `stride` a row, infinite where forbidden and in the padding */
    int stride;

    int64_t most;              /* the largest cell that is permitted */
    const uint64_t *permitted; /* a bit a cell, `words` a row; NULL if nothing is forbidden */
    int words;
};

/* Equal layers meet equal vectors and tables, so these are kept, and worked on, once. */
struct store {
    struct arena *arena;
    struct map contents, tables, sums;
    int *key; /* room to spell a key of `sums` */
    size_t key_room;
};

/* One edge between two groups, as a class for each of their labels. */
struct term {
    const struct table *table;
    bool flipped; /* the first group's classes are the table's columns */
    const int *class_of[2];
};

/* A sum of terms: least[side][class] for each side, plus what is left in `table`. */
struct table_sum {
    struct table *table; /* NULL if nothing is left */
    const int *class_of[2];
    const int64_t *least[2];
};

struct store store_new(struct arena *arena);
const int *store_ints(struct store *store, const int *items, int count);
const int64_t *store_amounts(struct store *store, const int64_t *items, int count);
struct table *store_table(struct store *store, int rows, int cols, const int64_t *cells);

/* Sums terms over sample labels, `counts[side]` of them. The result is indexed by sample. */
const struct table_sum *table_sum(struct store *store, const struct term *terms, int term_count,
                                  int *const samples[2], const int counts[2]);
void table_complete(struct arena *arena, struct table *table);

static inline int64_t table_cell(const struct table *table, int row, int col)
{
    return table->cells[(size_t)row * (size_t)table->cols + (size_t)col];
}

static inline const double *table_row(const struct table *table, int row)
{
    return table->values + (size_t)row * (size_t)table->stride;
}

#endif
