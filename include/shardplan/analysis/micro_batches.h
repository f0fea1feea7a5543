/* What becomes of each value when the batch is split in time. */
#ifndef SHARDPLAN_ANALYSIS_MICRO_BATCHES_H
#define SHARDPLAN_ANALYSIS_MICRO_BATCHES_H

#include "shardplan/analysis/cut.h"

enum share {
    SHARE_WHOLE, /* needs no micro-batch to have run: weights, data, and what comes from either alone */
    SHARE_PART,  /* each micro-batch computes its own elements */
    SHARE_TERM,  /* each computes one term of it: of a sum, or else of the reduce that makes it */
    SHARE_AFTER, /* needs them all */
};

/* A micro-batch's part of a whole value. */
struct wanted_part {
    struct cut cut;
    const struct cut *operands; /* the op can make it from these parts; NULL if it must be sliced out */
};

struct wanted_parts {
    VEC(struct wanted_part) list;
};

struct batch_split {
    int count;
    /* By value id. */
    enum share *share;
    struct cut *cut; /* of a part */
    struct wanted_parts *wanted;
    /* By instruction id. */
    bool *in_loop;
    const struct cut **operand_cuts; /* NULL where none is cut, and for control flow and barriers */
};

struct split_request {
    int count;                  /* at least 2 */
    const int *batch_dimension; /* by value id; only the parameters' are read */
    bool keeps_sums_apart;      /* two gradients of one weight are added after the loop, not in it */
};

/* Fails with STATUS_BAD_INPUT, naming the op, unless the split leaves the step's results as they are. */
bool batch_split_analyse(struct arena *arena, const struct graph *graph, struct split_request request,
                         struct batch_split *split, struct diag *diag);

/* A step of that: lists what parts of whole values the others need. With `cuts_slots`, such a value in a slot
 * or a barrier becomes a part itself; it returns whether one has, so that the shares must be found again. */
bool find_wanted_parts(struct arena *arena, const struct graph *graph, struct batch_split *split,
                       bool cuts_slots);

/* The greatest common divisor of the batches of the parameters; 0 if there is none. */
int64_t batch_size(const struct graph *graph, const int *batch_dimension);

#endif
