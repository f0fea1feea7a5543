/* Prices the reshards between a value and its users, and the memory of the copies. */
#ifndef SHARDPLAN_SPACE_RESHARDS_H
#define SHARDPLAN_SPACE_RESHARDS_H

#include "shardplan/space/demands.h"
#include "shardplan/space/space.h"

struct reshard_pricer {
    struct arena *arena;
    struct space *space;
    struct lists *lists;
    struct ledger *ledger;
    struct map vectors, matrices, hub_kinds;
};

void price_reshards(struct reshard_pricer *pricer, const struct value *value, const struct demands *demands);

#endif
