/* Which values own a buffer, which share one, and when each buffer lives. */
#ifndef SHARDPLAN_ANALYSIS_LIVENESS_H
#define SHARDPLAN_ANALYSIS_LIVENESS_H

#include "shardplan/analysis/fusion.h"

/* The analysis counts in instructions, with a loop body laid out once; a schedule turns those into its times.
 */
struct lifetime {
    int start, end; /* half-open */
};

/* By value id. */
struct liveness {
    int duration;
    /* The value whose buffer holds this one: itself if it is charged for one, NULL if it is fused away. */
    const struct value **owner;
    const struct lifetime *lifetime; /* of an owner's buffer */
    const int *last_read;            /* directly, or through a fused op or a view */
};

/* For the input graph, `may_move` (as in struct possible_steps) has the operands that may be resharded
 * copies. Such a value is then read only until just before the first of them. For a plan it is NULL. */
struct liveness liveness_analyse(struct arena *arena, const struct graph *graph, const enum storage *storage,
                                 enum fusing fuses, const bool *const *may_move);
/* Whether a result may take over an operand's buffer that dies. */
bool reuses_operands(const struct instr *instr, enum fusing fuses);

/* The last time at which `user` needs a value made in `region`: the end of any loop between the two. */
int last_time_of_use(const struct instr *user, const struct region *region);

#endif
