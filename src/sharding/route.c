#include "shardplan/sharding/route.h"

#include <math.h>
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/sharding/target.h"

/* Routes of equal price differ in the last bits of their sums; the one of fewer steps is to win. */
#define SAME_PRICE 1e-9

struct arrival {
    double seconds;
    int step_count;
    int previous, step; /* the last step is this one of that stop's */
};

/* One spec of a network. */
struct stop {
    spec spec;
    int index;
    bool even;
    VEC(struct step) steps;
    VEC(int) targets;         /* the stop that each step leads to */
    struct arrival *arrivals; /* at every stop from this one; NULL until asked for */
};

struct network_key {
    int32_t bits, rank;
    uint64_t dimensions;
    int64_t sizes[MAX_RANK]; /* only `rank` of them count */
};

/* Every spec of a shape that splits only some dimensions, and the allowed steps between them. */
struct network {
    struct network_key key;
    struct map by_spec;
    VEC(struct stop *) stops;
};

struct router {
    struct arena *arena;
    const struct mesh *mesh;
    const struct options *options;
    const struct target *target;
    struct map networks;
    struct network *last; /* a matrix asks for one shape many times running */
};

struct router *router_new(struct arena *arena, const struct mesh *mesh, const struct options *options,
                          const struct target *target)
{
    struct router *router = NEW(arena, struct router, 1);
    *router = (struct router){
        .arena = arena, .mesh = mesh, .options = options, .target = target, .networks = {.arena = arena}};
    return router;
}

/* Specs grow as rank to the power of axes, so a route passes only through the longest few dimensions. */
static uint32_t longest_dimensions(const struct mesh *mesh, struct shape shape)
{
    static const int most[MAX_SPLIT_AXES + 1] = {0, 12, 8, 6, 4, 3};
    int limit = most[__builtin_popcount(mesh_split_axes(mesh))];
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

/* Steps reach every spec from the whole array. On a grid they may all be forbidden, and their ends are stops
 * all the same. */
static struct network *network_new(struct router *router, struct shape shape, const struct network_key *key)
{
    struct network *network = NEW(router->arena, struct network, 1);
    *network = (struct network){.key = *key, .by_spec = {.arena = router->arena}};
    add_stop(router, network, shape, SPEC_WHOLE);
    for (int i = 0; i < network->stops.count; i++) {
        struct stop *stop = network->stops.at[i];
        struct steps steps = router->target->steps_from(router->arena, router->mesh, shape, stop->spec,
                                                        (uint32_t)key->dimensions);
        EACH (step, steps) {
            int target = add_stop(router, network, shape, step->to)->index;
            if (step->axes & router->options->forbidden[step->collective])
                continue;
            PUSH(router->arena, stop->steps, *step);
            PUSH(router->arena, stop->targets, target);
        }
    }
    return network;
}

static struct network *network_for(struct router *router, struct shape shape, spec from, spec to)
{
    struct network_key key;
    key.bits = shape.type->bits;
    key.rank = shape.rank;
    key.dimensions = longest_dimensions(router->mesh, shape) | spec_dimensions(from) | spec_dimensions(to);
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
    for (int i = 0; i < stop->steps.count; i++) {
        const struct step *step = &stop->steps.at[i];
        if (source->even && !stop->even && step->collective != COLLECTIVE_SLICE)
            continue;
        struct arrival there = {here.seconds + step->seconds, here.step_count + 1, stop->index, i};
        int target = stop->targets.at[i];
        if (is_better(there, source->arrivals[target])) {
            source->arrivals[target] = there;
            any = changed[target] = true;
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
    bool *changed = NEW(router->arena, bool, count);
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

double route_seconds(struct router *router, struct shape shape, spec from, spec to)
{
    if (from == to)
        return 0;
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

struct steps route_steps(struct router *router, struct shape shape, spec from, spec to)
{
    if (from == to)
        return (struct steps){0};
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
        const struct stop *before = network->stops.at[arrival->previous];
        struct step step = before->steps.at[arrival->step];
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
    if (!can_move(router, shape, from) || !can_move(router, shape, to))
        return false;
    if (router->target->slices_locally && is_slice(router->mesh, shape, from, to)) {
        *step = slice_step(from, to);
        return true;
    }
    const struct stop *stop = stop_of(network_for(router, shape, from, to), from);
    EACH (candidate, stop->steps) {
        if (candidate->to == to) {
            *step = *candidate;
            return true;
        }
    }
    return false;
}
