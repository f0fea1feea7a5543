/* An op on arrays of other sizes. */
#ifndef SHARDPLAN_TRANSFORM_RESIZE_H
#define SHARDPLAN_TRANSFORM_RESIZE_H

#include "shardplan/ir/graph.h"

/* `copy` is `original` with smaller operands and results, along factors of its rule that are parallel or
 * reductions. This brings into line whatever else repeats their sizes. */
void instr_resize(struct arena *arena, struct instr *copy, const struct instr *original);

#endif
