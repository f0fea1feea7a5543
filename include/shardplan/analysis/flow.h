/* How values pass into and out of loops and conditionals. */
#ifndef SHARDPLAN_ANALYSIS_FLOW_H
#define SHARDPLAN_ANALYSIS_FLOW_H

#include "shardplan/ops/op.h"

/* Whether the instruction only hands values on: a loop, a conditional, a return, or a region's parameter. */
bool is_flow(const struct instr *instr);
/* For a parameter of a loop's region, the loop's result for that slot; otherwise the value itself. */
const struct value *slot_of(const struct value *value);
/* The result of a loop or conditional that this use hands its value to, or NULL. */
const struct value *receiver_of(struct use use);
/* Whether the value is a parameter of the entry. */
bool is_input(const struct value *value);
/* The input whose spec this output shares, or NULL. */
const struct value *tied_input(const struct graph *graph, int output);
/* The buffer that already waits for this use's value: a slot, a conditional's result or a donated input. Else
 * NULL. */
const struct value *destination_of(const struct graph *graph, struct use use);
/* The id of the last instruction within this one's regions; its own if it has none. */
int last_id_within(const struct instr *instr);
/* An array of one element or none has only one spec. */
bool is_scalar(const struct value *value);

#endif
