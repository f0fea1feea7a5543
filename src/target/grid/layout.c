#include "shardplan/target/grid/layout.h"

const char *layout_name(enum layout layout)
{
    static const char *const names[] = {"interleaved", "height", "width", "block", "none"};
    return names[layout];
}

static spec on_every_axis(const struct mesh *mesh, int dimension)
{
    spec s = SPEC_WHOLE;
    for (int axis = 0; axis < mesh->rank; axis++)
        if (mesh->axes[axis].size > 1)
            s = spec_append(s, dimension, axis);
    return s;
}

static spec layout_along(const struct mesh *mesh, struct shape shape, enum layout layout, int height)
{
    unsigned axes = mesh_split_axes(mesh);
    if (layout == LAYOUT_WIDTH && shape.rank >= 1)
        return on_every_axis(mesh, shape.rank - 1);
    if (layout == LAYOUT_HEIGHT && shape.rank >= 2)
        return on_every_axis(mesh, height);
    if (layout == LAYOUT_BLOCK && shape.rank >= 2 && __builtin_popcount(axes) == 2)
        return spec_append(spec_append(SPEC_WHOLE, height, __builtin_ctz(axes)), shape.rank - 1,
                           __builtin_ctz(axes & (axes - 1)));
    return SPEC_WHOLE;
}

enum layout layout_of(const struct mesh *mesh, struct shape shape, spec s)
{
    for (enum layout layout = LAYOUT_INTERLEAVED; layout < LAYOUT_NONE; layout++)
        for (int height = 0; height < MAX(1, shape.rank - 1); height++)
            if (layout_along(mesh, shape, layout, height) == s)
                return layout;
    return LAYOUT_NONE;
}

spec layout_spec(const struct mesh *mesh, struct shape shape, enum layout layout)
{
    int height = 0;
    for (int d = 1; d < shape.rank - 1; d++)
        if (shape.size[d] / tile_side(mesh, shape, d) > shape.size[height])
            height = d;
    return shape_elements(shape) > 1 ? layout_along(mesh, shape, layout, height) : SPEC_WHOLE;
}

struct core_grid layout_grid(const struct mesh *mesh, struct shape shape, spec s)
{
    struct core_grid grid = {s != SPEC_WHOLE, s != SPEC_WHOLE};
    for (int d = 0; d < shape.rank; d++) {
        int64_t shard = MAX(1, shard_size(mesh, shape, s, d));
        *(d == shape.rank - 1 ? &grid.columns : &grid.rows) *= (int)((shape.size[d] + shard - 1) / shard);
    }
    return grid;
}

static struct step layout_step(const struct mesh *mesh, struct shape shape, spec from, spec to)
{
    struct step step = {.collective = to == SPEC_WHOLE ? COLLECTIVE_ALL_GATHER : COLLECTIVE_ALL_TO_ALL,
                        .axes = mesh_split_axes(mesh),
                        .to = to};
    step.payload = MAX(shard_bytes(mesh, shape, from), shard_bytes(mesh, shape, to));
    /* One core's shard crosses its own link. All of them together cross to or from DRAM. */
    step.seconds = collective_seconds(mesh, COLLECTIVE_PERMUTE, step.axes, step.payload);
    if (from == SPEC_WHOLE || to == SPEC_WHOLE)
        step.seconds = MAX(step.seconds, dram_seconds(mesh, shape));
    return step;
}

struct steps layout_steps_from(struct arena *arena, const struct mesh *mesh, struct shape shape, spec from,
                               uint32_t dimensions)
{
    (void)dimensions;
    VEC(struct step) steps = {0};
    for (enum layout layout = LAYOUT_INTERLEAVED; layout < LAYOUT_NONE; layout++) {
        for (int height = 0; height < MAX(1, shape.rank - 1); height++) {
            spec to = layout_along(mesh, shape, layout, height);
            if (to != from)
                PUSH(arena, steps, layout_step(mesh, shape, from, to));
        }
    }
    return (struct steps){steps.at, steps.count};
}
