#include "shardplan/sharding/spec.h"

#include "shardplan/base/text.h"

/* An axis's byte is UNUSED, PARTIAL, or (dimension + 1) * MAX_AXES + position. */
enum { UNUSED = 0, PARTIAL = 0xff };

static int code_of(spec s, int axis)
{
    return (int)(s >> (8 * axis) & 0xff);
}

static spec with_code(spec s, int axis, int code)
{
    return s | (spec)code << (8 * axis);
}

int spec_dimension_of(spec s, int axis)
{
    int code = code_of(s, axis);
    return code == PARTIAL ? -1 : code / MAX_AXES - 1;
}

struct axis_list spec_axes(spec s, int dimension)
{
    struct axis_list list = {0};
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (spec_dimension_of(s, axis) == dimension) {
            list.at[code_of(s, axis) % MAX_AXES] = axis;
            list.count++;
        }
    }
    return list;
}

spec spec_append(spec s, int dimension, int axis)
{
    return with_code(s, axis, (dimension + 1) * MAX_AXES + spec_axes(s, dimension).count);
}

spec spec_with_partial(spec s, unsigned axes)
{
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (axes >> axis & 1)
            s = with_code(s, axis, PARTIAL);
    return s;
}

spec spec_without(spec s, unsigned axes)
{
    spec kept = spec_with_partial(SPEC_WHOLE, spec_partial(s) & ~axes);
    unsigned splitting = spec_used(s) & ~axes;
    for (int position = 0; position < MAX_AXES; position++)
        for (int axis = 0; axis < MAX_AXES; axis++)
            if (splitting >> axis & 1 && code_of(s, axis) % MAX_AXES == position)
                kept = spec_append(kept, spec_dimension_of(s, axis), axis);
    return kept;
}

unsigned spec_used(spec s)
{
    unsigned axes = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        axes |= (unsigned)(spec_dimension_of(s, axis) >= 0) << axis;
    return axes;
}

unsigned spec_partial(spec s)
{
    unsigned axes = 0;
    for (int axis = 0; axis < MAX_AXES; axis++)
        axes |= (unsigned)(code_of(s, axis) == PARTIAL) << axis;
    return axes;
}

bool spec_in_mesh_order(spec s)
{
    for (int major = 0; major < MAX_AXES; major++)
        for (int minor = major + 1; minor < MAX_AXES; minor++)
            if (spec_dimension_of(s, major) >= 0 &&
                spec_dimension_of(s, major) == spec_dimension_of(s, minor) &&
                code_of(s, major) > code_of(s, minor))
                return false;
    return true;
}

bool spec_extends(spec s, spec prefix)
{
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (code_of(prefix, axis) != UNUSED && code_of(prefix, axis) != code_of(s, axis))
            return false;
    return spec_partial(s) == spec_partial(prefix);
}

int spec_tiles(const struct mesh *mesh, spec s, int dimension)
{
    int tiles = 1;
    for (int axis = 0; axis < mesh->rank; axis++)
        if (spec_dimension_of(s, axis) == dimension)
            tiles *= mesh->axes[axis].size;
    return tiles;
}

bool spec_is_even(const struct mesh *mesh, struct shape shape, spec s)
{
    for (int axis = 0; axis < mesh->rank; axis++) {
        int dimension = spec_dimension_of(s, axis);
        if (dimension >= 0 && shape.size[dimension] % spec_tiles(mesh, s, dimension))
            return false;
    }
    return true;
}

int tile_side(const struct mesh *mesh, struct shape shape, int dimension)
{
    return mesh->tile && dimension >= shape.rank - 2 ? mesh->tile : 1;
}

static int64_t padded_size(const struct mesh *mesh, struct shape shape, spec s, int dimension)
{
    int64_t side = tile_side(mesh, shape, dimension), stride = side * spec_tiles(mesh, s, dimension);
    return stride == 1 ? shape.size[dimension] : (shape.size[dimension] + stride - 1) / stride * side;
}

int64_t shard_size(const struct mesh *mesh, struct shape shape, spec s, int dimension)
{
    return MIN(shape.size[dimension], padded_size(mesh, shape, s, dimension));
}

struct shape shard_shape(struct arena *arena, const struct mesh *mesh, struct shape shape, spec s)
{
    int64_t *sizes = NEW(arena, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        sizes[d] = shard_size(mesh, shape, s, d);
    return (struct shape){shape.type, shape.rank, sizes};
}

int64_t tiled_bytes(const struct mesh *mesh, struct shape shape, spec s)
{
    /* A vector is the first row of its tiles. */
    int64_t elements = shape.rank == 1 ? tile_side(mesh, shape, 0) : 1;
    for (int d = 0; d < shape.rank; d++)
        elements *= padded_size(mesh, shape, s, d);
    return dtype_bytes(shape.type, elements);
}

bool is_in_dram(const struct mesh *mesh, spec s)
{
    return s == SPEC_WHOLE && mesh->shares_dram;
}

int64_t shard_bytes(const struct mesh *mesh, struct shape shape, spec s)
{
    return is_in_dram(mesh, s) ? 0 : tiled_bytes(mesh, shape, s);
}

const char *spec_text(struct arena *arena, const struct mesh *mesh, spec s, int rank)
{
    struct text text = {.arena = arena};
    text_put(&text, "[");
    for (int d = 0; d < rank; d++) {
        struct axis_list axes = spec_axes(s, d);
        text_printf(&text, "%s%s", d ? "," : "", axes.count ? "" : "-");
        for (int i = 0; i < axes.count; i++)
            text_printf(&text, "%s%s", i ? "*" : "", mesh->axes[axes.at[i]].name);
    }
    text_put(&text, "]");
    return text_string(&text);
}

double dram_seconds(const struct mesh *mesh, struct shape shape)
{
    double bandwidth = mesh->profile->dram_bandwidth;
    return bandwidth > 0 ? (double)tiled_bytes(mesh, shape, SPEC_WHOLE) / bandwidth : 0;
}
