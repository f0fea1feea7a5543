/* Prices the reshards between a value and its users, and the memory of the copies. */
#ifndef SHARDPLAN_FORMULATE_RESHARDS_H
#define SHARDPLAN_FORMULATE_RESHARDS_H

#include "shardplan/formulate/demands.h"
#include "shardplan/formulate/space.h"

struct reshard_pricer {
    struct arena *arena;
    struct space *space;
    struct lists *lists;
    struct problem_builder *builder;
    struct map vectors, matrices, hub_kinds;
};

void price_reshards(struct reshard_pricer *pricer, const struct value *value, const struct demands *demands);

#endif
