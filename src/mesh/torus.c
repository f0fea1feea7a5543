/* The shape of a slice, and the links that a group has in it. After jax-ml/scaling-book, sharding.md. */
#include "shardplan/mesh/torus.h"

#include <math.h>

/* Fills in falling sides whose product is `devices` and whose sum is least, and returns that sum. */
static int factorise(int devices, int dimensions, int *sides)
{
    sides[0] = devices;
    for (int d = 1; d < dimensions; d++)
        sides[d] = 1;
    int least = devices + dimensions - 1;
    for (int last = 1; dimensions > 1 && last * last <= devices; last++) {
        int others[MAX_TORUS_DIMENSIONS];
        if (devices % last)
            continue;
        int sum = factorise(devices / last, dimensions - 1, others) + last;
        if (sum >= least || others[dimensions - 2] < last)
            continue;
        least = sum;
        for (int d = 0; d < dimensions; d++)
            sides[d] = d < dimensions - 1 ? others[d] : last;
    }
    return least;
}

struct slice slice_of(const struct profile *profile, int devices)
{
    const struct link *torus = profile->links.at;
    if (!profile->links.count || torus->topology != TOPOLOGY_TORUS)
        return (struct slice){0};
    struct slice slice = {
        torus->dimensions, torus->devices ? MIN(devices, torus->devices) : devices, {0}, {0}};
    int64_t cube = 1;
    for (int d = 0; d < slice.dimensions; d++)
        cube *= MAX(torus->wrap_side, 1);
    bool of_cubes = torus->wrap_side && slice.devices % cube == 0;
    factorise(of_cubes ? (int)(slice.devices / cube) : slice.devices, slice.dimensions, slice.sides);
    for (int d = 0; d < slice.dimensions; d++) {
        slice.sides[d] *= of_cubes ? torus->wrap_side : 1;
        slice.wraps[d] = torus->wrap_side && slice.sides[d] % torus->wrap_side == 0 &&
                         slice.devices % MAX(torus->wrap_devices, 1) == 0;
    }
    return slice;
}

/* The places that a group has along one side, taken as evenly spaced. */
struct line {
    int chips, spacing;
};

static int common_divisor(int a, int b)
{
    return b ? common_divisor(b, a % b) : a;
}

static struct line line_along(int side, int stride, const int *ids, int count)
{
    int first = ids[0] / stride % side, low = first, high = first, spacing = 0;
    for (int i = 1; i < count; i++) {
        int place = ids[i] / stride % side;
        low = MIN(low, place);
        high = MAX(high, place);
        spacing = common_divisor(spacing, place > first ? place - first : first - place);
    }
    return spacing ? (struct line){(high - low) / spacing + 1, spacing} : (struct line){1, 1};
}

struct group_links slice_paces(const struct link *torus, const struct slice *slice, const int *ids, int count)
{
    struct group_links paces = {0};
    double bandwidth = link_bandwidth(torus), links = 0, narrowest = INFINITY, box = 1;
    for (int d = slice->dimensions - 1, stride = 1; d >= 0; stride *= slice->sides[d--]) {
        struct line line = line_along(slice->sides[d], stride, ids, count);
        if (line.chips == 1)
            continue;
        /* A closed ring runs both ways. The groups that lie between its chips share its links. */
        double ways = slice->wraps[d] && line.chips * line.spacing == slice->sides[d] ? 2 : 1;
        double share = ways / line.spacing;
        links += share;
        narrowest = fmin(narrowest, share);
        box *= line.chips;
        paces.ring.latency += ceil((line.chips - 1) / ways) * line.spacing * torus->latency;
        /* In an all-to-all, each half of the line sends the other its part through the middle. */
        int half = line.chips / 2;
        double crossing = (double)half * (line.chips - half) / line.chips;
        paces.all_to_all.seconds_per_byte =
            fmax(paces.all_to_all.seconds_per_byte, crossing / share / bandwidth);
        paces.permute = pace_slower(paces.permute,
                                    (struct pace){line.spacing * torus->latency, line.spacing / bandwidth});
    }
    /* A group that does not fill its box shares the box's links with the rest of it. */
    links = fmax(links * fmin(count / box, 1), narrowest);
    paces.ring.seconds_per_byte = (count - 1.0) / count / links / bandwidth;
    paces.all_to_all.latency = paces.ring.latency;
    paces.tree = (struct pace){2 * paces.ring.latency, 2 * paces.ring.seconds_per_byte};
    return paces;
}
