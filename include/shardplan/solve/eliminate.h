/* Improves a labeling by exact variable elimination over a few labels for each group. */
#ifndef SHARDPLAN_SOLVE_ELIMINATE_H
#define SHARDPLAN_SOLVE_ELIMINATE_H

#include "shardplan/base/random.h"
#include "shardplan/solve/meter.h"
#include "shardplan/solve/model.h"

enum { MOST_CHOICES = 26 };

/* The labels that a group may take. The first is the one it has. */
struct choices {
    int count;
    int labels[MOST_CHOICES];
};

struct eliminator;

struct eliminator *eliminator_new(struct arena *arena, const struct model *model);

/* Minimises `costs`, by label, plus the links. Where a table would pass `table_limit` entries, some group
 * keeps the label it has. The result is never worse than the first choices. */
void eliminate(struct eliminator *eliminator, const struct choices *choices, const double *costs,
               int table_limit, struct random *random, struct meter *meter, int *labels);

#endif
