#include "shardplan/formulate/lists.h"

#include <stdlib.h>

struct lists lists_new(struct arena *arena, const struct mesh *mesh, struct router *router)
{
    return (struct lists){
        arena,           mesh, router, {.arena = arena}, {.arena = arena}, {.arena = arena}, {.arena = arena},
        {.arena = arena}};
}

static int rising(const void *left, const void *right)
{
    spec a = *(const spec *)left, b = *(const spec *)right;
    return (a > b) - (a < b);
}

const struct spec_set *spec_set_of(struct lists *lists, struct shape shape, const spec *specs, int count)
{
    int distinct = 0;
    spec *sorted = COPY(lists->arena, spec, specs, count);
    qsort(sorted, (size_t)count, sizeof *sorted, rising);
    for (int i = 0; i < count; i++)
        if (i == 0 || sorted[i] != sorted[distinct - 1])
            sorted[distinct++] = sorted[i];
    lists->key.length = 0;
    shape_key(&lists->key, shape);
    text_append(&lists->key, (const char *)sorted, (size_t)distinct * sizeof *sorted);
    void **slot = map_slot(&lists->sets, lists->key.bytes, lists->key.length);
    if (!*slot) {
        int64_t *bytes = NEW(lists->arena, int64_t, distinct);
        for (int i = 0; i < distinct; i++)
            bytes[i] = shard_bytes(lists->mesh, shape, sorted[i]);
        struct spec_set set = {shape, distinct, sorted, bytes};
        *slot = COPY(lists->arena, struct spec_set, &set, 1);
    }
    return *slot;
}

const struct spec_list *spec_list_of(struct lists *lists, struct shape shape, const spec *specs, int count)
{
    const struct spec_set *set = spec_set_of(lists, shape, specs, count);
    int *index = NEW(lists->arena, int, count);
    for (int label = 0; label < count; label++)
        index[label] = (int)((const spec *)bsearch(&specs[label], set->specs, (size_t)set->count,
                                                   sizeof *specs, rising) -
                             set->specs);
    const int *shared_index = map_intern(&lists->indexes, index, (size_t)count * sizeof *index);
    const void *key[] = {set, shared_index};
    void **slot = map_slot(&lists->lists, key, sizeof key);
    if (!*slot) {
        int64_t *bytes = NEW(lists->arena, int64_t, count);
        for (int label = 0; label < count; label++)
            bytes[label] = set->bytes[index[label]];
        struct spec_list list = {set, count, shared_index, bytes};
        *slot = COPY(lists->arena, struct spec_list, &list, 1);
    }
    return *slot;
}

spec spec_at(const struct spec_list *list, int label)
{
    return list->set->specs[list->index[label]];
}

const double *routes_between(struct lists *lists, const struct spec_set *from, const struct spec_set *to)
{
    const void *key[] = {from, to};
    void **slot = map_slot(&lists->routes, key, sizeof key);
    if (!*slot)
        *slot = (void *)route_table(lists->arena, lists->router, from->shape, from->specs, from->count,
                                    to->specs, to->count);
    return *slot;
}

const struct strategy_list *strategy_list_new(struct lists *lists, const struct instr *instr,
                                              const struct strategy **at, int count)
{
    struct arena *arena = lists->arena;
    struct strategy_list *list = NEW(arena, struct strategy_list, 1);
    *list = (struct strategy_list){count, at, NEW(arena, const struct spec_list *, instr->operand_count),
                                   NEW(arena, const struct spec_list *, instr->result_count)};
    spec *specs = NEW(arena, spec, count);
    for (int i = 0; i < instr->operand_count; i++) {
        for (int label = 0; label < count; label++)
            specs[label] = at[label]->operands[i];
        list->operands[i] = spec_list_of(lists, instr->operands[i]->shape, specs, count);
    }
    for (int i = 0; i < instr->result_count; i++) {
        for (int label = 0; label < count; label++)
            specs[label] = at[label]->results[i];
        list->results[i] = spec_list_of(lists, instr->results[i].shape, specs, count);
    }
    return list;
}
