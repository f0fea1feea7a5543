/* The words of a pipeline. The model is cut into chunks, and chunk c runs on stage c % stages. */
#ifndef SHARDPLAN_IR_PIPELINE_H
#define SHARDPLAN_IR_PIPELINE_H

#include "shardplan/base/vec.h"

enum pipeline_schedule {
    SCHEDULE_1F1B,
    SCHEDULE_GPIPE,
    SCHEDULE_INTERLEAVED,
    SCHEDULE_ZERO_BUBBLE,
    SCHEDULE_COUNT
};

struct pipeline_shape {
    enum pipeline_schedule schedule;
    int stages;
    int chunks; /* on each stage */
    int micro_batches;
};

/* In the order of a step. The middle three run once for each micro-batch. */
enum stage_pass {
    STAGE_PREPARE,
    STAGE_FORWARD,
    STAGE_BACKWARD,
    STAGE_WEIGHTS, /* the part of a backward pass that no other chunk waits for, where that is put off */
    STAGE_UPDATE,
    STAGE_PASS_COUNT
};

/* What a stage runs without a pause: it receives, computes and sends. */
struct stage_function {
    int stage;
    enum stage_pass pass;
    /* The chunk; or, before and after the micro-batches, how many transfers in a row it waits for. */
    int index;
};

/* In an order in which one micro-batch could run them. */
struct stage_functions {
    struct stage_function *at;
    int count, capacity;
};

extern const char *const pipeline_schedule_names[SCHEDULE_COUNT];
extern const char *const stage_pass_names[STAGE_PASS_COUNT];

bool pass_repeats(enum stage_pass pass);

#endif
