/* A plan as the few rules that carry it into a code base: specs for the arguments, and constraints on the
 * activations on both sides of each op that reads a weight. Propagation finds the rest from those. */
#ifndef SHARDPLAN_REPORT_PARTITION_RULES_H
#define SHARDPLAN_REPORT_PARTITION_RULES_H

#include "shardplan/report/report.h"

struct partition_rule {
    const char *match; /* a regular expression, for an argument's path */
    struct report_spec spec;
    int count;
    /* For a constraint: the op that reads the argument, which side of it, and the places to put it. */
    const char *op, *side;
    VEC(const char *) shapes, sources;
};

struct partition_rule_list {
    struct partition_rule *at;
    int count, capacity;
};

struct partition_rules {
    struct partition_rule_list parameters, constraints;
};

/* Warns of what rules cannot say. */
struct partition_rules partition_rules_of(struct arena *arena, const struct plan *plan, struct diag *diag);

#endif
