#include "shardplan/formulate/hub.h"

#include <math.h>
#include <string.h>

/* Sets this small may lack the spec at which two routes part, so the stops of their routes are offered too.
 */
enum { FEW_ROUTES = 64 };

/* One end of an edge. Without labels, the matrix is over the distinct specs of its choice. */
struct end {
    struct spec_choice choice;
    const struct hub_labels *labels;
};

/* All that a matrix depends on. It is a cache key, so it has no padding. */
struct passage {
    const struct spec_set *from, *to;
    const struct hub_labels *from_labels, *to_labels;
    double weight;
    enum gatherer gatherer; /* which of its parent's children the second end is */
    bool is_loaded, leads_to_load, is_shared;
    bool may_fuse; /* the value itself, if the first end is that */
};

struct hub_builder hub_builder_new(struct space *space, struct lists *lists)
{
    struct map empty = {.arena = lists->arena};
    return (struct hub_builder){space, lists, empty, empty, empty, NULL, NULL};
}

bool fork_is_loaded(const struct setup *setup, const struct fork *fork)
{
    if (!fork->demand)
        return fork->entered != NULL;
    struct use use = fork->demand->uses.at[fork->demand->uses.count - 1];
    return setup->cloning[use.instr->id] == NOT_CLONED && instr_loads(use.instr, use.operand);
}

bool may_start_with_slice(struct lists *lists, struct shape shape, spec from, spec to)
{
    if (from == to || spec_used(from) == mesh_split_axes(lists->mesh) ||
        isinf(route_seconds(lists->router, shape, from, to)))
        return false;
    return spec_used(to) & ~spec_used(from) ||
           route_steps(lists->router, shape, from, to).at[0].collective == COLLECTIVE_SLICE;
}

static bool leads_to_load(const struct setup *setup, const struct fork *fork)
{
    EACH (child, fork->children)
        if (leads_to_load(setup, *child))
            return true;
    return fork_is_loaded(setup, fork) || (fork->demand && instr_is_view(demand_user(fork->demand)));
}

static bool may_gather(enum gatherer allowed, enum gatherer child, bool gathers)
{
    if (allowed == GATHERER_ANY)
        return true;
    /* The last must, so that no two labels stand for one plan. */
    return allowed == GATHERER_LAST && child == allowed
               ? gathers
               : !gathers || (child == allowed && child != GATHERER_NONE);
}

/* Whether the child can have this holder, under a parent with that one. A slice that nothing loads is not
 * worth sharing. */
static bool may_hold(const struct passage *passage, enum holder parent, enum holder child, bool is_same,
                     bool is_slice)
{
    if (!is_same && is_slice && passage->is_shared)
        return child == HELD_AS_COPY && passage->leads_to_load;
    if (!is_same && (!is_slice || passage->is_loaded))
        return child == HELD_AS_COPY;
    if (child == HELD_BY_NONE && passage->may_fuse && passage->is_shared)
        return true;
    return child == (parent == HELD_AS_COPY ? HELD_BY_ANCESTOR : parent);
}

static bool permits(struct lists *lists, const struct passage *passage, int row, int col, double seconds)
{
    const struct hub_labels *parent = passage->from_labels, *child = passage->to_labels;
    spec from = passage->from->specs[row], to = passage->to->specs[col];
    enum holder holder = parent ? parent->holders[row] : HELD_BY_SOURCE;
    bool is_slice = seconds == 0 && spec_extends(to, from);
    if (parent && !may_gather(parent->gatherers[row], (enum gatherer)passage->gatherer,
                              passage->to->bytes[col] > passage->from->bytes[row]))
        return false;
    if (child && !may_hold(passage, holder, child->holders[col], from == to, is_slice))
        return false;
    return holder != HELD_BY_NONE ||
           (from == to ? !passage->is_loaded : may_start_with_slice(lists, passage->from->shape, from, to));
}

static bool has_large_stop(struct lists *lists, const struct passage *passage, int row, int col)
{
    struct shape shape = passage->from->shape;
    struct steps route =
        route_steps(lists->router, shape, passage->from->specs[row], passage->to->specs[col]);
    EACH (step, route)
        if (shard_bytes(lists->mesh, shape, step->to) >
            MAX(passage->from->bytes[row], passage->to->bytes[col]))
            return true;
    return false;
}

