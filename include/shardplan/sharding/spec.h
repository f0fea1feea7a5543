/* How one array is split over the mesh: an ordered list of axes for each dimension. */
#ifndef SHARDPLAN_SHARDING_SPEC_H
#define SHARDPLAN_SHARDING_SPEC_H

#include "shardplan/ir/shape.h"
#include "shardplan/mesh/mesh.h"

/* A handle that compares with ==. Each mesh axis is unused, has a position in one dimension's list, or is
 * partial (each device along the axis holds one term of a sum). */
typedef uint64_t spec;

enum { SPEC_WHOLE = 0 };

struct axis_list {
    int count;
    int at[MAX_SPLIT_AXES]; /* major first */
};

/* Splits `dimension` further by an axis that the spec does not use yet, as its minor one. */
spec spec_append(spec s, int dimension, int axis);
/* Makes the spec partial along axes that it does not use yet. */
spec spec_with_partial(spec s, unsigned axes);
/* Frees these axes; the others keep their order. */
spec spec_without(spec s, unsigned axes);

struct axis_list spec_axes(spec s, int dimension);
/* The dimension that the axis splits, or -1. */
int spec_dimension_of(spec s, int axis);
/* The axes that split some dimension. */
unsigned spec_used(spec s);
unsigned spec_partial(spec s);
/* The dimensions that some axis splits, as a mask. */
uint32_t spec_dimensions(spec s);
/* Whether each dimension lists its axes in the mesh's order. */
bool spec_in_mesh_order(spec s);
/* Whether each list of `s` begins with that of `prefix`, and both are partial alike. */
bool spec_extends(spec s, spec prefix);

/* Into how many tiles the dimension is cut. */
int spec_tiles(const struct mesh *mesh, spec s, int dimension);
bool spec_is_even(const struct mesh *mesh, struct shape shape, spec s);
/* The size of one device's shard, rounded up. */
int64_t shard_size(const struct mesh *mesh, struct shape shape, spec s, int dimension);
struct shape shard_shape(struct arena *arena, const struct mesh *mesh, struct shape shape, spec s);
/* What it takes of a device's memory. On a grid of cores, the whole array is in DRAM and takes none. */
int64_t shard_bytes(const struct mesh *mesh, struct shape shape, spec s);

/* On a grid of cores, the last two dimensions are stored in whole tiles. Otherwise this is 1. */
int tile_side(const struct mesh *mesh, struct shape shape, int dimension);
/* The size of a shard, with the padding of those tiles. */
int64_t tiled_bytes(const struct mesh *mesh, struct shape shape, spec s);

/* Whether the array is in memory that the devices share, and takes none of their own. */
bool is_in_dram(const struct mesh *mesh, spec s);
/* To read or write the whole array there. */
double dram_seconds(const struct mesh *mesh, struct shape shape);

/* "[data*model,-]" */
const char *spec_text(struct arena *arena, const struct mesh *mesh, spec s, int rank);

#endif
