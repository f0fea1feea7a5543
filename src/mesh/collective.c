/* The price of a collective: by the devices of its groups, or in a profile without a topology, by its axes.
 */
#include <assert.h>
#include <math.h>

#include "shardplan/mesh/mesh.h"
#include "shardplan/mesh/torus.h"

/* The group as one ring, at the pace of its slowest axis. */
static struct axis joined_axis(const struct mesh *mesh, unsigned axes)
{
    struct axis joined = {.size = 1};
    for (int i = 0; i < mesh->rank; i++) {
        const struct axis *axis = &mesh->axes[i];
        if (!(axes >> i & 1))
            continue;
        joined.bandwidth = joined.size == 1 ? axis->bandwidth : MIN(joined.bandwidth, axis->bandwidth);
        joined.latency = MAX(joined.latency, axis->latency);
        joined.link = MAX(joined.link, axis->link);
        joined.size *= axis->size;
    }
    return joined;
}

static int fastest_axis(const struct mesh *mesh, unsigned axes)
{
    int fastest = 0;
    for (int axis = 1; axis < mesh->rank; axis++)
        if (axes >> axis & 1 &&
            (!(axes >> fastest & 1) || mesh->axes[axis].bandwidth > mesh->axes[fastest].bandwidth))
            fastest = axis;
    return fastest;
}

static double measured_seconds(const struct mesh *mesh, enum collective collective, const struct axis *axis,
                               double payload)
{
    if (!mesh->profile)
        return NOT_GIVEN;
    return profile_measured_seconds(mesh->profile, collective, axis->size, axis->link, payload);
}

static double ring_seconds(const struct mesh *mesh, enum collective collective, const struct axis *axis,
                           double payload)
{
    double measured = measured_seconds(mesh, collective, axis, payload);
    if (measured >= 0)
        return measured;
    if (collective == COLLECTIVE_PERMUTE)
        return axis->latency + payload / axis->bandwidth;
    int steps = (collective == COLLECTIVE_ALL_REDUCE ? 2 : 1) * (axis->size - 1);
    return steps * (axis->latency + payload / axis->size / axis->bandwidth);
}

/* One ring an axis. The fastest carries the whole payload, and each slower one a share of it. */
static double seconds_by_axes(const struct mesh *mesh, enum collective collective, unsigned axes,
                              double payload)
{
    double total = 0, share = payload;
    struct axis joined = joined_axis(mesh, axes);
    if (collective == COLLECTIVE_PERMUTE || measured_seconds(mesh, collective, &joined, share) >= 0)
        return ring_seconds(mesh, collective, &joined, share);
    while (axes) {
        int axis = fastest_axis(mesh, axes);
        total += ring_seconds(mesh, collective, &mesh->axes[axis], share);
        if (collective != COLLECTIVE_ALL_TO_ALL)
            share /= mesh->axes[axis].size;
        axes &= ~(1U << axis);
    }
    return total;
}

/* Data moves in chunks, each with an overhead, and the last must pass through the whole pipeline. At the best
 * size of chunk, the two losses together grow as the square root of the payload. */
static double pipelined_seconds(const struct group_links *group, struct pace pace, int passes, double payload)
{
    double sending = passes * payload * pace.seconds_per_byte;
    return group->launch_seconds + passes * pace.latency + sending + sqrt(group->ramp_seconds * sending);
}

static double algorithm_seconds(const struct group_links *group, enum collective collective, double payload)
{
    switch (collective) {
    case COLLECTIVE_PERMUTE:
        return group->launch_seconds + group->permute.latency + payload * group->permute.seconds_per_byte;
    case COLLECTIVE_ALL_TO_ALL:
        return pipelined_seconds(group, group->all_to_all, 1, payload);
    case COLLECTIVE_ALL_REDUCE:
        return fmin(pipelined_seconds(group, group->ring, 2, payload),
                    pipelined_seconds(group, group->tree, 1, payload));
    default:
        return pipelined_seconds(group, group->ring, 1, payload);
    }
}

static double seconds_by_devices(const struct profile *profile, const struct group_links *group,
                                 enum collective collective, double payload)
{
    double measured = profile_measured_seconds(profile, collective, group->devices, group->link, payload);
    if (measured >= 0)
        return measured;
    /* A group is no faster than its part on one host was measured to be. */
    double host_payload =
        collective == COLLECTIVE_ALL_TO_ALL ? payload * group->host_devices / group->devices : payload;
    return fmax(algorithm_seconds(group, collective, payload),
                profile_measured_seconds(profile, collective, group->host_devices, 0, host_payload));
}

double collective_seconds(const struct mesh *mesh, enum collective collective, unsigned axes, int64_t payload)
{
    axes &= mesh_split_axes(mesh);
    if (!axes || collective == COLLECTIVE_SLICE)
        return 0;
    const struct group_links *group = &mesh->groups[mesh_set_number(mesh, axes)];
    if (!group->devices)
        return seconds_by_axes(mesh, collective, axes, (double)payload);
    assert(group->devices == mesh_group_size(mesh, axes));
    return seconds_by_devices(mesh->profile, group, collective, (double)payload);
}

double transfer_seconds(const struct mesh *mesh, int from_stage, int to_stage, int64_t bytes_per_device)
{
    if (from_stage == to_stage)
        return 0;
    struct group_links twins = {0};
    int devices = mesh_devices(mesh);
    struct slice slice = slice_of(mesh->profile, devices * mesh_stage_count(mesh));
    bool linked = true;
    for (int position = 0; linked && position < devices; position++) {
        int ids[] = {mesh_device_at(mesh, MIN(from_stage, to_stage), position),
                     mesh_device_at(mesh, MAX(from_stage, to_stage), position)};
        linked = group_links_include(&twins, mesh->profile, &slice, ids, COUNT(ids));
    }
    const struct profile_axis *entry = mesh_profile_axis(mesh, STAGE_AXIS);
    if (entry && entry->latency >= 0)
        twins.permute.latency = entry->latency;
    if (entry && entry->bandwidth >= 0)
        twins.permute.seconds_per_byte = 1 / entry->bandwidth;
    else if (!linked)
        return NOT_GIVEN;
    return seconds_by_devices(mesh->profile, &twins, COLLECTIVE_PERMUTE, (double)bytes_per_device);
}
