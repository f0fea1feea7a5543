#include "shardplan/plan/lower.h"
#include "shardplan/plan/frequency.h"

#include <math.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/base/map.h"
#include "shardplan/plan/delivery.h"
#include "shardplan/plan/forced.h"

/* A value of the plan that holds a value of the input graph in some spec. */
struct copy {
    spec spec;
    const struct region *region; /* of the input graph */
    struct value *value;
};

struct holdings {
    struct requests requests;
    VEC(const struct strategy *) clones; /* only for an op that is not made once */
    VEC(struct copy) copies;
};

struct lowering {
    struct arena *arena;
    const struct setup *setup;
    struct assignment assignment;
    struct holdings *holdings; /* by value id */
    struct plan_builder *builder;
    struct map steps; /* the values of those placed for versions, by struct stop */
    bool stranded;    /* some reshard has no route */
};

struct assignment assignment_new(struct arena *arena, const struct graph *graph)
{
    struct assignment assignment = {.values = NEW(arena, spec, graph->values.count),
                                    .operands = NEW(arena, const spec *, graph->instrs.count)};
    int most = 0;
    EACH (instr, graph->instrs)
        most = MAX(most, (*instr)->operand_count);
    const spec *whole = NEW(arena, spec, most);
    for (int id = 0; id < graph->instrs.count; id++)
        assignment.operands[id] = whole;
    return assignment;
}

static bool is_cloned(const struct lowering *lowering, const struct instr *instr)
{
    return lowering->setup->cloning[instr->id] != NOT_CLONED;
}

/* Whether every branch has this result in one spec before resharding it. */
static bool branches_agree(const struct lowering *lowering, const struct value *result, spec *common)
{
    const struct instr *conditional = result->instr;
    for (int i = 0; i < conditional->region_count; i++) {
        const struct value *value = region_return(conditional->regions[i])->operands[result->index];
        if (is_cloned(lowering, value->instr) || (i > 0 && lowering->assignment.values[value->id] != *common))
            return false;
        *common = lowering->assignment.values[value->id];
    }
    return true;
}

/* A reshard that ends every branch is done once, after the conditional. */
static void sink_out_of_branches(struct lowering *lowering, const struct value *result)
{
    struct assignment *assignment = &lowering->assignment;
    spec common = SPEC_WHOLE, chosen = assignment->values[result->id];
    if (lowering->setup->pins.values[result->id] || !branches_agree(lowering, result, &common) ||
        common == chosen)
        return;
    assignment->values[result->id] = common;
}

static const spec *operand_specs(const struct lowering *lowering, const struct instr *instr)
{
    const struct instr *owner = instr->region->owner;
    if (instr->op == OP_RETURN && owner && owner->op == OP_CONDITIONAL && owner->result_count > 0)
        return &lowering->assignment.values[owner->results[0].id];
    return lowering->assignment.operands[instr->id];
}

static const struct region *place_of(const struct lowering *lowering, const struct instr *user,
                                     const struct value *value)
{
    return lowering->assignment.saves_memory
               ? user->region
               : rarest_region(lowering->setup, user->region, value->instr->region);
}

static int find_clone(const struct holdings *holdings, spec result)
{
    for (int i = 0; i < holdings->clones.count; i++)
        if (holdings->clones.at[i]->results[0] == result)
            return i;
    return -1;
}

static void ask_for_operands(struct lowering *lowering, const struct instr *user, const spec *wanted)
{
    for (int i = 0; i < user->operand_count; i++) {
        const struct value *value = user->operands[i];
        struct holdings *holdings = &lowering->holdings[value->id];
        if (is_cloned(lowering, value->instr)) {
            const struct strategy *strategy = find_clone(holdings, wanted[i]) < 0
                                                  ? strategy_to_make(lowering->setup, value->instr, wanted[i])
                                                  : NULL;
            if (strategy && find_clone(holdings, strategy->results[0]) < 0)
                PUSH(lowering->arena, holdings->clones, strategy);
        } else if (!lowering->assignment.supplies && wanted[i] != lowering->assignment.values[value->id]) {
            request_for(lowering->arena, &holdings->requests, wanted[i], place_of(lowering, user, value));
        }
    }
}

/* Users come first, since what is asked of an op decides its clones, and they what is asked of its operands.
 */
