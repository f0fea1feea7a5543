#include "shardplan/sharding/route.h"

#include <math.h>
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/sharding/runs.h"
#include "shardplan/sharding/target.h"

/* Routes of equal price differ in the last bits of their sums; the one of fewer steps is to win. */
#define SAME_PRICE 1e-9

struct arrival {
    double seconds;
    int step_count;
    int previous; /* the stop that the last step leaves */
};

/* A step, as far as a search for routes needs it. */
struct hop {
    double seconds;
    int target;
    bool is_slice;
};

/* One spec of a network. */
struct stop {
    spec spec;
    int index;
    bool even;
    struct {
        const struct hop *at;
        int count;
    } hops;
    struct arrival *arrivals; /* at every stop from this one; NULL until asked for */
    struct steps *steps;      /* all that the target has from here; likewise */
};

struct network_key {
    int32_t bits, rank;
    uint32_t dimensions, most_runs;
    int64_t sizes[MAX_RANK]; /* only `rank` of them count */
};

/* Every spec of a shape that splits only some dimensions in so many runs, and the allowed steps between them.
 */
struct network {
    struct network_key key;
    struct map by_spec;
    VEC(struct stop *) stops;
    bool *changed; /* by stop, while routes are sought */
};

struct router {
    struct arena *arena;
    const struct mesh *mesh;
    const struct options *options;
    const struct target *target;
    struct axis_list by_speed;
    bool few_runs;
    struct map networks;
    struct network *last; /* a matrix asks for one shape many times running */
    bool finishes_sums;
};

struct router *router_new(struct arena *arena, const struct mesh *mesh, const struct options *options,
                          const struct target *target)
{
    struct router *router = NEW(arena, struct router, 1);
    *router = (struct router){.arena = arena,
                              .mesh = mesh,
                              .options = options,
                              .target = target,
                              .by_speed = axes_by_speed(mesh),
                              .few_runs = runs_are_limited(mesh, options),
                              .networks = {.arena = arena}};
    return router;
}

/* Specs grow as rank to the power of axes, so a route passes only through the longest few dimensions. */
static uint32_t longest_dimensions(const struct router *router, struct shape shape, bool few_runs)
{
    enum { MOST_WITH_FEW_RUNS = 8 };
    static const int most[MAX_SPLIT_AXES + 1] = {0, 12, 8, 6, 4, 2};
    int limit = few_runs ? MOST_WITH_FEW_RUNS : most[router->by_speed.count];
    uint32_t dimensions = 0;
    for (int d = 0; d < shape.rank; d++)
        if (shape.size[d] > 1 && (shape.rank <= limit || shape_place_by_size(shape, d) < limit))
            dimensions |= 1U << d;
    return dimensions;
}

static struct stop *add_stop(struct router *router, struct network *network, struct shape shape, spec s)
{
    void **slot = map_slot(&network->by_spec, &s, sizeof s);
    if (!*slot) {
        struct stop *stop = *slot = NEW(router->arena, struct stop, 1);
        *stop = (struct stop){
            .spec = s, .index = network->stops.count, .even = spec_is_even(router->mesh, shape, s)};
        PUSH(router->arena, network->stops, stop);
    }
    return *slot;
}

static bool is_allowed(const struct router *router, const struct step *step)
{
    return !(step->axes & router->options->forbidden[step->collective]);
}

static void add_hops(struct router *router, struct arena *scratch, struct network *network,
                     struct shape shape, struct stop *stop)
{
    struct steps steps =
        router->target->steps_from(scratch, router->mesh, shape, stop->spec, network->key.dimensions);
    struct hop *hops = NEW(scratch, struct hop, steps.count);
    EACH (step, steps) {
        if (network->key.most_runs && spec_runs(&router->by_speed, step->to) > (int)network->key.most_runs)
            continue;
        int target = add_stop(router, network, shape, step->to)->index;
        if (is_allowed(router, step))
            hops[stop->hops.count++] =
                (struct hop){step->seconds, target, step->collective == COLLECTIVE_SLICE};
    }
    stop->hops.at = COPY(router->arena, struct hop, hops, stop->hops.count);
}

/* Steps reach every spec from the whole array. On a grid they may all be forbidden, and their ends are stops
 * all the same. */
