#include "shardplan/formulate/reshards.h"

#include <stdlib.h>

#include "shardplan/formulate/hub.h"
#include "shardplan/plan/frequency.h"

/* By label of a group that holds both a value and a user of it. */
struct inner_reshard {
    struct charge *charges;
    int64_t *bytes;
};

/* `lists` are the value's specs, those that earlier users in the group want, and last this user's. A spec
 * that comes earlier is there already. */
static struct inner_reshard *inner_reshard_new(struct reshard_pricer *pricer,
                                               const struct spec_list *const *lists, int count)
{
    const struct spec_list *own = lists[0], *wanted = lists[count - 1];
    struct inner_reshard *reshard = NEW(pricer->arena, struct inner_reshard, 1);
    *reshard = (struct inner_reshard){NEW(pricer->arena, struct charge, own->count),
                                      NEW(pricer->arena, int64_t, own->count)};
    for (int label = 0; label < own->count; label++) {
        int earlier = 0;
        while (spec_at(lists[earlier], label) != spec_at(wanted, label))
            earlier++;
        if (earlier < count - 1)
            continue;
        double seconds = route_seconds(pricer->space->setup->router, own->set->shape, spec_at(own, label),
                                       spec_at(wanted, label));
        reshard->charges[label] = (struct charge){seconds, 1};
        reshard->bytes[label] = seconds > 0 ? wanted->bytes[label] : 0;
    }
    return reshard;
}

static void price_within_group(struct reshard_pricer *pricer, const struct value *value,
                               const struct demand *const *demands, int count)
{
    const struct space *space = pricer->space;
    struct spec_choice own = space->groups.values[value->id];
    const struct spec_list **lists = NEW(pricer->arena, const struct spec_list *, count + 1);
    lists[0] = own.list;
    for (int i = 0; i < count; i++) {
        lists[i + 1] = demands[i]->choice.list;
        void **slot = map_slot(&pricer->vectors, lists, (size_t)(i + 2) * sizeof(const struct spec_list *));
        if (!*slot)
            *slot = inner_reshard_new(pricer, lists, i + 2);
        const struct inner_reshard *reshard = *slot;
        problem_charge(pricer->builder, own.group, reshard->charges,
                       reshard_weight(space->setup, value, demands[i]->place));
        if (space->with_memory && !demands[i]->has_destination)
            PUSH(pricer->arena, pricer->builder->problem->usages,
                 (struct usage){own.group, demands[i]->first->id, demands[i]->until + 1, reshard->bytes});
    }
}

/* Under a budget even one user needs a hub, since an edge cannot hold memory. */
static void price_between_groups(struct reshard_pricer *pricer, const struct value *value,
                                 const struct demand *const *demands, int count)
{
    const struct space *space = pricer->space;
    if (count > 1 ||
        (space->with_memory &&
         (!demands[0]->has_destination || demands[0]->choice.group == space->groups.values[value->id].group)))
        add_hub(pricer, value, demands, count);
    else
        add_route_edge(pricer, value, space->groups.values[value->id], demands[0]->choice,
                       reshard_weight(space->setup, value, demands[0]->place), REACH_ANY);
}

static int by_place_then_time(const void *left, const void *right)
{
    const struct demand *a = *(const struct demand *const *)left, *b = *(const struct demand *const *)right;
    if (a->place != b->place)
        return a->place->id - b->place->id;
    if (a->is_update != b->is_update)
        return a->is_update - b->is_update;
    return a->first != b->first ? a->first->id - b->first->id : (a > b) - (a < b);
}

typedef void price_function(struct reshard_pricer *pricer, const struct value *value,
                            const struct demand *const *demands, int count);

/* The optimizer is kept apart from the model: it usually reads a weight as it is stored, and a gathered copy
 * that they shared would be charged until the update. */
static void price_by_place(struct reshard_pricer *pricer, const struct value *value,
                           const struct demand **demands, int count, price_function *price)
{
    if (count > 1)
        qsort(demands, (size_t)count, sizeof(const struct demand *), by_place_then_time);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && demands[end]->place == demands[first]->place &&
               demands[end]->is_update == demands[first]->is_update)
            end++;
        price(pricer, value, demands + first, end - first);
    }
}

void price_reshards(struct reshard_pricer *pricer, const struct value *value, const struct demands *demands)
{
    const struct setup *setup = pricer->space->setup;
    struct spec_choice own = pricer->space->groups.values[value->id];
    VEC(const struct demand *) inner = {0}, outer = {0};
    EACH (demand, demands->list) {
        bool same_group = demand->choice.group == own.group;
        if (same_group && demand->choice.list == own.list)
            continue;
        /* Whether to reshard before a loop or within it is a choice, and so needs a node. */
        if (same_group && rarest_region(setup, demand->place, value->instr->region) == demand->place)
            PUSH(pricer->arena, inner, demand);
        else
            PUSH(pricer->arena, outer, demand);
    }
    price_by_place(pricer, value, inner.at, inner.count, price_within_group);
    price_by_place(pricer, value, outer.at, outer.count, price_between_groups);
}
