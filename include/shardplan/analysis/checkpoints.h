/* Where to keep values whatever they cost. What is recomputed lives until the backward pass has used it, so a
 * chain of copies that reached back to the input would save nothing. */
#ifndef SHARDPLAN_ANALYSIS_CHECKPOINTS_H
#define SHARDPLAN_ANALYSIS_CHECKPOINTS_H

#include "shardplan/analysis/passes.h"

struct checkpoints {
    const bool *from_data;     /* by value id */
    const bool *is_checkpoint; /* by instruction id */
};

/* Cuts the forward pass into segments, so that the activations that cross the cuts and those of the largest
 * segment are together as small as can be (Chen et al., 2016). In a transformer the cuts fall between layers.
 * `batch_dimension` is by value id. */
struct checkpoints checkpoints_analyse(struct arena *arena, const struct passes *passes,
                                       const int *batch_dimension);

#endif
