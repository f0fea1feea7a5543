/* Which ops can work on the terms of a sum one by one. */
#ifndef SHARDPLAN_ANALYSIS_TERMS_H
#define SHARDPLAN_ANALYSIS_TERMS_H

#include "shardplan/ir/graph.h"

/* Whether the op is linear in this operand while the others are held fixed. */
bool scales_operand(const struct instr *instr, int operand);
/* Whether an op whose result is a term adds this operand to it, so that a whole one must count only once. */
bool adds_operand(const struct instr *instr, int operand);
/* How the terms of a value are combined. */
enum op term_combiner(const struct value *value);

#endif
