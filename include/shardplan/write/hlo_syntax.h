/* What HLO text and the JSON graph write alike. */
#ifndef SHARDPLAN_WRITE_HLO_SYNTAX_H
#define SHARDPLAN_WRITE_HLO_SYNTAX_H

#include "shardplan/ir/boundary.h"
#include "shardplan/ops/hlo.h"

void write_type(struct text *out, const struct hlo_type *type);
/* Its results' type: as it came, or else a flat tuple if there are several. */
struct hlo_type result_type(struct arena *arena, const struct instr *instr);

/* The value of an attribute that planning reads, in HLO's syntax; NULL if there is nothing to write. */
const char *attribute_text(struct arena *arena, const struct instr *instr, const struct op_attr *attr);
/* A constant's elements, or just one if they are all alike; NULL if they are unknown. */
const char *literal_text(struct arena *arena, const struct instr *constant);

/* The attribute that names one of an op's regions or, if it has none, of its applied computations. Several
 * may share a name, and then stand in a list. */
const char *callee_attribute(const struct instr *instr, int index);
bool callees_are_listed(const struct instr *instr);

#endif
