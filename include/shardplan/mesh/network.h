/* What a profile's network gives a group of devices, whichever axes of a mesh the group lies along. */
#ifndef SHARDPLAN_MESH_NETWORK_H
#define SHARDPLAN_MESH_NETWORK_H

#include "shardplan/mesh/profile.h"

/* The time of one algorithm, as a line in the payload. */
struct pace {
    double latency, seconds_per_byte;
};

struct group_links {
    int devices;      /* 0 if the group has no price of its own, and is priced an axis at a time */
    int host_devices; /* the most of them that the innermost link joins */
    int link;         /* the outermost that the group crosses */
    double launch_seconds, ramp_seconds;
    struct pace ring; /* one pass: an all-gather, or a reduce-scatter */
    struct pace tree; /* a whole all-reduce, a level of the network at a time */
    struct pace all_to_all, permute;
};

/* The slower of the two in each term. */
struct pace pace_slower(struct pace a, struct pace b);

struct slice;

/* Slows `worst` to what this group gets while all the others like it communicate too. `ids` rise, and `slice`
 * is the machine's. False if no link joins them all. */
bool group_links_include(struct group_links *worst, const struct profile *profile, const struct slice *slice,
                         const int *ids, int count);

#endif
