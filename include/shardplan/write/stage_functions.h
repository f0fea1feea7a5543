/* A stage's plan as the functions that a runner calls, and the buffers through which they meet. */
#ifndef SHARDPLAN_WRITE_STAGE_FUNCTIONS_H
#define SHARDPLAN_WRITE_STAGE_FUNCTIONS_H

#include "shardplan/search/pipeline.h"

enum buffer_scope {
    BUFFER_OF_STEP,
    BUFFER_OF_MICRO_BATCH, /* there is one for each */
    BUFFER_COUNTER,        /* no buffer, but the number of the micro-batch */
};

/* An argument or a result of a function. */
struct port {
    int buffer; /* a number that means the same throughout the stage */
    enum buffer_scope scope;
    const struct value *value; /* for its name and shape */
    spec spec;
    bool donated;
};

struct ports {
    struct port *at;
    int count, capacity;
};

struct written_function {
    const char *name;
    const struct plan *plan; /* exported, so for printing only */
    struct ports inputs, outputs;
};

struct written_stage {
    struct written_function *functions; /* as the stage's `functions` lists them */
    struct ports inputs, outputs;       /* of the stage's graph */
    struct ports transfers;             /* as the stage's `transfers` lists them */
};

/* `plan` has the names of this stage. */
struct written_stage stage_functions(struct arena *arena, const struct pipeline_outcome *planned, int stage,
                                     const struct plan *plan);

/* A partial sum that one function of the stage leaves for another, or NULL. No argument can be one, so the
 * functions of such a stage finish every sum where it is made. */
const struct value *partial_between_functions(struct arena *arena, const struct plan *plan);

/* "stage1_forward", with the chunk or the round after it where the stage has several. */
const char *function_name(struct arena *arena, const struct pipeline *pipeline, int function);

#endif