static struct charge_matrix *route_matrix(struct hub_builder *builder, const struct passage *passage)
{
    const struct spec_list *rows = passage->from_labels ? passage->from_labels->specs : NULL;
    const struct spec_list *cols = passage->to_labels ? passage->to_labels->specs : NULL;
    const struct spec_set *from = passage->from, *to = passage->to, *to_set = cols ? cols->set : to;
    const double *routes = routes_between(builder->lists, rows ? rows->set : from, to_set);
    struct charge_matrix *matrix =
        charge_matrix_new(&builder->space->builder, from, cols ? NULL : to, to->count);
    struct charge *cell = matrix->cells;
    for (int row = 0; row < from->count; row++) {
        const double *from_row = &routes[(size_t)(rows ? rows->index[row] : row) * (size_t)to_set->count];
        for (int col = 0; col < to->count; col++) {
            double seconds = from_row[cols ? cols->index[col] : col];
            bool is_banned = isinf(seconds) || !permits(builder->lists, passage, row, col, seconds) ||
                             (builder->space->weights.bans_large_stops &&
                              has_large_stop(builder->lists, passage, row, col));
            *cell++ = is_banned
                          ? (struct charge){INFINITY, 0}
                          : (struct charge){seconds * passage->weight, from->specs[row] != to->specs[col]};
        }
    }
    charge_matrix_done(matrix);
    return matrix;
}

static void add_route_edge(struct hub_builder *builder, const struct value *value, struct end from,
                           const struct fork *to, enum gatherer gatherer, bool may_fuse)
{
    const struct setup *setup = builder->space->setup;
    bool with_memory = builder->space->with_memory;
    struct passage passage = {from.labels ? &from.labels->by_label : from.choice.list->set,
                              to->labels ? &to->labels->by_label : to->choice.list->set,
                              from.labels,
                              to->labels,
                              setup->weight[to->region->id] * communication_weight(builder->space, value),
                              from.labels ? gatherer : GATHERER_ANY,
                              with_memory && fork_is_loaded(setup, to),
                              with_memory && leads_to_load(setup, to),
                              with_memory && !to->demand && !to->entered,
                              may_fuse};
    void **slot = map_slot(&builder->matrices, &passage, sizeof passage);
    if (!*slot)
        *slot = route_matrix(builder, &passage);
    problem_add_edge(&builder->space->builder,
                     (struct edge){from.choice.group, to->choice.group, NULL,
                                   from.labels ? NULL : from.choice.list->index,
                                   to->labels ? NULL : to->choice.list->index},
                     value->name, *slot);
}

static const struct spec_set *joined(struct hub_builder *builder, const struct spec_set *a,
                                     const struct spec_set *b)
{
    const void *key[] = {a, b};
    void **slot = map_slot(&builder->unions, key, sizeof key);
    if (!*slot) {
        spec *specs = NEW(builder->lists->arena, spec, a->count + b->count);
        memcpy(specs, a->specs, (size_t)a->count * sizeof *specs);
        memcpy(specs + a->count, b->specs, (size_t)b->count * sizeof *specs);
        *slot = (void *)spec_set_of(builder->lists, a->shape, specs, a->count + b->count);
    }
    return *slot;
}

/* The specs worth sharing on the way from one set to another: theirs, and what any user can slice. */
static const struct spec_set *on_the_way(struct hub_builder *builder, const struct spec_set *from,
                                         const struct spec_set *to)
{
    const void *key[] = {from, to, NULL};
    const struct spec_set *set = map_get(&builder->unions, key, sizeof key);
    if (set)
        return set;
    struct lists *lists = builder->lists;
    VEC(spec) stops = {0};
    PUSH(lists->arena, stops, SPEC_WHOLE);
    for (int i = 0; i < from->count * to->count && from->count * to->count <= FEW_ROUTES; i++) {
        if (isinf(routes_between(lists, from, to)[i]))
            continue;
        struct steps route =
            route_steps(lists->router, from->shape, from->specs[i / to->count], to->specs[i % to->count]);
        EACH (step, route)
            PUSH(lists->arena, stops, step->to);
    }
    set = joined(builder, joined(builder, from, to), spec_set_of(lists, from->shape, stops.at, stops.count));
    *map_slot(&builder->unions, key, sizeof key) = (void *)set;
    return set;
}

static const struct spec_set *specs_of(struct hub_builder *builder, const struct spec_set *own,
                                       const struct fork *fork)
{
    if (fork->demand)
        return on_the_way(builder, own, fork->demand->choice.list->set);
    const struct spec_set *set = own;
    EACH (child, fork->children)
        set = joined(builder, set, specs_of(builder, own, *child));
    return set;
}