static void collect_requests(struct lowering *lowering)
{
    const struct graph *graph = lowering->setup->graph;
    for (int id = graph->instrs.count - 1; id >= 0; id--) {
        const struct instr *instr = graph->instrs.at[id];
        if (!is_cloned(lowering, instr)) {
            ask_for_operands(lowering, instr, operand_specs(lowering, instr));
            continue;
        }
        struct holdings *holdings = &lowering->holdings[instr->results[0].id];
        if (holdings->clones.count == 0)
            PUSH(lowering->arena, holdings->clones, strategy_to_make(lowering->setup, instr, SPEC_WHOLE));
        EACH (clone, holdings->clones)
            ask_for_operands(lowering, instr, (*clone)->operands);
    }
    EACH (value, graph->values) {
        struct requests *requests = &lowering->holdings[(*value)->id].requests;
        if (requests->list.count > 0)
            requests_route(lowering->setup, *value, lowering->assignment.values[(*value)->id], requests);
    }
}

static struct value *find_copy(const struct holdings *holdings, spec s, const struct region *region)
{
    EACH (copy, holdings->copies)
        if (copy->spec == s && region_contains(copy->region, region))
            return copy->value;
    return NULL;
}

/* How many of a route's steps lead to the last copy along it that exists already. */
static int steps_done(const struct holdings *holdings, struct steps route, const struct region *region)
{
    int done = route.count;
    while (done > 0 && !find_copy(holdings, route.at[done - 1].to, region))
        done--;
    return done;
}

/* Empty if there is none, and the plan is then stranded. */
static struct steps route_of(struct lowering *lowering, struct shape shape, spec from, spec to)
{
    struct router *router = lowering->setup->router;
    lowering->stranded |= isinf(route_seconds(router, shape, from, to));
    return lowering->stranded ? (struct steps){0} : route_steps(router, shape, from, to);
}

/* Takes the steps that are not done yet. */
static struct value *follow(struct lowering *lowering, struct holdings *holdings, struct value *from,
                            struct steps route, const struct region *region)
{
    int done = steps_done(holdings, route, region);
    struct value *value = done > 0 ? find_copy(holdings, route.at[done - 1].to, region) : from;
    for (; done < route.count; done++) {
        value = builder_step(lowering->builder, value, route.at[done].to, region);
        PUSH(lowering->arena, holdings->copies, (struct copy){route.at[done].to, region, value});
    }
    return value;
}

static struct value *move(struct lowering *lowering, struct holdings *holdings, struct value *from, spec to,
                          const struct region *region)
{
    spec start = builder_spec(lowering->builder, from);
    return follow(lowering, holdings, from, route_of(lowering, from->shape, start, to), region);
}

static struct steps until_it_meets(struct steps route, struct steps other)
{
    for (int i = 0; i < route.count; i++)
        EACH (step, other)
            if (step->to == route.at[i].to)
                return (struct steps){route.at, i + 1};
    return route;
}

/* Part of a map's key, so it has no padding. */
struct stop {
    const struct version *version;
    uint64_t spec;
};

struct path {
    VEC(struct stop) stops;
};

/* Where the path has a version in this spec already; else its length. */
static int find_version(const struct path *path, spec s, int first)
{
    int at = first;
    while (at < path->stops.count &&
           (path->stops.at[at].spec != s || (at > 0 && path->stops.at[at].version->spec != s)))
        at++;
    return at;
}

/* A stored plan could not tell two versions in one spec apart if further steps start from either, so the
 * second is not made. A user does read a copy in the value's own spec where the solution paid for that, in
 * time or memory. */
static void trace(struct lowering *lowering, struct shape shape, const struct version *version, bool is_last,
                  struct path *path)
{
    if (version->parent)
        trace(lowering, shape, version->parent, false, path);
    spec from = (spec)path->stops.at[path->stops.count - 1].spec;
    struct steps route = route_of(lowering, shape, from, version->spec);
    bool is_paid = route.count > 1 || lowering->assignment.saves_memory || !spec_extends(version->spec, from);
    int at = find_version(path, version->spec, is_last && is_paid);
    if (at < path->stops.count) {
        path->stops.count = is_last || !is_paid ? at + 1 : path->stops.count;
        return;
    }
    EACH (step, route)
        PUSH(lowering->arena, path->stops, (struct stop){version, step->to});
}

