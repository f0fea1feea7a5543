/* Rematerialisation: the backward pass computes some forward values again, rather than have them kept. */
#ifndef SHARDPLAN_TRANSFORM_RECOMPUTE_H
#define SHARDPLAN_TRANSFORM_RECOMPUTE_H

#include "shardplan/analysis/passes.h"

/* What a copy's name has after its original's. */
#define RECOMPUTED_SUFFIX ".remat"

/* `recomputed` and `in_memory`, the fusion forecast's, are by value id. Each copy stands just before its
 * first reader. Kept values reach the copies, and the products that read them in both passes, through
 * barriers: so a plan may pass a weight's shard through, and gather it again. */
const struct graph *graph_recompute(struct arena *arena, const struct passes *passes, const bool *recomputed,
                                    const bool *in_memory);

/* For a policy that names what to keep: the ids of the values that are then recomputed, rising. */
struct ints recomputed_unless_kept(struct arena *arena, const struct passes *passes, const bool *kept);

#endif
