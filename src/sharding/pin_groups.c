/* Sharding groups, which JAX's shard_alike makes: values that must have one spec. An annotation names its
 * value's groups as XLA does, with "shard_as 3". */
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/sharding/notation.h"

static const char KEYWORD[] = " shard_as ";

struct member {
    const struct value *value;
    const char *group;
};

void annotation_add_group(struct arena *arena, struct annotation *annotation, const char *group,
                          struct place place)
{
    const char *text = annotation->text ? annotation->text : "{unknown}";
    annotation->place = annotation->text ? annotation->place : place;
    annotation->text =
        arena_printf(arena, "%s%s%.*s", text, KEYWORD, (int)strspn(group, "0123456789"), group);
}

static bool is_closed(const struct pin *pin, const struct value *value)
{
    return pin && !(pin->open & ((1ULL << value->shape.rank) - 1));
}

/* Gives the closed pins of members to the others. A value in two groups passes its pin on in a later round.
 */
static bool spread_pin(struct map *closed, const struct member *member, struct pins *pins, bool *changed,
                       struct diag *diag)
{
    const struct value *value = member->value;
    const struct member *leader = map_find(closed, member->group);
    const struct pin **own = &pins->values[value->id];
    if (!leader && is_closed(*own, value)) {
        map_put(closed, member->group, (void *)member);
        *changed = true;
    }
    if (!leader)
        return true;
    const struct pin *pin = pins->values[leader->value->id];
    if (leader->value->shape.rank != value->shape.rank || !pin_allows(*own, pin->spec))
        return diag_fail(
                   diag, STATUS_NO_PLAN, value->annotation.place,
                   "no plan meets the pins (proved): '%s' is in a sharding group with '%s', but cannot be %s",
                   value->name, leader->value->name, pin->text) ||
               diag_hint(diag, "give them one spec, or drop the group with --ignore-shardings");
    *changed |= !is_closed(*own, value);
    *own = is_closed(*own, value) ? *own : pin;
    return true;
}

bool pins_bind_groups(struct arena *arena, const struct graph *graph, struct pins *pins, struct diag *diag)
{
    VEC(struct member) members = {0};
    EACH (value, graph->values)
        for (const char *at = (*value)->annotation.text; at && (at = strstr(at, KEYWORD));) {
            at += strlen(KEYWORD);
            PUSH(arena, members, (struct member){*value, arena_strndup(arena, at, strspn(at, "0123456789"))});
        }
    struct map closed = {.arena = arena}, open = {.arena = arena};
    for (bool changed = true; changed;) {
        changed = false;
        EACH (member, members)
            if (!spread_pin(&closed, member, pins, &changed, diag))
                return false;
    }
    EACH (member, members) {
        const struct member *other = map_find(&open, member->group);
        if (other && other->value != member->value)
            return diag_error(diag, member->value->annotation.place,
                              "'%s' and '%s' are in a sharding group, and nothing says what spec they share",
                              other->value->name, member->value->name) ||
                   diag_hint(diag, "give one of them a --pin, or drop the group with --ignore-shardings");
        if (!map_find(&closed, member->group))
            map_put(&open, member->group, member);
    }
    return true;
}
