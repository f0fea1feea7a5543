/* Memory rows: making them few, and keeping count of what they hold. */
#ifndef SHARDPLAN_SOLVE_ROWS_H
#define SHARDPLAN_SOLVE_ROWS_H

#include "shardplan/solve/model.h"

/* Gives `to` the loads and rows of `from` under the mapping, less the rows that others imply. */
void rows_rewrite(struct store *store, const struct model *from, const struct mapping *mapping,
                  struct model *to);

/* A number for each row, under additions to ranges and questions about the largest. */
struct ledger {
    int row_count, leaves;
    int64_t *most, *added; /* a binary tree, rooted at 1 */
};

struct ledger ledger_new(struct arena *arena, int row_count);
void ledger_set(struct ledger *ledger, const int64_t *values);
void ledger_add(struct ledger *ledger, int first, int end, int64_t amount);
int64_t ledger_most_in(const struct ledger *ledger, int first, int end);
/* Far below zero if there are no rows. */
int64_t ledger_most(const struct ledger *ledger);

#endif
