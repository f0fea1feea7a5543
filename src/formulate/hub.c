#include "shardplan/formulate/hub.h"

#include <math.h>
#include <string.h>

#include "shardplan/cost/price.h"

/* A copy is offered in its users' region, and outside each of the few innermost loops around that. */
enum { MOST_SITES = 4 };

/* Where a copy may be made. It is part of a cache key, so it has no padding. */
struct sites {
    int64_t count;
    int64_t levels_out[MOST_SITES];
    double weight[MOST_SITES];
};

/* Hubs of equal layers share one. */
struct hub_kind {
    const struct spec_list *specs;
    int *levels_out;
    const struct charge_matrix *from_producer;
    int64_t *bytes[MOST_SITES]; /* by label: what it holds at each site */
};

double reshard_weight(const struct setup *setup, const struct value *value, const struct region *region)
{
    return setup->weight[region->id] * communication_share(setup, value);
}

static const struct charge forbidden = {INFINITY, 0};

static struct charge route_charge(double seconds, spec from, spec to, double weight)
{
    return isinf(seconds) ? forbidden : (struct charge){seconds * weight, from != to};
}

static struct charge_matrix *route_matrix(struct reshard_pricer *pricer, const struct spec_set *from,
                                          const struct spec_set *to, double weight, enum reach reach)
{
    const double *seconds = routes_between(pricer->lists, from, to);
    struct charge_matrix *matrix = charge_matrix_new(pricer->builder, from, to, to->count);
    for (int row = 0, at = 0; row < from->count; row++) {
        for (int col = 0; col < to->count; col++, at++) {
            bool out_of_reach = (reach != REACH_ANY && to->bytes[col] > from->bytes[row]) ||
                                (reach == REACH_FREE && seconds[at] > 0);
            matrix->cells[at] = out_of_reach
                                    ? forbidden
                                    : route_charge(seconds[at], from->specs[row], to->specs[col], weight);
        }
    }
    charge_matrix_done(matrix);
    return matrix;
}

void add_route_edge(struct reshard_pricer *pricer, const struct value *value, struct spec_choice from,
                    struct spec_choice to, double weight, enum reach reach)
{
    struct {
        const struct spec_set *from, *to;
        double weight;
        int64_t reach;
    } key = {from.list->set, to.list->set, weight, reach};
    void **slot = map_slot(&pricer->matrices, &key, sizeof key);
    if (!*slot)
        *slot = route_matrix(pricer, key.from, key.to, weight, reach);
    problem_add_edge(pricer->builder,
                     (struct edge){from.group, to.group, NULL, from.list->index, to.list->index}, value->name,
                     *slot);
}

/* The union of two sets. */
static const struct spec_set *joined(struct reshard_pricer *pricer, const struct spec_set *a,
                                     const struct spec_set *b)
{
    const void *key[] = {a, b};
    void **slot = map_slot(&pricer->hub_kinds, key, sizeof key);
    if (!*slot) {
        spec *specs = NEW(pricer->arena, spec, a->count + b->count);
        memcpy(specs, a->specs, (size_t)a->count * sizeof *specs);
        memcpy(specs + a->count, b->specs, (size_t)b->count * sizeof *specs);
        *slot = (void *)spec_set_of(pricer->lists, a->shape, specs, a->count + b->count);
    }
    return *slot;
}

/* The specs worth copying to: those that some user wants, and for several users what they can all slice. */
static const struct spec_set *copy_specs(struct reshard_pricer *pricer, const struct spec_set *own,
                                         const struct demand *const *demands, int count)
{
    const struct spec_set *set = demands[0]->choice.list->set;
    for (int i = 1; i < count; i++)
        set = joined(pricer, set, demands[i]->choice.list->set);
    if (count == 1)
        return set;
    set = joined(pricer, set, own);
    spec whole = SPEC_WHOLE;
    return set->specs[0] == SPEC_WHOLE
               ? set
               : joined(pricer, set, spec_set_of(pricer->lists, set->shape, &whole, 1));
}

static struct sites find_sites(const struct space *space, const struct value *value,
                               const struct region *place)
{
    struct sites sites = {.count = 1, .weight = {reshard_weight(space->setup, value, place)}};
    for (int level = 1; place != value->instr->region && sites.count < MOST_SITES; level++) {
        place = region_parent(place);
        double weight = reshard_weight(space->setup, value, place);
        if (weight < sites.weight[sites.count - 1]) {
            sites.levels_out[sites.count] = level;
            sites.weight[sites.count++] = weight;
        }
    }
    return sites;
}

