/* The single steps of a reshard: those that XLA performs as one collective, or locally. */
#ifndef SHARDPLAN_SHARDING_STEP_H
#define SHARDPLAN_SHARDING_STEP_H

#include "shardplan/sharding/spec.h"

struct step {
    enum collective collective;
    unsigned axes;
    spec to;
    int64_t payload;
    double seconds;
};

struct steps {
    const struct step *at;
    int count;
};

/* Every step from a spec that splits no further dimension but those in the mask `dimensions`. A slice here
 * cuts one dimension. */
struct steps steps_from(struct arena *arena, const struct mesh *mesh, struct shape shape, spec from,
                        uint32_t dimensions);

/* Whether each device can cut its new shard from its old one. */
bool is_slice(const struct mesh *mesh, struct shape shape, spec from, spec to);
struct step slice_step(spec from, spec to);

/* "all-gather on x, slice on y", or "no step" */
const char *steps_text(struct arena *arena, const struct mesh *mesh, struct steps steps);

#endif
