/* The passes that every reader ends with. */
#ifndef SHARDPLAN_IR_FINISH_H
#define SHARDPLAN_IR_FINISH_H

#include "shardplan/ir/graph.h"

/* Takes a graph whose regions are in dependence order and may still hold OP_CALL (callees are shared).
 * Checks shapes, inlines calls, turns unchanged loop slots into captures, drops dead code, makes names
 * unique, indexes the graph and takes its fingerprint. */
bool graph_finish(struct arena *arena, struct graph *graph, struct diag *diag);

#endif