/* Its labels are the producer's own specs, uncopied (only where memory counts), then each copy at each site.
 */
static struct hub_kind *hub_kind_new(struct reshard_pricer *pricer, const struct spec_set *own,
                                     const struct spec_set *copies, const struct sites *sites)
{
    struct arena *arena = pricer->arena;
    int uncopied = pricer->space->with_memory ? own->count : 0,
        count = uncopied + (int)sites->count * copies->count;
    struct hub_kind *kind = NEW(arena, struct hub_kind, 1);
    struct charge_matrix *matrix = charge_matrix_new(pricer->builder, own, NULL, count);
    const double *seconds = routes_between(pricer->lists, own, copies);
    spec *specs = NEW(arena, spec, count);
    kind->levels_out = NEW(arena, int, count);
    for (int site = 0; site < sites->count; site++)
        kind->bytes[site] = NEW(arena, int64_t, count);
    for (int label = 0; label < count; label++) {
        bool copied = label >= uncopied;
        int site = copied ? (label - uncopied) / copies->count : 0,
            at = copied ? (label - uncopied) % copies->count : label;
        specs[label] = (copied ? copies : own)->specs[at];
        kind->levels_out[label] = copied ? (int)sites->levels_out[site] : NO_COPY;
        kind->bytes[site][label] = copied ? copies->bytes[at] : 0;
        for (int row = 0; row < own->count; row++) {
            bool permitted = uncopied == 0 || copied == (own->specs[row] != specs[label]);
            double route = copied ? seconds[row * copies->count + at] : 0;
            matrix->cells[row * count + label] =
                permitted ? route_charge(route, own->specs[row], specs[label], sites->weight[site])
                          : forbidden;
        }
    }
    charge_matrix_done(matrix);
    kind->from_producer = matrix;
    kind->specs = spec_list_of(pricer->lists, own->shape, specs, count);
    return kind;
}

static const struct hub_kind *hub_kind_of(struct reshard_pricer *pricer, const struct spec_set *own,
                                          const struct spec_set *copies, struct sites sites)
{
    struct {
        const struct spec_set *own, *copies;
        struct sites sites;
    } key = {own, copies, sites};
    void **slot = map_slot(&pricer->hub_kinds, &key, sizeof key);
    if (!*slot)
        *slot = hub_kind_new(pricer, own, copies, &sites);
    return *slot;
}

/* A copy lives from its first user to its last, and across the whole of a loop that it is made outside. */
static struct lifetime copy_lifetime(const struct demand *const *demands, int count, int64_t levels_out)
{
    struct lifetime lifetime = {demands[0]->first->id, 0};
    const struct region *region = demands[0]->place;
    for (int i = 0; i < count; i++)
        lifetime = (struct lifetime){MIN(lifetime.start, demands[i]->first->id),
                                     MAX(lifetime.end, demands[i]->until + 1)};
    for (; levels_out > 0; levels_out--, region = region_parent(region))
        lifetime.start = region->owner->id;
    lifetime.end = MAX(lifetime.end, last_time_of_use(demands[0]->first, region) + 1);
    return lifetime;
}

void add_hub(struct reshard_pricer *pricer, const struct value *value, const struct demand *const *demands,
             int count)
{
    struct space *space = pricer->space;
    struct spec_choice producer = space->groups.values[value->id];
    const struct spec_set *own = producer.list->set;
    struct sites sites = find_sites(space, value, demands[0]->place);
    const struct hub_kind *kind = hub_kind_of(pricer, own, copy_specs(pricer, own, demands, count), sites);
    struct spec_choice hub = {problem_add_node(pricer->builder, kind->specs->count), kind->specs};
    PUSH(pricer->arena, space->hubs, (struct hub){value, demands[0]->place, kind->specs, kind->levels_out});
    problem_add_edge(pricer->builder,
                     (struct edge){producer.group, hub.group, .row_of = producer.list->index}, value->name,
                     kind->from_producer);
    enum reach reach = !space->with_memory ? REACH_ANY : count > 1 ? REACH_NO_GROWTH : REACH_FREE;
    for (int i = 0; i < count; i++)
        add_route_edge(pricer, value, hub, demands[i]->choice, sites.weight[0], reach);
    for (int site = 0; site < sites.count && space->with_memory; site++) {
        struct lifetime lifetime = copy_lifetime(demands, count, sites.levels_out[site]);
        PUSH(pricer->arena, pricer->builder->problem->usages,
             (struct usage){hub.group, lifetime.start, lifetime.end, kind->bytes[site]});
    }
}
