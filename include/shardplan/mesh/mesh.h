/* The devices as a grid of named axes, and what a collective costs on it. */
#ifndef SHARDPLAN_MESH_MESH_H
#define SHARDPLAN_MESH_MESH_H

#include "shardplan/mesh/network.h"

/* Frameworks declare a dozen axes and leave most at size 1. Only the others split anything. */
enum { MAX_AXES = 16, MAX_SPLIT_AXES = 5, MAX_DEVICES = 1 << 20 };

struct axis {
    const char *name;
    int size;
    double bandwidth, latency;
    int link; /* the outermost of the profile's links that its groups cross */
};

/* The axis that holds the stages of a pipeline. No spec names it, so it is not among a mesh's `axes`, which
 * are those of one stage. */
struct stage_axis {
    const char *name; /* NULL without a pipeline */
    int size;
    int position; /* how many of the other axes were written before it */
};

/* A set of axes is a bit mask, with bit i for axes[i]. */
struct mesh {
    int rank;
    struct axis axes[MAX_AXES];
    struct stage_axis stages;
    const int *device_ids; /* row-major; NULL for 0, 1, 2... */
    const struct profile *profile;
    struct group_links groups[1 << MAX_SPLIT_AXES]; /* by mesh_set_number: the slowest of the groups */
    int tile;         /* arrays are stored in square tiles of this side; 0 if they are not */
    bool shares_dram; /* an array that is not split lies in memory that the devices share */
};

int mesh_devices(const struct mesh *mesh);
/* How many devices a group along these axes has. */
int mesh_group_size(const struct mesh *mesh, unsigned axes);
/* How far apart two neighbours along the axis are, in row-major order. */
int mesh_stride(const struct mesh *mesh, int axis);
/* 1 without a pipeline. */
int mesh_stage_count(const struct mesh *mesh);
/* The number, in the whole machine, of the device at a row-major position of one stage. */
int mesh_device_at(const struct mesh *mesh, int stage, int position);
/* The entry of the profile's own mesh whose figures an axis takes, or NULL. */
enum { STAGE_AXIS = -1 };
const struct profile_axis *mesh_profile_axis(const struct mesh *mesh, int axis);
/* The axes of more than one device; a spec names no other. */
unsigned mesh_split_axes(const struct mesh *mesh);
/* Numbers the sets of those axes from 0, below 1 << MAX_SPLIT_AXES. */
int mesh_set_number(const struct mesh *mesh, unsigned axes);
/* The subset of `all` that follows `axes`, as numbers rise; after the last comes the empty set. */
static inline unsigned next_subset(unsigned axes, unsigned all)
{
    return (axes - all) & all;
}
/* -1 if there is none. */
int mesh_find_axis(const struct mesh *mesh, const char *name);
/* The same, with an error and a hint. */
int mesh_parse_axis(const struct mesh *mesh, const char *name, struct place place, struct diag *diag);
/* The axes as the user wrote them, with that of the stages in its place. */
int mesh_written_rank(const struct mesh *mesh);
struct axis mesh_written_axis(const struct mesh *mesh, int position);
/* "data=2,model=4" */
const char *mesh_text(struct arena *arena, const struct mesh *mesh);

/* `payload` is the larger of one device's operand and result. */
double collective_seconds(const struct mesh *mesh, enum collective collective, unsigned axes,
                          int64_t payload);
/* Each device of one stage sends to its twin in another, all at once. NOT_GIVEN if the profile does not join
 * them. */
double transfer_seconds(const struct mesh *mesh, int from_stage, int to_stage, int64_t bytes_per_device);

#endif
