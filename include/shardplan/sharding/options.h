/* What the user asked of a plan. A plan stores these, so that it can be checked by itself. */
#ifndef SHARDPLAN_SHARDING_OPTIONS_H
#define SHARDPLAN_SHARDING_OPTIONS_H

#include "shardplan/base/units.h"
#include "shardplan/mesh/mesh.h"

enum solver {
    SOLVER_AUTO,
    SOLVER_GLPK,
    SOLVER_DECOMPOSE,
    SOLVER_PROPAGATE,
    SOLVER_GREEDY,
    SOLVER_RANDOM,
    SOLVER_SHARD_FIRST,
    SOLVER_SHARD_LAST,
    SOLVER_SHARD_LARGEST,
    SOLVER_COUNT
};

struct pin_request {
    const char *match, *spec;
    struct place place;
};

struct rule_request {
    const char *target, *rule;
    VEC(const char *) whole;
    struct place place;
};

struct tie_request {
    int output, parameter;
};

struct trip_request {
    const char *match; /* a glob over loop names; NULL for every loop whose count is not known */
    int64_t trips;
};

enum { NO_BUDGET = -1 };

/* Axis sets are bit masks over the mesh's axes. */
struct options {
    int64_t budget;      /* bytes a device, or NO_BUDGET */
    bool budget_is_soft; /* nobody asked for it, so a plan that misses it is only warned of */
    VEC(struct pin_request) pins;
    VEC(struct rule_request) rules;
    VEC(struct tie_request) ties;
    VEC(struct trip_request) trips;
    bool ignore_shardings, uneven_io;

    unsigned batch_axes; /* none, or one axis */
    VEC(const char *) batch_inputs;
    int zero;          /* 0 to 3 */
    int micro_batches; /* at least 1 */
    bool merge_reductions;
    unsigned forbidden[COLLECTIVE_COUNT]; /* the axes on which each collective may not run */
    bool no_replicated_parameters, no_mixed_axes, no_recomputed_dots, split_batched_dots;

    enum solver solver;
    uint64_t seed;
    double gap, effort;
    double time_limit; /* seconds; 0 for none */
};

/* One option's text, and where it goes. The mesh may be NULL for options that name no axis. */
struct option_input {
    struct arena *arena;
    struct options *options;
    const struct mesh *mesh;
    const char *text;
    struct place place;
    struct diag *diag;
};

struct option_texts {
    struct arena *arena;
    const char **at;
    int count, capacity;
};

struct options options_default(void);
const char *solver_name(enum solver solver);

/* One option, as a flag (--name) and as a key of a stored plan (with _ for -). */
struct option_info {
    const char *name;
    enum option_kind {
        OPTION_SWITCH,   /* a bool at `offset`; its text is "true" or "false" */
        OPTION_COUNT,    /* an int at `offset` */
        OPTION_QUANTITY, /* a double at `offset` */
        OPTION_WORD,     /* one text, by `parse` and `spell` */
        OPTION_LIST,     /* any number of texts, by `parse` and `spell` */
    } kind;
    size_t offset;
    int least, most;
    enum quantity quantity;
    bool (*parse)(const struct option_input *input);
    void (*spell)(struct option_texts *texts, const struct options *options, const struct mesh *mesh);
};

/* The rows end with one that has no name. */
extern const struct option_info option_table[];

/* NULL if there is none. */
const struct option_info *option_find(const char *name);
bool option_set(const struct option_info *option, const struct option_input *input);

#endif
