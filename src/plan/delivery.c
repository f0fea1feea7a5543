#include "shardplan/plan/delivery.h"

/* A resharded copy that serves the requests in one place. */
struct shared_copy {
    const struct region *place;
    spec spec;
};

struct delivery {
    const struct setup *setup;
    const struct value *value;
    spec from;
    struct requests *requests;
};

struct request *request_for(struct arena *arena, struct requests *requests, spec to,
                            const struct region *place)
{
    for (int i = requests->list.count - 1; i >= 0; i--)
        if (requests->list.at[i].to == to && requests->list.at[i].place == place)
            return &requests->list.at[i];
    PUSH(arena, requests->list, (struct request){to, place, to, place});
    return &requests->list.at[requests->list.count - 1];
}

static double seconds(const struct delivery *delivery, spec from, spec to)
{
    return route_seconds(delivery->setup->router, delivery->value->shape, from, to);
}

static bool gains_by(const struct delivery *delivery, const struct request *request, spec via)
{
    double direct = seconds(delivery, delivery->from, request->to);
    return direct > 0 && seconds(delivery, via, request->to) <= direct;
}

/* Of all the requests in one place, if those that gain by it go through `via`. */
static double seconds_through(const struct delivery *delivery, const struct region *place, spec via)
{
    double total = seconds(delivery, delivery->from, via);
    EACH (request, delivery->requests->list)
        if (request->place == place)
            total += seconds(delivery, gains_by(delivery, request, via) ? via : delivery->from, request->to);
    return total;
}

static void take_shared_copy(const struct delivery *delivery, struct shared_copy copy)
{
    EACH (request, delivery->requests->list)
        if (request->place == copy.place && copy.spec != delivery->from &&
            gains_by(delivery, request, copy.spec))
            request->via = copy.spec;
}

static void consider(const struct delivery *delivery, spec via, struct shared_copy *best, double *least)
{
    double total = seconds_through(delivery, best->place, via);
    if (total < *least) {
        best->spec = via;
        *least = total;
    }
}

static void take_cheapest_shared_copy(const struct delivery *delivery, const struct region *place)
{
    struct shared_copy best = {place, delivery->from};
    double least = seconds_through(delivery, place, delivery->from);
    EACH (request, delivery->requests->list)
        if (request->place == place)
            consider(delivery, request->to, &best, &least);
    take_shared_copy(delivery, best);
}

static bool is_first_in_place(const struct requests *requests, const struct request *request)
{
    const struct request *first = requests->list.at;
    while (first->place != request->place)
        first++;
    return first == request;
}

static bool is_made_in(const struct requests *requests, spec via, const struct region *region)
{
    EACH (request, requests->list)
        if (request->via == via && request->via_region == region)
            return true;
    return false;
}

/* The region around a branch, if the copy is made there anyway or every branch makes it; else NULL. */
static const struct region *shared_before(const struct delivery *delivery, const struct request *request)
{
    const struct instr *owner = request->via_region->owner;
    if (request->via_region == delivery->value->instr->region || owner->op != OP_CONDITIONAL)
        return NULL;
    if (is_made_in(delivery->requests, request->via, owner->region))
        return owner->region;
    for (int i = 0; i < owner->region_count; i++)
        if (!is_made_in(delivery->requests, request->via, owner->regions[i]))
            return NULL;
    return owner->region;
}

static void hoist_out_of_branches(const struct delivery *delivery)
{
    for (bool moved = true; moved;) {
        moved = false;
        EACH (request, delivery->requests->list) {
            const struct region *outer = shared_before(delivery, request);
            request->via_region = outer ? outer : request->via_region;
            moved |= outer != NULL;
        }
    }
}

void requests_route(const struct setup *setup, const struct value *value, spec from,
                    struct requests *requests)
{
    const struct delivery delivery = {setup, value, from, requests};
    EACH (request, requests->list)
        if (requests->list.count > 1 && is_first_in_place(requests, request))
            take_cheapest_shared_copy(&delivery, request->place);
    hoist_out_of_branches(&delivery);
}