static struct value *deliver_version(struct lowering *lowering, const struct copy *own,
                                     const struct supply *supply, spec wanted)
{
    struct value *value = own->value;
    while (supply && supply->version->spec != wanted)
        supply = supply->next;
    if (!supply || (!supply->version->parent && wanted == own->spec))
        return value;
    struct path path = {0};
    PUSH(lowering->arena, path.stops, (struct stop){NULL, own->spec});
    trace(lowering, value->shape, supply->version, true, &path);
    for (int i = 1; i < path.stops.count; i++) {
        struct stop stop = path.stops.at[i];
        void **slot = map_slot(&lowering->steps, &stop, sizeof stop);
        if (!*slot)
            *slot = builder_step(lowering->builder, value, (spec)stop.spec, stop.version->region);
        value = *slot;
    }
    return value;
}

static struct value *deliver(struct lowering *lowering, const struct instr *user, int operand, spec wanted)
{
    const struct value *value = user->operands[operand];
    struct holdings *holdings = &lowering->holdings[value->id];
    /* An array of one element or none has no versions, and moves only if it is pinned. */
    if (lowering->assignment.supplies && !is_cloned(lowering, value->instr) && !is_scalar(value)) {
        const struct supply **supplies = lowering->assignment.supplies[user->id];
        return deliver_version(lowering, holdings->copies.at, supplies ? supplies[operand] : NULL, wanted);
    }
    const struct region *place = place_of(lowering, user, value);
    struct value *ready = find_copy(holdings, wanted, user->region);
    if (ready)
        return ready;
    if (is_cloned(lowering, value->instr)) {
        spec made = strategy_to_make(lowering->setup, value->instr, wanted)->results[0];
        return move(lowering, holdings, find_copy(holdings, made, place), wanted, place);
    }
    struct request request = *request_for(lowering->arena, &holdings->requests, wanted, place);
    const struct copy *own = holdings->copies.at;
    struct steps first = route_of(lowering, value->shape, own->spec, request.via);
    struct steps rest = route_of(lowering, value->shape, request.via, wanted);
    struct value *from = own->value;
    /* No step is placed before a user needs it, though the way to `via` may pass what this one does need. */
    if (!steps_done(holdings, rest, place))
        from = follow(lowering, holdings, from, until_it_meets(first, rest), request.via_region);
    return follow(lowering, holdings, from, rest, place);
}

static void lower_region(struct lowering *lowering, const struct region *region);

static void lower_instr(struct lowering *lowering, const struct instr *origin, int clone,
                        const spec *operands, const spec *results)
{
    struct instr *instr = builder_copy(lowering->builder, origin, clone, results);
    for (int i = 0; i < origin->operand_count; i++)
        instr->operands[i] = deliver(lowering, origin, i, operands[i]);
    for (int i = 0; i < origin->region_count; i++) {
        builder_enter(lowering->builder, instr, i);
        lower_region(lowering, origin->regions[i]);
        builder_leave(lowering->builder);
    }
    builder_place(lowering->builder, instr);
    for (int i = 0; i < origin->result_count; i++)
        PUSH(lowering->arena, lowering->holdings[origin->results[i].id].copies,
             (struct copy){results[i], origin->region, &instr->results[i]});
}

static void lower_region(struct lowering *lowering, const struct region *region)
{
    EACH (at, region->instrs) {
        const struct instr *instr = *at;
        if (!is_cloned(lowering, instr)) {
            const spec *results =
                instr->result_count ? &lowering->assignment.values[instr->results[0].id] : NULL;
            lower_instr(lowering, instr, 0, operand_specs(lowering, instr), results);
            continue;
        }
        /* They were asked for by the last user first. */
        const struct holdings *holdings = &lowering->holdings[instr->results[0].id];
        for (int clone = 0; clone < holdings->clones.count; clone++) {
            const struct strategy *strategy = holdings->clones.at[holdings->clones.count - 1 - clone];
            lower_instr(lowering, instr, clone, strategy->operands, strategy->results);
        }
    }
}

const struct plan *plan_lower(struct arena *arena, const struct setup *setup,
                              const struct assignment *assignment)
{
    const struct graph *graph = setup->graph;
    struct lowering lowering = {.arena = arena,
                                .setup = setup,
                                .assignment = *assignment,
                                .holdings = NEW(arena, struct holdings, graph->values.count),
                                .builder = builder_new(arena, setup),
                                .steps = {.arena = arena}};
    lowering.assignment.values = COPY(arena, spec, assignment->values, graph->values.count);
    for (int id = graph->values.count - 1; id >= 0; id--)
        if (graph->values.at[id]->instr->op == OP_CONDITIONAL && !assignment->supplies)
            sink_out_of_branches(&lowering, graph->values.at[id]);
    collect_requests(&lowering);
    lower_region(&lowering, graph->entry);
    return lowering.stranded ? NULL : builder_finish(lowering.builder);
}
