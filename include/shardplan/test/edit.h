/* Edits and inspects the text of plans and other results. All text is in test_arena. */
#ifndef SHARDPLAN_TEST_EDIT_H
#define SHARDPLAN_TEST_EDIT_H

#include <jansson.h>

#include "shardplan/test/command.h"

#define SAMPLE_GRAPH "testdata/formats/graph.json"
#define SAMPLE_PLAN "testdata/formats/plan.json"
#define SLOW_DEVICE "--profile testdata/profiles/slow-device.yaml"

/* With " for each `, so that JSON reads well in C. */
const char *with_quotes(const char *text);
/* Replaces each `old` on the lines that hold `anchor`; there must be one. All three go through with_quotes.
 */
const char *edited(const char *text, const char *anchor, const char *old, const char *new);
const char *without_line(const char *text, const char *anchor);
int count_occurrences(const char *text, const char *part);

/* Fails the test unless the text is JSON. The caller frees it. */
json_t *parse_json(const char *text);
/* The number under these two keys, which must be there. */
double number_at(const json_t *object, const char *outer, const char *inner);

#endif
