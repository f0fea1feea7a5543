/* The tree along which a value reaches its users. Its shape is fixed, and a solution gives each fork a spec,
 * so the reshards that the problem prices are the ones that the plan makes. */
#ifndef SHARDPLAN_FORMULATE_FORK_H
#define SHARDPLAN_FORMULATE_FORK_H

#include "shardplan/formulate/demands.h"

/* A leaf is a demand. Any other fork is a version of the value that its children start from. */
struct fork {
    const struct region *region; /* where the steps from its parent run */
    const struct demand *demand; /* of a leaf */
    const struct instr *entered; /* the loop or conditional that this version goes into, or NULL */
    VEC(struct fork *) children; /* by time */
    int time;                    /* the id of the instruction that it is made before */

    /* Its choice in the problem. A leaf with no node of its own has that of its users, and no labels. */
    struct spec_choice choice;
    const struct hub_labels *labels;
};

/* NULL without demands. Where reshards leave every loop that they can, `hoists`, a version enters a loop only
 * to be shared there. */
struct fork *fork_new(struct arena *arena, const struct setup *setup, const struct value *value,
                      const struct demands *demands, bool hoists);

/* The last time at which its children surely still need it. */
int fork_held_until(const struct fork *fork);

#endif
