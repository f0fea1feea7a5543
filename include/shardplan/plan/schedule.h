/* A plan's work in the order that it runs, with a loop's body laid out once. A time is a place in it. */
#ifndef SHARDPLAN_PLAN_SCHEDULE_H
#define SHARDPLAN_PLAN_SCHEDULE_H

#include "shardplan/analysis/liveness.h"
#include "shardplan/plan/plan.h"

/* An op's own work, or one step: of a reshard, or that an op needs before or after its work. */
struct schedule_entry {
    const struct instr *instr;
    const struct step *step; /* NULL for work */
};

struct schedule {
    struct schedule_entry *entries; /* by time */
    int duration;
    const int *starts; /* by instruction id, with one more at the end: the time of its first entry */
};

/* `steps` are by instruction id. */
struct schedule schedule_new(struct arena *arena, const struct graph *graph, const struct steps *steps);
/* The times at which a run of instructions has its entries. */
struct lifetime schedule_times(const struct schedule *schedule, struct lifetime ids);

#endif
