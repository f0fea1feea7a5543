/* What HLO text and the JSON graph spell alike. */
#ifndef SHARDPLAN_WRITE_LISTING_H
#define SHARDPLAN_WRITE_LISTING_H

#include "shardplan/ir/hlo.h"

struct value_list {
    struct value **at;
    int count, capacity;
};

/* Neither format has captures. These are the values that some regions of one op read from outside, in the
 * order of their first use. */
struct value_list captured_values(struct arena *arena, struct region *const *regions, int count);

/* By entry parameter: the output that takes over its buffer, or -1. */
const int *donation_heirs(struct arena *arena, const struct graph *graph);

void write_type(struct text *out, const struct hlo_type *type);
/* Its results' type: as it came, or else a flat tuple if there are several. */
struct hlo_type result_type(struct arena *arena, const struct instr *instr);

/* The value of an attribute that planning reads, in HLO's spelling; NULL if there is nothing to write. */
const char *attribute_text(struct arena *arena, const struct instr *instr,
                           const struct attr_spelling *spelling);
/* A constant's elements, or just one if they are all alike; NULL if they are unknown. */
const char *literal_text(struct arena *arena, const struct instr *constant);

/* The attribute that names one of an op's regions or, if it has none, of its applied computations. Several
 * may share a name, and then stand in a list. */
const char *callee_attribute(const struct instr *instr, int index);
bool callees_are_listed(const struct instr *instr);

#endif
