/* Scanned layers: a forward loop that fills stacks, an entry a trip, and the backward loop that reads them.
 */
#ifndef SHARDPLAN_ANALYSIS_SCAN_PAIRS_H
#define SHARDPLAN_ANALYSIS_SCAN_PAIRS_H

#include "shardplan/ir/graph.h"

struct kept_stack {
    const struct value *slot;  /* the forward loop's result; its users are the backward body's slices */
    const struct value *entry; /* the value of the forward body that goes into it */
};

struct scan_pair {
    const struct instr *forward, *backward;
    int64_t trips;
    VEC(struct kept_stack) stacks;
    bool fills_downwards; /* the first trip writes the last entry */
    bool reads_downwards;
    const struct value *forward_counter, *backward_counter; /* parameters of the two bodies */
};

struct scan_pairs {
    VEC(const struct scan_pair *) list;
    const struct scan_pair **of_body; /* by region id: the scan whose forward body it is, or NULL */
};

/* Of the loops of `region`, which may be NULL, on either side of the instruction with the id `turn`. */
struct scan_pairs scan_pairs_analyse(struct arena *arena, const struct graph *graph,
                                     const struct region *region, int turn);

/* Whether this parameter of a loop's body is `first + stride * trip`. */
bool is_counter(const struct value *parameter, int64_t *first, int64_t *stride);

#endif
