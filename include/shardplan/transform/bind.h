/* The user's ties, and rules for custom calls, written into a graph. */
#ifndef SHARDPLAN_TRANSFORM_BIND_H
#define SHARDPLAN_TRANSFORM_BIND_H

#include "shardplan/ir/graph.h"

struct rule_request {
    const char *target, *rule;
    const char *flops; /* or NULL */
    VEC(const char *) whole;
    struct place place;
};

struct tie_request {
    int output, parameter;
};

struct bindings {
    VEC(struct rule_request) rules;
    VEC(struct tie_request) ties;
};

/* A new graph, in which donated parameters that are left over are also paired with outputs. Ids stay as they
 * are. NULL with an error. */
const struct graph *graph_bind(struct arena *arena, const struct graph *graph,
                               const struct bindings *bindings, struct diag *diag);

#endif
