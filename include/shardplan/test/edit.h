/* Edits and inspects the text of plans and other results. All text is in test_arena. */
#ifndef SHARDPLAN_TEST_EDIT_H
#define SHARDPLAN_TEST_EDIT_H

#include "shardplan/test/plans.h"

#define SAMPLE_GRAPH "testdata/formats/graph.json"
#define SAMPLE_PLAN "testdata/formats/plan.json"

/* With " for each `, so that JSON reads well in C. */
const char *with_quotes(const char *text);
/* Replaces each `old` on the lines that hold `anchor`; there must be one. All three go through with_quotes.
 */
const char *edited(const char *text, const char *anchor, const char *old, const char *new);
const char *without_line(const char *text, const char *anchor);
int count_occurrences(const char *text, const char *part);

#endif
