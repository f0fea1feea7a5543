/* Builds a plan again from its stored form. Entries are matched to the graph by position, never by name. */
#ifndef SHARDPLAN_REPORT_RESTORE_H
#define SHARDPLAN_REPORT_RESTORE_H

#include "shardplan/report/report.h"

/* The plan, and what each entry of the report became in it. */
struct restored {
    const struct plan *plan;
    struct value **values;
    struct instr **sinks;
    struct value ***steps; /* by reshard, then step */
};

/* Whether the report lists this graph's values, ops and shapes. Fails with STATUS_NO. */
bool report_matches_graph(struct arena *arena, const struct report *report, const struct graph *graph,
                          struct diag *diag);

/* The report must match the graph of the setup. Fails with STATUS_NO, naming the value. */
bool plan_restore(struct arena *arena, const struct setup *setup, const struct report *report,
                  struct restored *restored, struct diag *diag);

#endif
