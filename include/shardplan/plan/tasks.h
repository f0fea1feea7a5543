/* The order in which a pipeline's schedule has each stage call its functions. */
#ifndef SHARDPLAN_PLAN_TASKS_H
#define SHARDPLAN_PLAN_TASKS_H

#include "shardplan/ir/pipeline.h"

/* One call of a function. */
struct stage_task {
    int function;
    int micro_batch; /* 0 for a function that runs once */
};

struct tasks {
    struct stage_task *at;
    int count, capacity;
};

/* By stage. A pass that a chunk has no function for, as in inference, is left out. */
const struct tasks *pipeline_tasks(struct arena *arena, struct pipeline_shape shape,
                                   struct stage_functions functions);

/* By function: for how many micro-batches it has run whose chunk is not yet done with them, at the moment
 * when its stage has the most under way. At least 1. */
const int *tasks_in_flight(struct arena *arena, struct pipeline_shape shape, struct stage_functions functions,
                           const struct tasks *tasks);

/* By chunk: the last of its functions. */
const int *last_functions(struct arena *arena, struct pipeline_shape shape, struct stage_functions functions);

#endif
