/* What changed between two stored plans. */
#ifndef SHARDPLAN_REPORT_DIFF_H
#define SHARDPLAN_REPORT_DIFF_H

#include "shardplan/report/report.h"

enum change_kind {
    CHANGE_SPLIT,
    CHANGE_ADDED,
    CHANGE_REMOVED,
    CHANGE_RENAMED, /* an argument, in a graph that has changed; `old` is the pattern that it had */
    CHANGE_KINDS
};

/* One change, of one value or of like values in many layers. */
struct change {
    enum change_kind kind;
    const char *pattern, *op, *shape;
    const char *old, *new;   /* the spec and what is communicated, in words; NULL where there is no value */
    VEC(const char *) names; /* in the new plan, or in the old one if they were removed */
};

struct difference {
    const struct report *old, *new;
    VEC(struct change) changes; /* those of arguments and of communication first */
    const char *graph_change;   /* in words; NULL if one plan's graph is the other's, as check sees it */
    bool any;                   /* in those, the mesh or the cost */

    bool is_gated;
    double max_regression;
    bool time_regressed, memory_regressed;
};

struct difference plan_diff(struct arena *arena, const struct report *old, const struct report *new);
/* Memory has also regressed if the plan has ceased to fit. */
void difference_gate(struct difference *difference, double max_regression);
/* Whether the command says no: for a regression if it is gated, and otherwise for any change. */
bool difference_fails(const struct difference *difference);

#endif
