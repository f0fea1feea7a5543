/* Dropout within a kernel. */
#ifndef SHARDPLAN_OPS_DROPOUT_H
#define SHARDPLAN_OPS_DROPOUT_H

#include "shardplan/ir/graph.h"

/* Whether a custom call's config has a rate of dropout above 0. Its bits may then differ on another call, or
 * on a part of the batch. */
bool kernel_drops_out(const struct instr *instr);

#endif
