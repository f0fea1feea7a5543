/* A scan is a loop whose trips each read or write their own entry of some stacks. */
#ifndef SHARDPLAN_ANALYSIS_SCAN_H
#define SHARDPLAN_ANALYSIS_SCAN_H

#include "shardplan/ir/graph.h"

/* An array outside the loop, of which the body touches nothing but the trip's own entry. */
struct walk {
    const struct value *array; /* one that the body captures, or the first value of a slot */
    int slot;                  /* or -1 */
    int dimension;
    VEC(const struct instr *) accesses; /* dynamic slices and updates, in the body itself */
};

struct scan {
    const struct instr *loop;
    int trips;
    int counter;   /* the slot that counts from 0, and is all that the condition reads */
    bool reversed; /* the first trip has the last entry */
    VEC(struct walk) walks;
};

/* NULL unless the instruction is a loop of two or more trips that walks along some array. */
const struct scan *scan_of(struct arena *arena, const struct instr *instr);

/* The operand of a dynamic slice or update that has its start along a dimension. */
int start_operand(const struct instr *access, int dimension);

#endif
