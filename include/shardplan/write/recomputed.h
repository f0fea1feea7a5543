/* What a report says of recomputation and micro-batches. */
#ifndef SHARDPLAN_WRITE_RECOMPUTED_H
#define SHARDPLAN_WRITE_RECOMPUTED_H

#include "shardplan/report/report.h"
#include "shardplan/write/table.h"

/* "4 micro-batches, 3.1% recomputed"; empty for a plan with neither. */
const char *rewrite_text(struct arena *arena, const struct options *options, const struct cost_figures *cost);
/* Like ops of many layers share a row, the costliest first. Those that take no time are left out. */
struct table recomputed_table(struct arena *arena, const struct outcome *outcome, int most_rows,
                              size_t longest_name);

#endif
