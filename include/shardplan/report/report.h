/* A plan as its JSON file holds it: flat, by name, and with no need of the graph. */
#ifndef SHARDPLAN_REPORT_REPORT_H
#define SHARDPLAN_REPORT_REPORT_H

#include "shardplan/search/outcome.h"

#define PLAN_FORMAT "shardplan-plan"
/* The latest. A plan says 1 if a reader of that version would understand it. */
enum { PLAN_VERSION = 2 };

struct report_spec {
    spec spec;
    int rank;
};

/* The ops before which a collective is issued and waited for. NULL for its own place. */
struct report_span {
    const char *issue_before, *wait_before;
};

struct report_operand {
    const char *name; /* the value before any reshard */
    struct report_spec spec;
};

/* An entry of `shardings`, `inputs` or `outputs`; or of `sinks`, which is an op without a result. */
struct report_value {
    const char *name, *op, *shape;
    const char *label, *clone_of; /* or NULL */
    const char *copy_of;          /* the forward value that this one recomputes, or NULL */
    struct report_spec spec;
    struct ints shard_shape;
    struct placement placement;
    /* Of an op with several results, only the first lists these. */
    struct {
        const struct report_operand *at;
        int count;
    } operands;
    struct steps steps;
    const struct report_span *spans; /* by step; NULL if the runner is not told */
    int64_t trips;                   /* of those steps */
    int stage;                       /* in a pipeline */
    int line;                        /* in the file that it was read from */
};

struct report_values {
    struct report_value *at;
    int count, capacity;
};

struct report_user {
    const char *name;
    int operand;
};

/* A run of steps. It starts from the value, or else from the last earlier run of that value to end in `from`.
 */
struct report_reshard {
    const char *value, *computation;
    VEC(struct report_user) users;
    int64_t trips;
    struct report_spec from, to;
    double seconds;
    struct steps steps;
    const struct report_span *spans; /* by step; NULL if the runner is not told */
    int stage, line;
};

struct report {
    const char *file; /* that it was read from, or NULL */
    const char *graph_name, *fingerprint;
    int64_t model_parameters; /* 0 for a program, and in a plan that was read */
    const struct mesh *mesh;
    const struct options *options;
    struct solver_figures solver;
    struct cost_figures cost;
    VEC(const char *) computations; /* by region id */
    struct report_values inputs, outputs;
    struct report_values values, sinks; /* in schedule order; the entry's return is `outputs`, not a sink */
    VEC(struct report_reshard) reshards;
    VEC(struct warning) warnings;

    /* Of a pipeline; see report/pipeline.h. One that was read from a file lacks the last two. */
    struct report_stage *stages;
    int layers;
    const struct pipeline_outcome *planned;
    const struct outcome *stage_outcomes;
};

/* It lists the warnings that `diag` has so far. */
struct report *report_new(struct arena *arena, const struct outcome *outcome, const struct diag *diag);

/* How often the cost counts an instruction of the plan: never, in a branch that is not the costliest. */
int64_t report_trips(const struct outcome *outcome, const struct instr *instr);

/* How a reshard names a user: by its first result, or as RETURN_NAME, or `region/return`. */
#define RETURN_NAME "return"
const char *report_user_name(struct arena *arena, const struct instr *instr);

bool same_collective_total(const struct collective_total *a, const struct collective_total *b);

/* Fails with STATUS_NO, at a line of the report's file. */
bool report_fault(const struct report *report, int line, struct diag *diag, const char *format, ...)
    PRINTF(4, 5);

#endif
