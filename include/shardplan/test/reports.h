/* Plans made by the command line, read back for tests to look into. They live in test_arena. */
#ifndef SHARDPLAN_TEST_REPORTS_H
#define SHARDPLAN_TEST_REPORTS_H

#include "shardplan/report/report.h"
#include "shardplan/test/command.h"

/* Plans the graph with these options. Fails the test unless `check --strict` accepts the plan, which stays in
 * its `file` until the next call. */
const struct report *checked_plan(const char *graph, const char *format, ...) PRINTF(2, 3);

/* Of the values whose name matches the glob; there must be one. */
struct report_values values_named(struct report_values values, const char *glob);
const char *value_spec_text(const struct report *plan, const struct report_value *value);
/* `wanted` is like "w*=[-,y] x=[x,-]". Every input that a glob matches must have that spec. */
void assert_input_specs(const struct report *plan, const char *wanted);

/* Those of ops and of reshards, each once however many trips it has. */
struct steps plan_collectives(const struct report *plan);
/* The axes that this kind of collective runs on anywhere in the plan. */
unsigned plan_axes_of(const struct report *plan, enum collective collective);

#endif
