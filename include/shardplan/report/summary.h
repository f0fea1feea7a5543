/* A plan in the terms that people use: what each axis does, where time and memory go. */
#ifndef SHARDPLAN_REPORT_SUMMARY_H
#define SHARDPLAN_REPORT_SUMMARY_H

#include "shardplan/report/report.h"

enum parallelism {
    PARALLEL_DATA,
    PARALLEL_TENSOR,
    PARALLEL_EXPERT,
    PARALLEL_SEQUENCE,
    PARALLEL_SPATIAL,
    PARALLEL_NONE, /* each device along the axis repeats the work */
    PARALLEL_COUNT
};

/* Shares, from 0 to 1. */
struct axis_use {
    double work[PARALLEL_COUNT]; /* of the FLOPs of dots and convolutions with a weight; all 0 without any */
    double weights, optimizer_state; /* of their bytes, those that the axis splits */
};

/* By axis. */
const struct axis_use *axis_uses(struct arena *arena, const struct outcome *outcome);

enum memory_kind {
    MEMORY_WEIGHTS,
    MEMORY_OPTIMIZER_STATE,
    MEMORY_ARGUMENTS,
    MEMORY_GRADIENTS,
    MEMORY_COPIES,
    MEMORY_ACTIVATIONS,
    MEMORY_CACHE,
    MEMORY_COUNT
};

const char *memory_kind_name(enum memory_kind kind);
enum memory_kind memory_kind_of(const struct plan *plan, const struct value *buffer);

/* By kind; they add up to the peak. */
const int64_t *peak_breakdown(struct arena *arena, const struct outcome *outcome);

enum parameter_line {
    LINE_NAMED,      /* the pattern names exactly the members */
    LINE_AS_WEIGHTS, /* the pattern, then a weight's path: state that has that weight's spec, unless it is
                        named */
    LINE_OF_SHAPE,   /* all of the shape that are not named */
    LINE_WHOLE,      /* all the rest, which are not split */
};

struct parameter_group {
    enum parameter_line line;
    const char *pattern;
    const char *shape; /* NULL if they differ */
    struct report_spec spec;
    int count;
    int64_t bytes;      /* of them all, on one device */
    const int *members; /* their positions */
};

struct parameter_groups {
    struct parameter_group *at;
    int count, capacity;
};

struct parameter_groups parameter_groups(struct arena *arena, const struct outcome *outcome,
                                         const struct report *report);

/* The same collective, for like values in many layers. */
struct collective_group {
    const char *pattern, *shape;
    const char *source; /* file:line in the user's code, else in the input; or "" */
    struct step step;
    int64_t count; /* trips included */
    double seconds, exposed_seconds;
    VEC(const struct instr *) members; /* of the plan */
};

struct collective_groups {
    struct collective_group *at;
    int count, capacity;
};

/* Those that add most to the step first. */
struct collective_groups collective_groups(struct arena *arena, const struct outcome *outcome);

/* Like buffers of many layers that are live at the peak. */
struct buffer_group {
    const char *pattern;
    int64_t bytes;
    VEC(const struct value *) members;
};

struct buffer_groups {
    struct buffer_group *at;
    int count, capacity;
};

/* The largest first. */
struct buffer_groups peak_groups(struct arena *arena, const struct outcome *outcome);

const char *source_text(struct arena *arena, const struct instr *instr);

#endif
