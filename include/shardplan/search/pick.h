/* What the heuristics share: each op has a group of its own, and labels are picked one group at a time. */
#ifndef SHARDPLAN_SEARCH_PICK_H
#define SHARDPLAN_SEARCH_PICK_H

#include "shardplan/formulate/groups.h"
#include "shardplan/search/best.h"

enum { NOT_PICKED = -1 };

struct picker {
    const struct setup *setup;
    struct groups groups;
    int *labels; /* by group */
};

/* Fails as groups_form does. */
bool picker_open(struct arena *arena, const struct setup *setup, struct picker *picker, struct diag *diag);

/* Whether the value's spec is settled, and what it is. */
bool picked_spec(const struct picker *picker, const struct value *value, spec *s);

/* How many axes lie differently, plus at most 1 that grows with the time to go there and back. Time alone
 * would put [x*y] nearer to [-] than [x] is, where y is the faster axis. */
double spec_distance(const struct setup *setup, struct shape shape, spec a, spec b);

/* For a group without a leader: the spec nearest to `target`. */
void pick_nearest(struct picker *picker, int group, spec target);

/* Less is better. */
typedef double preference(void *context, const struct instr *instr, const struct strategy *strategy);
/* For a group with a leader: of the strategies most preferred, the cheapest, counting the reshards of those
 * operands that are settled. */
void pick_strategy(struct picker *picker, int group, preference *prefer, void *context);

/* Once every group is picked. */
bool picker_offer(struct arena *arena, const struct picker *picker, struct best *best, struct diag *diag);

#endif
