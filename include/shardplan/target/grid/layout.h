/* A mesh that is a grid of cores on one chip. Its specs are layouts, in whole tiles; the whole spec is DRAM.
 */
#ifndef SHARDPLAN_TARGET_GRID_LAYOUT_H
#define SHARDPLAN_TARGET_GRID_LAYOUT_H

#include "shardplan/sharding/step.h"

enum layout {
    LAYOUT_INTERLEAVED, /* [-,-] */
    LAYOUT_HEIGHT,      /* [x*y,-] */
    LAYOUT_WIDTH,       /* [-,x*y] */
    LAYOUT_BLOCK,       /* [x,y] */
    LAYOUT_NONE,
};

struct core_grid {
    int rows, columns;
};

const char *layout_name(enum layout layout);
enum layout layout_of(const struct mesh *mesh, struct shape shape, spec s);
/* SPEC_WHOLE if the shape cannot have that layout. Its height is the leading dimension with the most to
 * split. */
spec layout_spec(const struct mesh *mesh, struct shape shape, enum layout layout);
/* The cores that the array's tiles fill: a column for height, a row for width; none if it is interleaved. */
struct core_grid layout_grid(const struct mesh *mesh, struct shape shape, spec s);

/* Any layout becomes any other in one step, through DRAM or across the network. */
struct steps layout_steps_from(struct arena *arena, const struct mesh *mesh, struct shape shape, spec from,
                               uint32_t dimensions);

#endif
