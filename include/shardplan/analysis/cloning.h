/* The ops that are not worth a choice, because they can be made in whatever spec a user asks for. */
#ifndef SHARDPLAN_ANALYSIS_CLONING_H
#define SHARDPLAN_ANALYSIS_CLONING_H

#include "shardplan/ops/op.h"

enum cloning {
    NOT_CLONED,
    /* From scalars alone: constants, iotas, masks, rotary tables. Sharing one would tie all layers together.
     */
    CLONED_FROM_SCALARS,
    /* A broadcast that grows, and cheap ops on nothing but those, so that the small operand is what moves.
       Also the slices of a roll. */
    CLONED_FROM_SMALL,
};

/* By instruction id. An op with a pinned result (by value id) is made once. */
const enum cloning *cloning_analyse(struct arena *arena, const struct graph *graph, const bool *pinned);

bool is_growing_broadcast(const struct instr *instr);

#endif
