#include "shardplan/sharding/step.h"

#include "shardplan/base/text.h"

struct lister {
    struct arena *arena;
    const struct mesh *mesh;
    struct shape shape;
    spec from;
    VEC(struct step) steps;
};

/* Whether the fine tiles of a dimension lie within the coarse ones. Padded tiles may not, and XLA then
 * shifts data between neighbours as well. */
static bool tiles_nest(const struct mesh *mesh, struct shape shape, spec coarse, spec fine, int dimension)
{
    int few = spec_tiles(mesh, coarse, dimension), many = spec_tiles(mesh, fine, dimension);
    return few == 1 || shard_size(mesh, shape, fine, dimension) * (many / few) ==
                           shard_size(mesh, shape, coarse, dimension);
}

bool is_slice(const struct mesh *mesh, struct shape shape, spec from, spec to)
{
    if (from == to || !spec_extends(to, from))
        return false;
    for (int d = 0; d < shape.rank; d++)
        if (!tiles_nest(mesh, shape, from, to, d))
            return false;
    return true;
}

struct step slice_step(spec from, spec to)
{
    return (struct step){.collective = COLLECTIVE_SLICE, .axes = spec_used(to) & ~spec_used(from), .to = to};
}

static void add_collective(struct lister *lister, enum collective collective, unsigned axes, spec to,
                           int64_t payload)
{
    double seconds = collective_seconds(lister->mesh, collective, axes, payload);
    PUSH(lister->arena, lister->steps, (struct step){collective, axes, to, payload, seconds});
}

static unsigned axes_between(struct axis_list list, int first, int end)
{
    unsigned axes = 0;
    for (int i = first; i < end; i++)
        axes |= 1U << list.at[i];
    return axes;
}

static void add_slices(struct lister *lister, int dimension, spec reached)
{
    unsigned unused = mesh_split_axes(lister->mesh) & ~spec_used(reached);
    for (int axis = 0; axis < MAX_AXES; axis++) {
        if (!(unused >> axis & 1))
            continue;
        spec to = spec_append(reached, dimension, axis);
        if (tiles_nest(lister->mesh, lister->shape, lister->from, to, dimension))
            PUSH(lister->arena, lister->steps, slice_step(lister->from, to));
        add_slices(lister, dimension, to);
    }
}

/* The axes of a dimension from `first` on go to the minor end of another one. */
static void add_all_to_all(struct lister *lister, int source, int first, int target)
{
    const struct mesh *mesh = lister->mesh;
    struct axis_list list = spec_axes(lister->from, source);
    unsigned axes = axes_between(list, first, list.count);
    spec to = spec_without(lister->from, axes);
    for (int i = first; i < list.count; i++)
        to = spec_append(to, target, list.at[i]);
    if (!tiles_nest(mesh, lister->shape, lister->from, to, target))
        return;
    /* Both dimensions are padded while the pieces travel. */
    int64_t sizes[MAX_RANK];
    for (int d = 0; d < lister->shape.rank; d++)
        sizes[d] = shard_size(mesh, lister->shape, d == target ? to : lister->from, d);
    int64_t piece = shape_bytes((struct shape){lister->shape.type, lister->shape.rank, sizes});
    add_collective(lister, COLLECTIVE_ALL_TO_ALL, axes, to, piece * mesh_group_size(mesh, axes));
}

static void add_moves_of_minor_axes(struct lister *lister, int dimension, uint32_t targets)
{
    struct axis_list list = spec_axes(lister->from, dimension);
    int64_t bytes = shard_bytes(lister->mesh, lister->shape, lister->from);
    for (int first = 0; first < list.count; first++) {
        unsigned axes = axes_between(list, first, list.count);
        spec gathered = spec_without(lister->from, axes);
        if (!tiles_nest(lister->mesh, lister->shape, gathered, lister->from, dimension))
            continue;
        add_collective(lister, COLLECTIVE_ALL_GATHER, axes, gathered,
                       bytes * mesh_group_size(lister->mesh, axes));
        for (int target = 0; target < lister->shape.rank; target++)
            if (target != dimension && targets >> target & 1)
                add_all_to_all(lister, dimension, first, target);
    }
}

/* Tiles change devices only along the axes between the first and the last that change places. */
static void add_permute(struct lister *lister, int dimension, spec to)
{
    struct axis_list old = spec_axes(lister->from, dimension), order = spec_axes(to, dimension);
    int first = 0, end = old.count;
    while (first < end && old.at[first] == order.at[first])
        first++;
    while (first < end && old.at[end - 1] == order.at[end - 1])
        end--;
    if (first < end)
        add_collective(lister, COLLECTIVE_PERMUTE, axes_between(old, first, end), to,
                       shard_bytes(lister->mesh, lister->shape, to));
}

static void add_reorderings(struct lister *lister, int dimension, spec reached)
{
    unsigned left = spec_used(lister->from) & ~spec_used(reached);
    if (!left)
        add_permute(lister, dimension, reached);
    for (int axis = 0; axis < MAX_AXES; axis++)
        if (left >> axis & 1)
            add_reorderings(lister, dimension, spec_append(reached, dimension, axis));
}

struct steps steps_from(struct arena *arena, const struct mesh *mesh, struct shape shape, spec from,
                        uint32_t dimensions)
{
    struct lister lister = {.arena = arena, .mesh = mesh, .shape = shape, .from = from};
    for (int d = 0; d < shape.rank; d++) {
        struct axis_list list = spec_axes(from, d);
        if (dimensions >> d & 1)
            add_slices(&lister, d, from);
        add_moves_of_minor_axes(&lister, d, dimensions);
        if (list.count > 1)
            add_reorderings(&lister, d, spec_without(from, axes_between(list, 0, list.count)));
    }
    return (struct steps){lister.steps.at, lister.steps.count};
}

/* "x*y" */
static const char *axes_text(struct arena *arena, const struct mesh *mesh, unsigned axes)
{
    struct text text = {.arena = arena};
    for (int axis = 0; axis < mesh->rank; axis++)
        if (axes >> axis & 1)
            text_printf(&text, "%s%s", text.length ? "*" : "", mesh->axes[axis].name);
    return text_string(&text);
}

const char *steps_text(struct arena *arena, const struct mesh *mesh, struct steps steps)
{
    struct text text = {.arena = arena};
    EACH (step, steps)
        text_printf(&text, "%s%s%s%s", text.length ? ", " : "", collective_name(step->collective),
                    step->axes ? " on " : "", axes_text(arena, mesh, step->axes));
    return steps.count ? text_string(&text) : "no step";
}