static struct network *network_new(struct router *router, struct shape shape, const struct network_key *key)
{
    struct network *network = NEW(router->arena, struct network, 1);
    *network = (struct network){.key = *key, .by_spec = {.arena = router->arena}};
    add_stop(router, network, shape, SPEC_WHOLE);
    for (int i = 0; i < network->stops.count; i++) {
        struct arena *scratch = arena_new();
        add_hops(router, scratch, network, shape, network->stops.at[i]);
        arena_free(scratch);
    }
    network->changed = NEW(router->arena, bool, network->stops.count);
    return network;
}

static struct network *network_for(struct router *router, struct shape shape, spec from, spec to)
{
    bool few_runs = router->few_runs && spec_runs(&router->by_speed, from) <= MOST_RUNS &&
                    spec_runs(&router->by_speed, to) <= MOST_RUNS;
    struct network_key key;
    key.bits = shape.type->bits;
    key.rank = shape.rank;
    key.dimensions =
        longest_dimensions(router, shape, few_runs) | spec_dimensions(from) | spec_dimensions(to);
    key.most_runs = few_runs ? MOST_RUNS : 0;
    for (int d = 0; d < shape.rank; d++)
        key.sizes[d] = shape.size[d];
    size_t size = offsetof(struct network_key, sizes) + (size_t)shape.rank * sizeof *key.sizes;
    if (!router->last || memcmp(&router->last->key, &key, size) != 0) {
        void **slot = map_slot(&router->networks, &key, size);
        if (!*slot)
            *slot = network_new(router, shape, &key);
        router->last = *slot;
    }
    return router->last;
}

static struct stop *stop_of(const struct network *network, spec s)
{
    return map_get(&network->by_spec, &s, sizeof s);
}

static bool is_better(struct arrival a, struct arrival b)
{
    return a.seconds < b.seconds * (1 - SAME_PRICE) ||
           (a.seconds <= b.seconds * (1 + SAME_PRICE) && a.step_count < b.step_count);
}

/* Returns whether any route got better. An even array is never padded just to be moved. */
static bool relax(const struct stop *source, const struct stop *stop, bool *changed)
{
    struct arrival here = source->arrivals[stop->index];
    bool any = false;
    bool only_slices = source->even && !stop->even;
    EACH (hop, stop->hops) {
        struct arrival there = {here.seconds + hop->seconds, here.step_count + 1, stop->index};
        if (is_better(there, source->arrivals[hop->target]) && (hop->is_slice || !only_slices)) {
            source->arrivals[hop->target] = there;
            any = changed[hop->target] = true;
        }
    }
    return any;
}

/* Bellman-Ford: routes have few steps, so few rounds are needed. */
static const struct arrival *arrivals_from(struct router *router, const struct network *network, spec from)
{
    struct stop *source = stop_of(network, from);
    if (source->arrivals)
        return source->arrivals;
    int count = network->stops.count;
    source->arrivals = NEW(router->arena, struct arrival, count);
    for (int i = 0; i < count; i++)
        source->arrivals[i].seconds = i == source->index ? 0 : INFINITY;
    bool *changed = network->changed;
    changed[source->index] = true;
    for (bool again = true; again;) {
        again = false;
        for (int i = 0; i < count; i++) {
            if (changed[i]) {
                changed[i] = false;
                again |= relax(source, network->stops.at[i], changed);
            }
        }
    }
    return source->arrivals;
}

static bool can_move(const struct router *router, struct shape shape, spec s)
{
    return !spec_partial(s) && target_holds(router->target, router->mesh, shape, s);
}

void router_allow_finishing(struct router *router)
{
    router->finishes_sums = true;
}

/* The step that a route from a partial sum starts with: a reduce-scatter if that is all of it. */
static bool finishing_step(const struct router *router, struct shape shape, spec from, spec to,
                           struct step *step)
{
    const struct mesh *mesh = router->mesh;
    const unsigned *forbidden = router->options->forbidden;
    unsigned axes = spec_partial(from);
    if (!axes || !router->finishes_sums)
        return false;
    spec whole = spec_without(from, axes);
    bool scatters = spec_used(to) == (spec_used(whole) | axes) && spec_extends(to, whole) &&
                    spec_is_even(mesh, shape, to) && !(forbidden[COLLECTIVE_REDUCE_SCATTER] & axes);
    enum collective collective = scatters ? COLLECTIVE_REDUCE_SCATTER : COLLECTIVE_ALL_REDUCE;
    int64_t payload = shard_bytes(mesh, shape, whole);
    *step = (struct step){collective, axes, scatters ? to : whole, payload,
                          collective_seconds(mesh, collective, axes, payload)};
    return !(forbidden[collective] & axes);
}

