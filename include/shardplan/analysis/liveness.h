/* Which values own a buffer, which share one, and when each buffer lives. */
#ifndef SHARDPLAN_ANALYSIS_LIVENESS_H
#define SHARDPLAN_ANALYSIS_LIVENESS_H

#include "shardplan/ir/graph.h"

/* Time counts instructions in schedule order, with a loop body laid out once. */
struct lifetime {
    int start, end; /* half-open */
};

/* By value id, but for `time` and `at`. */
struct liveness {
    int duration;
    const int *time;           /* by instruction id */
    const struct instr **at;   /* by time */
    /* The value whose buffer holds this one: itself if it is charged for one, NULL if it is fused away. */
    const struct value **owner;
    const struct lifetime *lifetime; /* of an owner's buffer */
};

#endif
