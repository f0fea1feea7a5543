/* The passes that every reader ends with. */
#ifndef SHARDPLAN_TRANSFORM_FINISH_H
#define SHARDPLAN_TRANSFORM_FINISH_H

#include "shardplan/ops/op.h"

/* Takes a graph whose regions are in dependence order and may still hold OP_CALL. Any region may be shared,
 * and a conditional's selector may be followed by arguments for its branches' parameters.
 * Checks shapes, inlines calls, turns unchanged loop slots into captures, drops dead code, makes names
 * unique, indexes the graph and takes its fingerprint. */
bool graph_finish(struct arena *arena, struct graph *graph, struct diag *diag);

/* Its steps. Each leaves what it needs only while it runs in `scratch`. */

/* What inlining must know of the program as it was read. Values are numbered by their `id`. */
struct survey {
    /* The value that each one is a mere alias of, through calls and unchanged loop slots; else itself. */
    VEC(const struct value *) source;
};

/* Checks every instruction, and refuses recursion and a program past the limits. */
bool graph_survey(struct arena *arena, struct arena *scratch, struct graph *graph, struct survey *survey,
                  struct diag *diag);
bool slot_is_unchanged(const struct survey *survey, const struct instr *loop, int slot);
/* Replaces the entry by a copy without calls, unchanged slots or dead code. */
void graph_inline(struct arena *arena, struct arena *scratch, struct graph *graph,
                  const struct survey *survey);
/* Drops what neither the results of `root` nor a side effect needs. Its parameters stay. */
void region_prune(struct arena *arena, struct arena *scratch, struct region *root);
const char *graph_fingerprint(struct arena *arena, struct arena *scratch, const struct graph *graph);
/* Sets `on_host` in an indexed graph. Data that any op computes with is taken to be on the device. */
void graph_find_host_values(struct arena *scratch, struct graph *graph);

#endif
