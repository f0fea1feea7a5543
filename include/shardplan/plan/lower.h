/* Turns chosen specs into a plan: makes the clones, and routes and places the reshards. */
#ifndef SHARDPLAN_PLAN_LOWER_H
#define SHARDPLAN_PLAN_LOWER_H

#include "shardplan/plan/plan.h"

/* A resharded copy that serves those users of a value whose reshards would otherwise run in `place`. */
struct shared_copy {
    const struct region *place;
    const struct region *region; /* where the copy is made: `place`, or a region around it */
    spec spec;
};

struct shared_copies {
    VEC(struct shared_copy) list;
};

/* What every solver produces, by the ids of the input graph. Ops that are not made once need no entries. */
struct assignment {
    spec *values;
    const spec **operands;               /* by instruction */
    struct shared_copies *shared_copies; /* by value */
    /* Reshards run in their users' regions and through the shared_copies given. Otherwise they leave every
     * loop that they can, and share whichever copy is cheapest, however long it then lives. */
    bool saves_memory;
};

/* With every spec whole. */
struct assignment assignment_new(struct arena *arena, const struct graph *graph);

/* NULL if some reshard has no route. */
const struct plan *plan_lower(struct arena *arena, const struct setup *setup,
                              const struct assignment *assignment);

#endif
