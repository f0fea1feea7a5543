/* The hardware, in bytes, seconds and FLOP/s. */
#ifndef SHARDPLAN_MESH_PROFILE_H
#define SHARDPLAN_MESH_PROFILE_H

#include "shardplan/base/vec.h"

enum collective {
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_PERMUTE,
    COLLECTIVE_SLICE, /* local and free; a step, but not a collective of the cost report */
    COLLECTIVE_COUNT
};

struct profile {
    const char *name;
    int64_t memory;          /* 0: no budget */
    double memory_bandwidth; /* 0: memory traffic is free */
};

/* "all-reduce", ..., "collective-permute", "slice" */
const char *collective_name(enum collective collective);
/* FLOP/s on operands of this HLO type. */
double profile_flops(const struct profile *profile, const char *type);

#endif
