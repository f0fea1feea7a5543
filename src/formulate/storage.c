#include "shardplan/formulate/storage.h"

#include <math.h>

/* Each spec of the value stored, and then each fused. */
struct storage_labels {
    const struct spec_list *specs;
    struct spec_set by_label;
    int64_t *stored, *fused;
};

static const struct storage_labels *labels_of(struct hub_builder *builder, const struct spec_set *set)
{
    void **slot = map_slot(&builder->labels, &set, sizeof(const struct spec_set *));
    if (*slot)
        return *slot;
    struct arena *arena = builder->lists->arena;
    int count = 2 * set->count;
    struct storage_labels labels = {.stored = NEW(arena, int64_t, count),
                                    .fused = NEW(arena, int64_t, count)};
    spec *specs = NEW(arena, spec, count);
    for (int i = 0; i < set->count; i++) {
        specs[i] = specs[set->count + i] = set->specs[i];
        labels.stored[i] = labels.fused[set->count + i] = set->bytes[i];
    }
    labels.specs = spec_list_of(builder->lists, set->shape, specs, count);
    labels.by_label = (struct spec_set){set->shape, count, specs, labels.specs->bytes};
    return *slot = COPY(arena, struct storage_labels, &labels, 1);
}

static struct charge_matrix *matrix_to_root(struct hub_builder *builder, const struct spec_set *own,
                                            const struct hub_labels *root)
{
    const struct spec_set *to = &root->by_label;
    struct charge_matrix *matrix = charge_matrix_new(&builder->space->builder, own, NULL, to->count);
    for (int row = 0, half = own->count / 2; row < half; row++) {
        for (int col = 0; col < to->count; col++) {
            bool is_fused =
                own->specs[row] == to->specs[col]
                    ? root->holders[col] == HELD_BY_NONE
                    : may_start_with_slice(builder->lists, own->shape, own->specs[row], to->specs[col]);
            matrix->cells[(is_fused ? row : half + row) * to->count + col].seconds = INFINITY;
        }
    }
    charge_matrix_done(matrix);
    return matrix;
}

struct storage_choice add_storage_node(struct hub_builder *builder, const struct value *value,
                                       const struct fork *root)
{
    struct space *space = builder->space;
    struct spec_choice own = space->groups.values[value->id];
    const struct storage_labels *labels = labels_of(builder, own.list->set);
    struct spec_choice choice = space_add_hub(space, (struct hub){value, labels->specs, NULL});
    problem_tie_specs(&space->builder, value->name, own, choice);
    const void *key[] = {labels, root->labels};
    void **slot = map_slot(&builder->matrices, key, sizeof key);
    if (!*slot)
        *slot = matrix_to_root(builder, &labels->by_label, root->labels);
    problem_add_edge(&space->builder, (struct edge){.from = choice.group, .to = root->choice.group},
                     value->name, *slot);
    return (struct storage_choice){choice.group, labels->stored, labels->fused};
}