static struct hub_labels *labels_new(struct lists *lists, const struct spec_set *set, unsigned possible,
                                     bool shares)
{
    enum { MOST_VARIANTS = 2 * HOLDER_COUNT };
    int count = 0, most = MOST_VARIANTS * set->count;
    spec *specs = NEW(lists->arena, spec, most);
    enum holder *holders = NEW(lists->arena, enum holder, most);
    enum gatherer *gatherers = NEW(lists->arena, enum gatherer, most);
    for (enum holder holder = 0; holder < HOLDER_COUNT; holder++) {
        int variants = !(possible >> holder & 1) ? 0 : shares && holder != HELD_AS_COPY ? 2 : 1;
        for (int i = 0; i < variants * set->count; i++, count++) {
            specs[count] = set->specs[i % set->count];
            holders[count] = holder;
            gatherers[count] = !shares                  ? GATHERER_ANY
                               : holder == HELD_AS_COPY ? GATHERER_NONE
                               : i < set->count         ? GATHERER_FIRST
                                                        : GATHERER_LAST;
        }
    }
    const struct spec_list *list = spec_list_of(lists, set->shape, specs, count);
    struct hub_labels labels = {list, {set->shape, count, specs, list->bytes}, holders, gatherers, {0}};
    for (enum holder holder = 0; holder < HOLDER_COUNT; holder++) {
        int64_t *bytes = NEW(lists->arena, int64_t, count);
        for (int label = 0; label < count; label++)
            bytes[label] = holders[label] == holder ? list->bytes[label] : 0;
        labels.bytes[holder] = bytes;
    }
    return COPY(lists->arena, struct hub_labels, &labels, 1);
}

static void add_node(struct hub_builder *builder, const struct value *value, struct fork *fork,
                     const struct spec_set *set, unsigned holders)
{
    struct space *space = builder->space;
    bool shares = !fork->demand && !fork->entered;
    uintptr_t key[] = {(uintptr_t)set, space->with_memory ? holders : 0, shares && space->with_memory};
    void **slot = map_slot(&builder->labels, key, sizeof key);
    if (!*slot)
        *slot = space->with_memory ? (void *)labels_new(builder->lists, set, holders, shares)
                                   : (void *)spec_list_of(builder->lists, set->shape, set->specs, set->count);
    fork->labels = space->with_memory ? *slot : NULL;
    const struct spec_list *specs = fork->labels ? fork->labels->specs : *slot;
    fork->choice = space_add_hub(
        space, (struct hub){value, specs, fork->labels ? fork->labels->bytes[HELD_AS_COPY] : NULL});
}

static void add_branch(struct hub_builder *builder, const struct value *value, const struct fork *parent,
                       struct fork *fork, enum gatherer gatherer, bool may_fuse)
{
    struct spec_choice own = builder->space->groups.values[value->id];
    unsigned holders = 1U << HELD_BY_SOURCE | 1U << HELD_AS_COPY |
                       (unsigned)(parent != NULL) << HELD_BY_ANCESTOR |
                       (unsigned)(may_fuse && !fork_is_loaded(builder->space->setup, fork)) << HELD_BY_NONE;
    if (!fork->demand) {
        add_node(builder, value, fork, specs_of(builder, own.list->set, fork), holders);
    } else if (builder->counts_copy &&
               builder->counts_copy(builder->context, value, fork, !parent || parent->entered)) {
        add_node(builder, value, fork, fork->demand->choice.list->set, holders);
        problem_tie_specs(&builder->space->builder, value->name, fork->choice, fork->demand->choice);
    } else {
        fork->choice = fork->demand->choice;
    }
    add_route_edge(builder, value,
                   parent ? (struct end){parent->choice, parent->labels} : (struct end){own, NULL}, fork,
                   gatherer, may_fuse && !parent);
    for (int i = 0; i < fork->children.count; i++)
        add_branch(builder, value, fork, fork->children.at[i],
                   i == 0                          ? GATHERER_FIRST
                   : i == fork->children.count - 1 ? GATHERER_LAST
                                                   : GATHERER_NONE,
                   may_fuse && !fork->entered);
}

void add_hubs(struct hub_builder *builder, const struct value *value, struct fork *root, bool may_fuse)
{
    add_branch(builder, value, NULL, root, GATHERER_ANY, may_fuse);
}
