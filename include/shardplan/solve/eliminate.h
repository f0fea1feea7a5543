/* Improves a labeling by exact variable elimination over a few labels for each variable. */
#ifndef SHARDPLAN_SOLVE_ELIMINATE_H
#define SHARDPLAN_SOLVE_ELIMINATE_H

#include "shardplan/base/random.h"
#include "shardplan/solve/meter.h"
#include "shardplan/solve/model.h"

enum { MOST_CHOICES = 26 };

/* The labels that a variable may take. The first is the one it has. */
struct choices {
    int count;
    int labels[MOST_CHOICES];
};

struct eliminator;

struct eliminator *eliminator_new(struct arena *arena, const struct solver_model *model);

/* Minimises `costs`, by label, plus the couplings. Where a matrix would pass `matrix_limit` entries, some
 * variable keeps the label it has. The result is never worse than the first choices. */
void eliminate(struct eliminator *eliminator, const struct choices *choices, const double *costs,
               int matrix_limit, struct random *random, struct meter *meter, int *labels);

#endif
