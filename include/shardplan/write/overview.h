/* The sentences and tables that the text report and the HTML page share. A table's first row is its titles.
 */
#ifndef SHARDPLAN_WRITE_OVERVIEW_H
#define SHARDPLAN_WRITE_OVERVIEW_H

#include "shardplan/report/report.h"
#include "shardplan/write/figure.h"
#include "shardplan/write/table.h"

/* "8 a100 devices, mesh x=2,y=4" */
const char *machine_text(struct arena *arena, const struct mesh *mesh);
/* "optimal", "within 0.08% of optimal"... */
const char *quality_text(struct arena *arena, const struct solver_figures *solver);
/* "78.1 GiB of 80 GiB" */
const char *peak_text(struct arena *arena, const struct report *report);
/* "12 ms", or under overlap "12 ms (3 ms exposed)" */
const char *communication_text(struct arena *arena, const struct cost_figures *cost);
const char *budget_text(struct arena *arena, const struct options *options);
/* "x: data, split weights; y: tensor". It has the form of a trial's describer. */
const char *describe_axes(struct arena *arena, const struct outcome *outcome, const void *unused);

/* What each axis does; on a grid of cores, how many values have each layout. */
struct table axis_table(struct arena *arena, const struct outcome *outcome);
struct table parameter_table(struct arena *arena, const struct outcome *outcome, const struct report *report);
struct table collective_table(struct arena *arena, const struct outcome *outcome, int most_rows,
                              size_t longest_name);

#endif
