/* The plans to choose from, as a problem: strategy vectors on its nodes, resharding matrices on its edges. */
#ifndef SHARDPLAN_FORMULATE_SPACE_H
#define SHARDPLAN_FORMULATE_SPACE_H

#include "shardplan/formulate/groups.h"
#include "shardplan/formulate/problem_builder.h"
#include "shardplan/plan/lower.h"

/* A node that is no group: a version of a value on its way to some users, or whether the value is stored. */
struct hub {
    const struct value *value;
    const struct spec_list *specs;
    const int64_t *copied_bytes; /* by label; NULL where copies are not told apart */
};

/* The problem's nodes are the groups, then the hubs. */
struct space {
    const struct setup *setup;
    struct candidate_cache *candidates;
    struct groups groups;
    VEC(struct hub) hubs;
    struct fork **trees; /* by value id; NULL where no user may want another spec */
    struct problem_builder builder;
    struct problem problem;
    bool with_memory;
};

/* With memory, the problem has usages and the options' budget as its limit. */
struct space *space_build(struct arena *arena, const struct setup *setup, bool with_memory,
                          struct diag *diag);

/* Adds its node to the problem. */
struct spec_choice space_add_hub(struct space *space, struct hub hub);

/* `labels` are by node. */
struct assignment groups_assignment(struct arena *arena, const struct graph *graph,
                                    const struct groups *groups, const int *labels);
struct assignment space_assignment(struct arena *arena, const struct space *space, const int *labels);
/* For each group, the label that agrees most with a plan. Hubs are left for the solver to settle. */
const int *space_labels_near(struct arena *arena, const struct space *space, const struct plan *plan);

#endif
