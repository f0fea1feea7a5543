/* Following: cheap ops take their strategy from a neighbour, so that a graph becomes a few choices. */
#ifndef SHARDPLAN_FORMULATE_GROUPS_H
#define SHARDPLAN_FORMULATE_GROUPS_H

#include "shardplan/formulate/candidates.h"

/* Everything that has no choice is in this group, which has one label. */
enum { FIXED_GROUP = 0 };

/* It is led by an op or by a value that is only handed on; the fixed group by neither. */
struct group {
    const char *name;
    int label_count;
    const struct instr *leader;
    const struct value *value;
    const struct spec_list *specs; /* that value's */
};

/* The spec that a value has, or that a user wants of it, under each label of a group. */
struct spec_choice {
    int group;
    const struct spec_list *list;
};

struct member {
    int group;
    const struct strategy_list *strategies; /* NULL for an op that only hands values on */
    struct spec_choice *operands;
};

/* Ops that are not made once belong to no group, and their entries are empty. */
struct groups {
    VEC(struct group) list;
    struct member *members;     /* by instruction id */
    struct spec_choice *values; /* by value id */
};

/* Without `follow`, every op has its own choice. Fails with STATUS_NO_PLAN where pins contradict one another
 * or a forbidden collective. */
bool groups_form(struct candidate_cache *cache, bool follow, struct groups *groups, struct diag *diag);

#endif
