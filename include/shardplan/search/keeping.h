/* Which forward values to keep within so many bytes, so that recomputing the rest takes the least time. */
#ifndef SHARDPLAN_SEARCH_KEEPING_H
#define SHARDPLAN_SEARCH_KEEPING_H

#include "shardplan/search/keep_prices.h"

struct keeping {
    struct ints recomputed; /* value ids, rising */
    double bytes, seconds;  /* at the prices */
};

/* The choices that are best at some price of memory, as far as they have been needed. */
struct frontier {
    struct arena *arena;
    struct keep_prices prices;
    VEC(struct keeping) corners; /* by rising bytes: the first is the smallest, and the last the fastest */
};

struct frontier frontier_new(struct arena *arena, struct keep_prices prices);
/* The smallest if none is within the bytes. */
struct keeping frontier_within(struct frontier *frontier, double bytes);
struct keeping keeping_priced(struct arena *arena, const struct keep_prices *prices, struct ints recomputed);

#endif
