/* The ops that are not worth a choice, because they can be made in whatever spec a user asks for. */
#ifndef SHARDPLAN_ANALYSIS_MAKING_H
#define SHARDPLAN_ANALYSIS_MAKING_H

#include "shardplan/ir/graph.h"

enum making {
    MADE_ONCE,
    /* From scalars alone: constants, iotas, masks, rotary tables. Sharing one would tie all layers together.
     */
    MADE_ANEW,
    /* A broadcast that grows, and cheap ops on nothing but those, so that the small operand is what moves. */
    MADE_FROM_SMALL,
};

/* By instruction id. An op with a pinned result (by value id) is made once. */
const enum making *making_analyse(struct arena *arena, const struct graph *graph, const bool *pinned);

bool is_growing_broadcast(const struct instr *instr);

#endif
