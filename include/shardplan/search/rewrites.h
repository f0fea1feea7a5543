/* The searches over what to recompute and how many micro-batches to run. */
#ifndef SHARDPLAN_SEARCH_REWRITES_H
#define SHARDPLAN_SEARCH_REWRITES_H

#include "shardplan/search/attempts.h"

/* What is open to choice. */
struct rewrite_space {
    struct rewrite fixed; /* what is not */
    bool chooses_recomputed;
    struct ints counts;            /* of micro-batches, rising */
    const struct outcome *fastest; /* of the fixed rewrite, without a budget */
};

/* Trades the memory of kept values against that of the sharding. */
void search_rewrites(struct arena *arena, struct attempts *attempts, const struct rewrite_space *space);
/* Tries every choice. False, with none tried, if the graph is not tiny. */
bool search_all_rewrites(struct arena *arena, struct attempts *attempts, const struct rewrite_space *space);

/* For a count of micro-batches and, if the space leaves them open, these values. */
struct rewrite rewrite_in(const struct rewrite_space *space, int count, struct ints recomputed);

#endif
