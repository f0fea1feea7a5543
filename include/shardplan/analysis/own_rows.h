/* Gathers and scatters in which each example names its own row, as in logits[arange(batch), labels]. */
#ifndef SHARDPLAN_ANALYSIS_OWN_ROWS_H
#define SHARDPLAN_ANALYSIS_OWN_ROWS_H

#include "shardplan/ir/graph.h"

/* The operand of a gather or a scatter that holds the indices. */
int indices_operand(const struct instr *instr);
/* The dimension of the indices along which this component of them is 0, 1, 2...; -1 if none is known. */
int counting_dimension(const struct instr *instr, int component);

#endif
