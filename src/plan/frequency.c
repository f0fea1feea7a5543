#include "shardplan/plan/frequency.h"

#include <inttypes.h>

#include "shardplan/analysis/trips.h"
#include "shardplan/base/token.h"

/* The last request that names the loop, else the last one for any loop; `matched` is by request. */
static const struct trip_request *requested_trips(const struct options *options, const struct instr *loop,
                                                  bool exact, bool *matched)
{
    const struct trip_request *named = NULL, *general = NULL;
    EACH (request, options->trips) {
        if (request->match && !glob_matches(request->match, loop->name))
            continue;
        matched[request - options->trips.at] = true;
        *(request->match ? &named : &general) = request;
    }
    return named ? named : exact ? NULL : general;
}

static int64_t count_trips(const struct options *options, const struct instr *loop, bool *matched,
                           struct diag *diag)
{
    struct trips trips = loop_trips(loop);
    const struct trip_request *request = requested_trips(options, loop, trips.kind == TRIPS_EXACT, matched);
    if (request)
        return request->trips;
    if (trips.kind == TRIPS_AT_MOST)
        diag_warn(diag, "trip-count", loop->name,
                  "loop '%s' may end early; its bound of %" PRId64
                  " trips is assumed (--trip-count sets another)",
                  loop->name, trips.count);
    if (trips.kind == TRIPS_UNKNOWN)
        diag_warn(diag, "trip-count", loop->name,
                  "the trip count of loop '%s' is not known; 1 is assumed (--trip-count sets another)",
                  loop->name);
    return trips.count;
}

static bool all_trips_matched(const struct options *options, const bool *matched, struct diag *diag)
{
    for (int i = 0; i < options->trips.count; i++)
        if (options->trips.at[i].match && !matched[i])
            return diag_error(diag, (struct place){.file = "--trip-count"}, "no loop is named '%s'",
                              options->trips.at[i].match) ||
                   diag_hint(diag, "a loop has the name of its while instruction; a bare number is for every "
                                   "loop whose count is not known");
    return true;
}

bool weigh_regions(struct arena *arena, struct setup *setup, struct diag *diag)
{
    const struct graph *graph = setup->graph;
    int64_t *trips = NEW(arena, int64_t, graph->regions.count);
    double *weight = NEW(arena, double, graph->regions.count);
    bool *matched = NEW(arena, bool, setup->options->trips.count);
    trips[0] = 1;
    weight[0] = 1;
    EACH (at, graph->instrs) {
        const struct instr *owner = *at;
        int64_t count = owner->op == OP_WHILE ? count_trips(setup->options, owner, matched, diag) : 1;
        int outer = owner->region->id;
        if ((double)count * (double)trips[outer] > MOST_TRIPS)
            return diag_error(diag, owner->place, "loop '%s' runs more than %.0e times a step", owner->name,
                              MOST_TRIPS) ||
                   diag_hint(diag, "give its usual count with --trip-count '%s=N'", owner->name);
        for (int i = 0; i < owner->region_count; i++) {
            trips[owner->regions[i]->id] = trips[outer] * count;
            weight[owner->regions[i]->id] =
                owner->op == OP_WHILE ? weight[outer] * (double)count : weight[outer] / owner->region_count;
        }
    }
    setup->trips = trips;
    setup->weight = weight;
    return all_trips_matched(setup->options, matched, diag);
}

const struct region *rarest_region(const struct setup *setup, const struct region *inner,
                                   const struct region *outer)
{
    const struct region *rarest = inner;
    while (inner != outer) {
        inner = region_parent(inner);
        if (setup->weight[inner->id] < setup->weight[rarest->id])
            rarest = inner;
    }
    return rarest;
}
