/* The parts of the JSON graph reader. Errors are located by key path. */
#ifndef SHARDPLAN_READ_JSON_GRAPH_H
#define SHARDPLAN_READ_JSON_GRAPH_H

#include <jansson.h>

#include "shardplan/read/statements.h"

/* A JSON value and where it stands. `json` is NULL for one that is absent or null. */
struct located {
    struct parsed_module *parsed;
    json_t *json;
    struct place place;
};

struct located located_member(struct located object, const char *key);
struct located located_element(struct located array, size_t index);
/* The error "expected `wanted`, found ...". */
bool located_fail(struct located value, const char *wanted);
/* An object with no keys but these, and comments. */
bool located_object(struct located value, const char *const *keys, int count);
bool is_comment_key(const char *key);

/* These leave the result alone if the value is absent. A string is copied into the graph's arena. */
bool located_string(struct located value, const char **string);
/* Also from 1e3 and "1000". */
bool located_count(struct located value, int least, int *count);
bool located_bool(struct located value, bool *truth);
/* A string or a list of them, with null for none. */
bool located_texts(struct located value, struct leaf_texts *texts);
/* A sharding is a string, or a spec as a plan prints it: [["x"], []]. */
bool located_annotations(struct located value, struct leaf_texts *annotations);

/* An attribute's value in HLO's syntax. `attr` is NULL for an attribute that is not in the table. */
bool located_attribute(struct located value, const struct op_attr *attr, const char **text);

bool json_read_statement(struct located object, struct statement *statement);

#endif
