/* The answer to a small problem by trying every labeling, with code that the solver does not share. */
#ifndef SHARDPLAN_TEST_BRUTE_FORCE_H
#define SHARDPLAN_TEST_BRUTE_FORCE_H

#include "shardplan/problem/problem.h"

struct brute_force {
    int64_t cost;       /* the least of labels that are permitted and fit, or COST_FORBIDDEN */
    const int *labels;  /* that cost it, or NULL */
    int64_t least_peak; /* of permitted labels, or -1 if there are none */
};

/* How many labelings there are. A few million take a second. */
double brute_force_size(const struct problem *problem);
struct brute_force brute_force(struct arena *arena, const struct problem *problem);

#endif
