#include "shardplan/sharding/runs.h"

bool runs_are_limited(const struct mesh *mesh, const struct options *options)
{
    unsigned axes = mesh_split_axes(mesh), banned = 0;
    for (int collective = 0; collective < COUNT(options->forbidden); collective++)
        banned |= options->forbidden[collective];
    return __builtin_popcount(axes) > MOST_RUNS && !(banned & axes) && !options->no_mixed_axes;
}

static bool comes_before(const struct axis *a, const struct axis *b)
{
    if (a->bandwidth != b->bandwidth)
        return a->bandwidth < b->bandwidth;
    return a->latency != b->latency ? a->latency > b->latency : a->size < b->size;
}

struct axis_list axes_by_speed(const struct mesh *mesh)
{
    struct axis_list order = {0};
    for (int axis = 0; axis < mesh->rank; axis++) {
        if (mesh->axes[axis].size == 1)
            continue;
        int at = order.count++;
        for (; at > 0 && comes_before(&mesh->axes[axis], &mesh->axes[order.at[at - 1]]); at--)
            order.at[at] = order.at[at - 1];
        order.at[at] = axis;
    }
    return order;
}

/* Of two axes of the list. */
static bool are_joined(struct axis_list list, int a, int b)
{
    bool is_sorted = true, are_neighbours = false;
    for (int i = 1; i < list.count; i++) {
        is_sorted &= list.at[i - 1] < list.at[i];
        are_neighbours |= list.at[i - 1] == MIN(a, b) && list.at[i] == MAX(a, b);
    }
    return is_sorted || are_neighbours;
}

int spec_runs(const struct axis_list *by_speed, spec s)
{
    bool in_order = spec_in_mesh_order(s);
    int runs = 1, before = by_speed->count ? spec_dimension_of(s, by_speed->at[0]) : -1;
    for (int i = 1; i < by_speed->count; i++) {
        int a = by_speed->at[i - 1], b = by_speed->at[i], dimension = spec_dimension_of(s, b);
        if (dimension != before)
            runs++;
        else if (dimension < 0)
            runs += (int)((spec_partial(s) >> a ^ spec_partial(s) >> b) & 1);
        else
            runs += !in_order && !are_joined(spec_axes(s, dimension), a, b);
        before = dimension;
    }
    return runs;
}
