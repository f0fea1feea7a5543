/* What the two halves of graph_recompute share. */
#ifndef SHARDPLAN_TRANSFORM_RECOMPUTER_H
#define SHARDPLAN_TRANSFORM_RECOMPUTER_H

#include "shardplan/analysis/passes.h"
#include "shardplan/transform/copy.h"

struct recomputer {
    struct arena *arena, *scratch;
    const struct passes *passes;
    const bool *in_memory;
    struct needs needs;
    struct copier copier;
    struct region *region; /* the twin of the passes' */

    /* By value id. */
    struct value **again; /* what the backward pass has of a forward value: a copy, or a way to it */
    struct value **stack; /* the twin of the stack that holds a value of a scan */
    const struct value *
        *entry_of;  /* the value of a scan that this one of its backward body is, but for shape */
    int *wanted_by; /* the id of the latest instruction for which it was listed */

    VEC(const struct value *) anchors; /* results of the backward pass so far */
    VEC(const struct value *) wanted;
};

/* A new slot of a forward loop. */
struct new_stack {
    const struct value *value;
    struct value *next;
};

struct new_stacks {
    VEC(struct new_stack) list;
};

/* recompute.c */

void copy_again(struct recomputer *r, const struct instr *instr, struct region *region);
/* Lists a value in `wanted`, once for each reader. */
void want_again(struct recomputer *r, const struct value *value, const struct instr *reader);
void want_sources(struct recomputer *r, const struct region *region, const struct instr *reader);

/* recompute_scan.c */

void find_entries(struct recomputer *r, const struct kept_stack *stack);
/* After an instruction of a forward body: writes those of its results that need a new stack. */
void fill_stacks(struct recomputer *r, const struct instr *instr, struct region *body,
                 struct new_stacks *stacks);
void add_slots(struct recomputer *r, struct instr *loop, const struct new_stacks *stacks);
void prepare_in_body(struct recomputer *r, const struct instr *reader, struct region *body);

#endif
