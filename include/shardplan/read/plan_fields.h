/* The fields of a stored plan's objects. After the first error they all read as empty, so a caller asks for
 * what it needs and looks at `failed` once. A value is a pointer to its first byte, in a text that the
 * scanner has accepted. */
#ifndef SHARDPLAN_READ_PLAN_FIELDS_H
#define SHARDPLAN_READ_PLAN_FIELDS_H

#include "shardplan/base/file.h"
#include "shardplan/base/map.h"
#include "shardplan/read/scanner.h"
#include "shardplan/report/report.h"

struct plan_reader {
    struct arena *arena;
    const struct source *source;
    struct diag *diag;
    bool failed;
    const struct mesh *mesh;
    struct map specs;    /* by their text, since a plan has few that differ */
    const char *subject; /* the value whose entry is being read */
    const char *counted; /* how far lines have been counted */
    int line;
};

void reader_fail(struct plan_reader *reader, enum status status, const char *at, const char *format, ...)
    PRINTF(4, 5);
/* Quick if each place is after the last. */
int reader_line(struct plan_reader *reader, const char *at);

const char *value_end(const char *value);
/* Whether the value is this string, written without escapes. */
bool value_is(const char *value, const char *string);
/* NULL for an empty array. */
const char *first_element(const char *array);
/* The element that follows the one that ends here; NULL after the last. */
const char *element_after(const char *end);
const char *next_element(const char *element);

#define EACH_ELEMENT(element, array)                                                                         \
    for (const char *element = first_element(array); element; (element) = next_element(element))

void read_members(struct plan_reader *reader, const char *object, struct members *members);
/* NULL if the key is absent or null. Keys that nobody asks for are ignored, so later releases may add some.
 */
const char *member_optional(struct plan_reader *reader, const struct members *members, const char *key);
const char *member(struct plan_reader *reader, const struct members *members, const char *key);

/* These take a value of the text, or NULL for an empty one. */
const char *field_array(struct plan_reader *reader, const char *value);
const char *field_string(struct plan_reader *reader, const char *value);
double field_number(struct plan_reader *reader, const char *value);
int64_t field_integer(struct plan_reader *reader, const char *value);
bool field_bool(struct plan_reader *reader, const char *value);
unsigned field_axes(struct plan_reader *reader, const char *value);
/* The same, where any order but the mesh's would mean other groups of devices. */
unsigned field_ordered_axes(struct plan_reader *reader, const char *value);
struct report_spec field_spec(struct plan_reader *reader, const char *value);

#endif
