/* Linear and integer programs, and the only door to GLPK. A fault inside GLPK comes back as a result. */
#ifndef SHARDPLAN_SOLVE_GLPK_H
#define SHARDPLAN_SOLVE_GLPK_H

#include "shardplan/base/vec.h"
#include "shardplan/solve/meter.h"

struct lp_column {
    double cost;
    bool binary; /* otherwise any amount from zero up */
};

struct lp_row {
    bool equal; /* otherwise at most */
    double bound;
    int first, count; /* of terms */
};

struct lp_term {
    int column;
    double factor;
};

/* To be minimised. Start one as `{.arena = arena}`. */
struct lp {
    struct arena *arena;
    double base_cost;
    VEC(struct lp_column) columns;
    VEC(struct lp_row) rows;
    VEC(struct lp_term) terms;
};

/* Returns the new column. */
int lp_add_column(struct lp *lp, double cost, bool binary);
void lp_add_row(struct lp *lp, bool equal, double bound);
/* Adds to the newest row, in which a column may stand once. */
void lp_add_term(struct lp *lp, int column, double factor);

enum lp_status { LP_FINISHED, LP_STOPPED, LP_FAULT };

struct lp_result {
    enum lp_status status;
    double *values; /* by column; NULL if nothing was found */
    double *duals;  /* by row, from lp_solve */
    double bound;   /* within GLPK's tolerances; infinite if there is no solution */
    char fault[128];
};

struct lp_search {
    const double *start; /* a solution, or NULL */
    double gap;
    int node_limit;
    int megabytes; /* that GLPK may allocate */
    /* Adds to the program any of its lazy rows that these values break. */
    void (*separate)(void *context, const double *values);
    void *context;
};

/* For a small program with no binary columns. */
struct lp_result lp_solve(struct lp *lp, struct meter *meter);
struct lp_result lp_branch_and_cut(struct lp *lp, const struct lp_search *search, struct meter *meter);

#endif
