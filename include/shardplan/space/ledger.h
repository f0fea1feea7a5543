/* A problem whose costs are still seconds. Closing the ledger scales them to the solver's integers. */
#ifndef SHARDPLAN_SPACE_LEDGER_H
#define SHARDPLAN_SPACE_LEDGER_H

#include "shardplan/problem/problem.h"
#include "shardplan/space/lists.h"

/* Plans of one price are told apart by their `moves`, the reshards and collectives that they count, since
 * fewer are easier to read and launch. INFINITY seconds are forbidden. */
struct charge {
    double seconds;
    int moves;
};

struct charge_matrix {
    int number, rows, cols;
    const struct spec_set *from, *to; /* `to` is NULL where the columns are a hub's labels */
    struct charge *cells;
    struct charge most; /* of the permitted cells; set by ledger_matrix_done */
    struct cost_matrix scaled;
};

struct ledger_node {
    int label_count;
    struct charge *charges;
};

struct ledger_edge {
    const char *value;
    const struct charge_matrix *matrix;
};

struct ledger {
    struct arena *arena;
    struct problem *problem; /* its nodes and its matrices' cells are filled in on closing */
    VEC(struct ledger_edge) edges;
    VEC(struct ledger_node) nodes;
    VEC(struct charge_matrix *) matrices;
    double most_seconds, most_moves; /* that all the edges together can cost */

    /* Set on closing. */
    double scale;     /* cost units a second */
    double tie_slack; /* the most that moves add to any solution, in cost units */
};

int ledger_add_node(struct ledger *ledger, int label_count);
void ledger_charge(struct ledger *ledger, int node, const struct charge *by_label, double weight);

/* Fill in its cells, then call ledger_matrix_done. */
struct charge_matrix *ledger_matrix_new(struct ledger *ledger, const struct spec_set *from,
                                        const struct spec_set *to, int cols);
void ledger_matrix_done(struct charge_matrix *matrix);
/* The edge's own matrix is left out. */
void ledger_add_edge(struct ledger *ledger, struct edge edge, const char *value,
                     const struct charge_matrix *matrix);

void ledger_close(struct ledger *ledger);

#endif
