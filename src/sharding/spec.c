#include "shardplan/sharding/spec.h"

#include <assert.h>

#include "shardplan/base/text.h"

/* From the lowest bit: the mask of partial axes, the number of cuts, and the cuts. A cut is a dimension and
 * an axis that splits it. They are sorted by dimension, and within one the major axis is first. */
enum {
    COUNT_SHIFT = MAX_AXES,
    COUNT_BITS = 3,
    CUTS_SHIFT = COUNT_SHIFT + COUNT_BITS,
    CUT_BITS = 9,
};
static_assert(MAX_RANK * MAX_AXES <= 1 << CUT_BITS && CUTS_SHIFT + MAX_SPLIT_AXES * CUT_BITS <= 64,
              "a spec has room for every cut");

struct cut {
    int dimension, axis;
};

static int cut_count(spec s)
{
    return (int)(s >> COUNT_SHIFT & ((1U << COUNT_BITS) - 1));
}

static struct cut cut_at(spec s, int i)
{
    unsigned code = (unsigned)(s >> (CUTS_SHIFT + i * CUT_BITS)) & ((1U << CUT_BITS) - 1);
    return (struct cut){(int)(code / MAX_AXES), (int)(code % MAX_AXES)};
}

static spec with_cut_at(spec s, int i, struct cut cut)
{
    assert(cut_count(s) < MAX_SPLIT_AXES);
    int shift = CUTS_SHIFT + i * CUT_BITS;
    spec before = s & (((spec)1 << shift) - 1), code = (spec)cut.dimension * MAX_AXES + (spec)cut.axis;
    return (before | code << shift | (s - before) << CUT_BITS) + ((spec)1 << COUNT_SHIFT);
}

int spec_dimension_of(spec s, int axis)
{
    for (int i = 0; i < cut_count(s); i++)
        if (cut_at(s, i).axis == axis)
            return cut_at(s, i).dimension;
    return -1;
}

struct axis_list spec_axes(spec s, int dimension)
{
    struct axis_list list = {0};
    for (int i = 0; i < cut_count(s); i++)
        if (cut_at(s, i).dimension == dimension)
            list.at[list.count++] = cut_at(s, i).axis;
    return list;
}

spec spec_append(spec s, int dimension, int axis)
{
    int i = cut_count(s);
    while (i > 0 && cut_at(s, i - 1).dimension > dimension)
        i--;
    return with_cut_at(s, i, (struct cut){dimension, axis});
}

spec spec_with_partial(spec s, unsigned axes)
{
    return s | spec_partial(axes);
}

spec spec_without(spec s, unsigned axes)
{
    spec kept = spec_partial(s) & ~axes;
    for (int i = 0; i < cut_count(s); i++)
        if (!(axes >> cut_at(s, i).axis & 1))
            kept = with_cut_at(kept, cut_count(kept), cut_at(s, i));
    return kept;
}

unsigned spec_used(spec s)
{
    unsigned axes = 0;
    for (int i = 0; i < cut_count(s); i++)
        axes |= 1U << cut_at(s, i).axis;
    return axes;
}

unsigned spec_partial(spec s)
{
    return (unsigned)s & ((1U << MAX_AXES) - 1);
}

uint32_t spec_dimensions(spec s)
{
    uint32_t dimensions = 0;
    for (int i = 0; i < cut_count(s); i++)
        dimensions |= 1U << cut_at(s, i).dimension;
    return dimensions;
}

bool spec_in_mesh_order(spec s)
{
    for (int i = 1; i < cut_count(s); i++)
        if (cut_at(s, i - 1).dimension == cut_at(s, i).dimension && cut_at(s, i - 1).axis > cut_at(s, i).axis)
            return false;
    return true;
}

bool spec_extends(spec s, spec prefix)
{
    int at = 0;
    for (int i = 0; i < cut_count(prefix); i++, at++) {
        struct cut wanted = cut_at(prefix, i);
        while (at < cut_count(s) && cut_at(s, at).dimension < wanted.dimension)
            at++;
        if (at == cut_count(s) || cut_at(s, at).dimension != wanted.dimension ||
            cut_at(s, at).axis != wanted.axis)
            return false;
    }
    return spec_partial(s) == spec_partial(prefix);
}

int spec_tiles(const struct mesh *mesh, spec s, int dimension)
{
    int tiles = 1;
    for (int i = 0; i < cut_count(s); i++)
        if (cut_at(s, i).dimension == dimension)
            tiles *= mesh->axes[cut_at(s, i).axis].size;
    return tiles;
}

bool spec_is_even(const struct mesh *mesh, struct shape shape, spec s)
{
    for (int i = 0; i < cut_count(s); i++) {
        int dimension = cut_at(s, i).dimension;
        if (shape.size[dimension] % spec_tiles(mesh, s, dimension))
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
