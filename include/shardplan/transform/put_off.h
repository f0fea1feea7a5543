/* A schedule can put off the gradients of a scan's weights only if they have a loop of their own. */
#ifndef SHARDPLAN_TRANSFORM_PUT_OFF_H
#define SHARDPLAN_TRANSFORM_PUT_OFF_H

#include "shardplan/transform/accumulate.h"

/* Each scan of the micro-batch becomes two, unless it `stays`, by instruction id. The first computes what
 * it carries, and stacks what the second needs to fill the scan's own stacks. */
struct accumulation put_off_stacked_gradients(struct arena *arena, struct accumulation step,
                                              const bool *stays);

#endif
