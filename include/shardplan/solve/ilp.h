/* A model as an integer program: a binary for each label, an amount for each permitted pair of classes. */
#ifndef SHARDPLAN_SOLVE_ILP_H
#define SHARDPLAN_SOLVE_ILP_H

#include "shardplan/solve/glpk.h"
#include "shardplan/solve/model.h"

struct ilp_request {
    const int *start; /* labels that are permitted and fit, or NULL */
    double gap;
    int node_limit;
    bool cautious; /* rows are a little tighter, so that what GLPK finds does fit; the bound is then void */
};

struct ilp_answer {
    enum lp_status status;
    const char *fault;
    const int *labels; /* or NULL; not yet checked against the rows */
    int64_t bound;     /* lowered by GLPK's tolerances */
};

/* At most this many columns. */
int64_t ilp_size(const struct solver_model *model);
struct ilp_answer ilp_solve(struct arena *arena, const struct solver_model *model,
                            const struct ilp_request *request, struct meter *meter);

#endif
