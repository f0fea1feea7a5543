/* What the users of each value want of it, where that may differ from what it is. */
#ifndef SHARDPLAN_FORMULATE_DEMANDS_H
#define SHARDPLAN_FORMULATE_DEMANDS_H

#include "shardplan/formulate/groups.h"

/* All the uses of a value that want the same specs of it, in the same region. */
struct demand {
    struct spec_choice choice;
    VEC(struct use) uses; /* the latest first */
};

struct demands {
    VEC(struct demand) list;
};

/* The earliest. */
static inline const struct instr *demand_user(const struct demand *demand)
{
    return demand->uses.at[demand->uses.count - 1].instr;
}

/* By value id. A cloned op passes what is wanted of it on to its operands. */
const struct demands *demands_collect(struct arena *arena, struct candidate_cache *cache,
                                      const struct groups *groups);

#endif
