/* What a value or an op does under each label of its group. All of these are interned, so that equal layers
 * share them, and whatever is computed from them can be cached by their addresses. */
#ifndef SHARDPLAN_FORMULATE_LISTS_H
#define SHARDPLAN_FORMULATE_LISTS_H

#include "shardplan/base/map.h"
#include "shardplan/sharding/strategy.h"

/* Distinct specs of one shape, in rising order. */
struct spec_set {
    struct shape shape;
    int count;
    const spec *specs;
    const int64_t *bytes; /* of each spec's shard */
};

struct spec_list {
    const struct spec_set *set;
    int count;
    const int *index;     /* by label, into the set */
    const int64_t *bytes; /* by label */
};

struct strategy_list {
    int count;
    const struct strategy **at; /* by label */
    const struct spec_list **operands, **results;
};

struct lists {
    struct arena *arena;
    const struct mesh *mesh;
    struct router *router;
    struct map sets, lists, indexes, routes;
    struct text key; /* of the lookup under way */
};

struct lists lists_new(struct arena *arena, const struct mesh *mesh, struct router *router);

/* `specs` may repeat. */
const struct spec_set *spec_set_of(struct lists *lists, struct shape shape, const spec *specs, int count);
const struct spec_list *spec_list_of(struct lists *lists, struct shape shape, const spec *specs, int count);
spec spec_at(const struct spec_list *list, int label);
/* The seconds of the route from each spec of one set to each of another, row-major. */
const double *routes_between(struct lists *lists, const struct spec_set *from, const struct spec_set *to);

/* Keeps `at`. It is not interned: its callers cache it. */
const struct strategy_list *strategy_list_new(struct lists *lists, const struct instr *instr,
                                              const struct strategy **at, int count);

#endif
