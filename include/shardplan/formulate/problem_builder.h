/* A problem whose costs are still seconds. Finishing it scales them to the solver's integers. */
#ifndef SHARDPLAN_FORMULATE_PROBLEM_BUILDER_H
#define SHARDPLAN_FORMULATE_PROBLEM_BUILDER_H

#include "shardplan/formulate/groups.h"
#include "shardplan/problem/problem.h"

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
    struct charge most; /* of the permitted cells; set by charge_matrix_done */
    struct cost_matrix scaled;
};

struct charged_node {
    int label_count;
    struct charge *charges;
};

struct charged_edge {
    const char *value;
    const struct charge_matrix *matrix;
};

struct problem_builder {
    struct arena *arena;
    struct problem *problem; /* its nodes and its matrices' cells are filled in on finishing */
    VEC(struct charged_edge) edges;
    VEC(struct charged_node) nodes;
    VEC(struct charge_matrix *) matrices;
    struct map identities;           /* matrices, by set */
    double most_seconds, most_moves; /* that all the edges together can cost */

    /* Set on finishing. */
    double scale;     /* cost units a second */
    double tie_slack; /* the most that moves add to any solution, in cost units */
};

int problem_add_node(struct problem_builder *builder, int label_count);
void problem_charge(struct problem_builder *builder, int node, const struct charge *by_label, double weight);

/* Fill in its cells, then call charge_matrix_done. */
struct charge_matrix *charge_matrix_new(struct problem_builder *builder, const struct spec_set *from,
                                        const struct spec_set *to, int cols);
void charge_matrix_done(struct charge_matrix *matrix);
/* The edge's own matrix is left out. One from a node to itself is charged to that node. */
void problem_add_edge(struct problem_builder *builder, struct edge edge, const char *value,
                      const struct charge_matrix *matrix);

/* Forbids the two to differ. They choose from one set. */
void problem_tie_specs(struct problem_builder *builder, const char *value, struct spec_choice a,
                       struct spec_choice b);

void problem_finish(struct problem_builder *builder);

#endif
