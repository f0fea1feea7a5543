/* Finds which value of one plan is which of another, by label and structure, since XLA renumbers names. */
#ifndef SHARDPLAN_REPORT_PAIRING_H
#define SHARDPLAN_REPORT_PAIRING_H

#include "shardplan/report/report.h"

/* A value of the input graph, with its clones. */
struct paired_value {
    const struct report_value *entry;
    struct paired_value *twin; /* in the other plan, or NULL */
    VEC(const struct report_value *) clones;
    VEC(const struct report_reshard *) reshards;
    struct paired_value **operands; /* NULL for one that the plan does not list before it */
    VEC(struct paired_use) users;
    uint64_t own_key, key;
};

struct paired_use {
    struct paired_value *user;
    int operand;
};

struct paired_values {
    struct paired_value *at;
    int count;
};

void pair_values(struct arena *arena, const struct report *old, const struct report *new,
                 struct paired_values *old_values, struct paired_values *new_values);

#endif
