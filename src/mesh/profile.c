/* Looks up a profile's rates and measured times. */
#include "shardplan/mesh/profile.h"

#include <stdlib.h>
#include <string.h>

#include "shardplan/base/choice.h"

static const char *const names[COLLECTIVE_COUNT] = {"all-reduce", "all-gather",         "reduce-scatter",
                                                    "all-to-all", "collective-permute", "slice"};

const char *collective_name(enum collective collective)
{
    return names[collective];
}

bool collective_parse(const char *name, struct place place, enum collective *collective, struct diag *diag)
{
    static const char *const short_names[] = {[COLLECTIVE_PERMUTE] = "permute"};
    int found = choice_find(name, short_names, COUNT(short_names));
    if (found < 0)
        found = choice_parse("collective", name, names, COLLECTIVE_SLICE, place, diag);
    if (found < 0)
        return false;
    *collective = (enum collective)found;
    return true;
}

static const char *const overlap_names[OVERLAP_COUNT] = {"none", "weights", "all"};

const char *overlap_name(enum overlap overlap)
{
    return overlap_names[overlap];
}

bool overlap_parse(const char *name, struct place place, enum overlap *overlap, struct diag *diag)
{
    int found = choice_parse("overlap", name, overlap_names, OVERLAP_COUNT, place, diag);
    if (found < 0)
        return false;
    *overlap = (enum overlap)found;
    return true;
}

const char *const topology_names[TOPOLOGY_COUNT] = {[TOPOLOGY_SWITCH] = "switch", [TOPOLOGY_TORUS] = "torus"};

bool profile_has_topology(const struct profile *profile)
{
    EACH (link, profile->links)
        if (link->topology != TOPOLOGY_UNSTATED)
            return true;
    return false;
}

bool link_joins(const struct link *link, int a, int b)
{
    return !link->devices || a / link->devices == b / link->devices;
}

double link_bandwidth(const struct link *link)
{
    return link->bandwidth * link->efficiency;
}

double link_bandwidth_to(const struct link *link, int peers)
{
    return link->peer_bandwidth > 0 ? MIN(link->bandwidth, peers * link->peer_bandwidth) * link->efficiency
                                    : link_bandwidth(link);
}

int profile_link_between(const struct profile *profile, int a, int b)
{
    EACH (link, profile->links)
        if (link_joins(link, a, b))
            return (int)(link - profile->links.at);
    return -1;
}

/* The first number in a type's name is its width, but for pred. */
static long type_bits(const char *type)
{
    return strtol(type + strcspn(type, "0123456789"), NULL, 10);
}

/* A type runs at the rate of the narrowest listed one that holds it, or else of the widest. */
static bool stands_in_better(long bits, long candidate, long best)
{
    return best < bits ? candidate > best : candidate >= bits && candidate < best;
}

double profile_flops(const struct profile *profile, const char *type)
{
    const struct rate *best = NULL;
    EACH (rate, profile->rates) {
        if (strcmp(rate->type, type) == 0)
            return rate->flops;
        if (!best || stands_in_better(type_bits(type), type_bits(rate->type), type_bits(best->type)))
            best = rate;
    }
    return profile->flops > 0 || !best ? profile->flops : best->flops;
}

/* Below the first point only latency counts, and beyond the last only bandwidth. */
static double interpolate(const struct timing_table *table, double payload)
{
    const struct timing *low = table->points.at, *last = low + table->points.count - 1;
    if (payload <= low->bytes)
        return low->seconds;
    if (payload >= last->bytes)
        return last->seconds * payload / last->bytes;
    while (low[1].bytes < payload)
        low++;
    return low->seconds +
           (low[1].seconds - low->seconds) * (payload - low->bytes) / (low[1].bytes - low->bytes);
}

static const struct timing_table *find_table(const struct profile *profile, enum collective collective,
                                             int devices, int link)
{
    const struct timing_table *found = NULL;
    EACH (table, profile->tables)
        if (table->collective == collective && table->devices == devices &&
            (table->link == link || (table->link == NOT_GIVEN && !found)))
            found = table;
    return found;
}

double profile_measured_seconds(const struct profile *profile, enum collective collective, int devices,
                                int link, double payload)
{
    const struct timing_table *table = find_table(profile, collective, devices, link);
    if (table)
        return interpolate(table, payload);
    /* An all-reduce is one of each of these. */
    if (collective == COLLECTIVE_ALL_GATHER || collective == COLLECTIVE_REDUCE_SCATTER)
        table = find_table(profile, COLLECTIVE_ALL_REDUCE, devices, link);
    return table ? interpolate(table, payload) / 2 : NOT_GIVEN;
}
