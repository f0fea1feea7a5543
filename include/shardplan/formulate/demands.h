/* What the users of each value want of it. */
#ifndef SHARDPLAN_FORMULATE_DEMANDS_H
#define SHARDPLAN_FORMULATE_DEMANDS_H

#include "shardplan/analysis/liveness.h"
#include "shardplan/formulate/groups.h"

/* All the uses of a value that want the same specs of it, in the same place. */
struct demand {
    struct spec_choice choice;
    const struct region *place; /* where their reshards run */
    const struct instr *first;  /* the earliest of the users */
    int until;                  /* the last time at which they need what they are given */
    bool is_update;             /* the users belong to the optimizer, which comes long after the model */
    bool has_destination;       /* each copy goes straight into a slot, a result or a donated parameter */
};

struct demands {
    VEC(struct demand) list;
};

/* By value id. An op that is not made once passes what is wanted of it on to its operands. `liveness` is NULL
 * when memory does not count, and reshards then leave every loop that they can. */
const struct demands *demands_collect(struct arena *arena, struct candidate_cache *cache,
                                      const struct groups *groups, const struct liveness *liveness);

#endif
