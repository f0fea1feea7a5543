/* When each task of a pipeline runs, given what each function and each transfer takes. */
#ifndef SHARDPLAN_COST_PIPELINE_TIMELINE_H
#define SHARDPLAN_COST_PIPELINE_TIMELINE_H

#include "shardplan/plan/tasks.h"

/* All that one function sends to another. If both repeat, there is one for each micro-batch. */
struct message {
    int from, to;
    double seconds;
};

struct messages {
    struct message *at;
    int count, capacity;
};

struct pipeline_times {
    const double *seconds; /* by function */
    struct messages messages;
    bool sends_overlap; /* a stage computes while it sends */
};

struct task_time {
    double start, end;
    double sent; /* when the stage is free again */
};

struct pipeline_timeline {
    double seconds;
    struct task_time **times; /* by stage, then as its tasks */
    /* All tasks in an order in which one process can issue them: each after those that it waits for. */
    struct tasks sequence;
};

/* False if the stages would wait for each other for ever. */
bool pipeline_simulate(struct arena *arena, struct pipeline_shape shape, struct stage_functions functions,
                       const struct tasks *tasks, struct pipeline_times times,
                       struct pipeline_timeline *timeline);

#endif