double route_seconds(struct router *router, struct shape shape, spec from, spec to)
{
    if (from == to)
        return 0;
    struct step first;
    if (finishing_step(router, shape, from, to, &first))
        return first.seconds + route_seconds(router, shape, first.to, to);
    if (!can_move(router, shape, from) || !can_move(router, shape, to))
        return INFINITY;
    const struct network *network = network_for(router, shape, from, to);
    return arrivals_from(router, network, from)[stop_of(network, to)->index].seconds;
}

const double *route_table(struct arena *arena, struct router *router, struct shape shape, const spec *from,
                          int rows, const spec *to, int cols)
{
    /* Nearly every spec is in the network that the shape has anyway. */
    const struct network *network = network_for(router, shape, SPEC_WHOLE, SPEC_WHOLE);
    const struct stop **targets = NEW(arena, const struct stop *, cols);
    for (int col = 0; col < cols; col++)
        targets[col] = stop_of(network, to[col]);
    double *table = NEW(arena, double, (size_t)rows *(size_t)cols), *cell = table;
    for (int row = 0; row < rows; row++) {
        const struct arrival *arrivals =
            stop_of(network, from[row]) ? arrivals_from(router, network, from[row]) : NULL;
        for (int col = 0; col < cols; col++)
            *cell++ = arrivals && targets[col] ? arrivals[targets[col]->index].seconds
                                               : route_seconds(router, shape, from[row], to[col]);
    }
    return table;
}

static const struct step *step_among(const struct router *router, struct steps steps, spec to)
{
    EACH (step, steps)
        if (step->to == to && is_allowed(router, step))
            return step;
    return NULL;
}

static struct step step_between(struct router *router, const struct network *network, struct shape shape,
                                struct stop *from, spec to)
{
    if (!from->steps) {
        from->steps = NEW(router->arena, struct steps, 1);
        *from->steps = router->target->steps_from(router->arena, router->mesh, shape, from->spec,
                                                  network->key.dimensions);
    }
    return *step_among(router, *from->steps, to);
}

struct steps route_steps(struct router *router, struct shape shape, spec from, spec to)
{
    if (from == to)
        return (struct steps){0};
    struct step finish;
    if (finishing_step(router, shape, from, to, &finish)) {
        struct steps rest = route_steps(router, shape, finish.to, to);
        struct step *all = NEW(router->arena, struct step, rest.count + 1);
        for (int i = 0; i <= rest.count; i++)
            all[i] = i ? rest.at[i - 1] : finish;
        return (struct steps){all, rest.count + 1};
    }
    const struct network *network = network_for(router, shape, from, to);
    const struct arrival *arrivals = arrivals_from(router, network, from);
    const struct arrival *arrival = &arrivals[stop_of(network, to)->index];
    /* An arrival's own count may be short: a gain before it that is too small to pass on can still add a
     * step. */
    int room = 0;
    for (const struct arrival *at = arrival; at->step_count > 0; at = &arrivals[at->previous])
        room++;
    int first = room;
    struct step *steps = NEW(router->arena, struct step, room);
    for (; arrival->step_count > 0; arrival = &arrivals[arrival->previous]) {
        struct stop *before = network->stops.at[arrival->previous];
        struct step step =
            step_between(router, network, shape, before, network->stops.at[arrival - arrivals]->spec);
        if (step.collective == COLLECTIVE_SLICE && first < room &&
            steps[first].collective == COLLECTIVE_SLICE)
            steps[first] = slice_step(before->spec, steps[first].to);
        else
            steps[--first] = step;
    }
    return (struct steps){steps + first, room - first};
}

bool route_single_step(struct router *router, struct shape shape, spec from, spec to, struct step *step)
{
    if (finishing_step(router, shape, from, to, step))
        return step->to == to;
    if (!can_move(router, shape, from) || !can_move(router, shape, to))
        return false;
    if (router->target->slices_locally && is_slice(router->mesh, shape, from, to)) {
        *step = slice_step(from, to);
        return true;
    }
    struct arena *scratch = arena_new();
    const struct step *found =
        step_among(router,
                   router->target->steps_from(scratch, router->mesh, shape, from,
                                              spec_dimensions(from) | spec_dimensions(to)),
                   to);
    if (found)
        *step = *found;
    arena_free(scratch);
    return found != NULL;
}
