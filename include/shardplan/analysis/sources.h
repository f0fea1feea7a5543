/* Whether an op depends on the weights, on the data, or on both. */
#ifndef SHARDPLAN_ANALYSIS_SOURCES_H
#define SHARDPLAN_ANALYSIS_SOURCES_H

#include "shardplan/analysis/roles.h"
#include "shardplan/ir/boundary.h"

enum sources { FROM_NOTHING = 0, FROM_WEIGHTS = 1, FROM_DATA = 2, FROM_BOTH = FROM_WEIGHTS | FROM_DATA };

/* By instruction id; `roles` is by parameter. A loop has the sources of all that is within it, but its
 * parameters have none. Scalar arguments and optimizer state are no source. */
const enum sources *sources_analyse(struct arena *arena, const struct graph *graph, const enum role *roles);

/* Its operands, and then what its regions read from outside. */
struct value_list instr_reads(struct arena *arena, const struct instr *instr);

#endif
