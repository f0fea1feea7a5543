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
    const struct group_links *group = &mesh->groups[axes];
    if (!group->devices)
        return seconds_by_axes(mesh, collective, axes, (double)payload);
    assert(group->devices == mesh_group_size(mesh, axes));
    return seconds_by_devices(mesh->profile, group, collective, (double)payload);
}

double transfer_seconds(const struct profile *profile, int devices_per_stage, int from_stage, int to_stage,
                        int64_t bytes_per_device)
{
    if (from_stage == to_stage)
        return 0;
    int level = 0;
    for (int device = 0; device < devices_per_stage && level >= 0; device++) {
        int crossed = profile_link_between(profile, from_stage * devices_per_stage + device,
                                           to_stage * devices_per_stage + device);
        level = crossed < 0 ? crossed : MAX(level, crossed);
    }
    double bytes = (double)bytes_per_device, bandwidth = NOT_GIVEN, latency = 0;
    double measured = profile_measured_seconds(profile, COLLECTIVE_PERMUTE, 2, level, bytes);
    if (measured >= 0)
        return measured;
    if (level >= 0) {
        const struct link *link = &profile->links.at[level];
        /* On a torus, stages lie face to face, and the chips behind each other share a link. */
        int hops = link->topology == TOPOLOGY_TORUS
                       ? slice_of(link, devices_per_stage).sides[link->dimensions - 1]
                       : 1;
        bandwidth = link_bandwidth_to(link, 1) / hops;
        latency = link->launch_seconds + hops * link->latency;
    }
    /* Stages lie along the major axis. */
    if (profile->axes.count && profile->axes.at[0].bandwidth >= 0)
        bandwidth = profile->axes.at[0].bandwidth;
    if (profile->axes.count && profile->axes.at[0].latency >= 0)
        latency = profile->axes.at[0].latency;
    return bandwidth > 0 ? latency + bytes / bandwidth : NOT_GIVEN;
}
