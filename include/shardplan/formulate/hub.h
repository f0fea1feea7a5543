/* A fork's node in the problem, and the edges that price the reshards along a value's tree. */
#ifndef SHARDPLAN_FORMULATE_HUB_H
#define SHARDPLAN_FORMULATE_HUB_H

#include "shardplan/formulate/fork.h"
#include "shardplan/formulate/space.h"

/* What holds a version of a value. */
enum holder {
    HELD_BY_SOURCE,   /* it is the value itself, or for a leaf a slice that its user fuses */
    HELD_BY_ANCESTOR, /* the same, of a copy nearer the root */
    HELD_AS_COPY,
    HELD_BY_NONE, /* it is fused into the slices that its children take */
    HOLDER_COUNT
};

/* Two children that each gathered from one version would share the gather, and so its memory. Only one may.
 */
enum gatherer { GATHERER_NONE, GATHERER_FIRST, GATHERER_LAST, GATHERER_ANY };

/* Where memory counts. Equal layers share these. */
struct hub_labels {
    const struct spec_list *specs;
    struct spec_set by_label; /* the same specs, which may repeat */
    const enum holder *holders;
    const enum gatherer *gatherers;
    const int64_t *bytes[HOLDER_COUNT]; /* by label: 0 under any other holder */
};

struct hub_builder {
    struct space *space;
    struct lists *lists;
    struct map labels, matrices, unions;
    /* Whether a leaf's copy is worth a node that counts its memory. NULL where memory does not count. */
    bool (*counts_copy)(void *context, const struct value *value, const struct fork *leaf, bool is_alone);
    void *context;
};

struct hub_builder hub_builder_new(struct space *space, struct lists *lists);
/* Gives each fork its choice. `may_fuse` says whether the value itself can be held by none. */
void add_hubs(struct hub_builder *builder, const struct value *value, struct fork *root, bool may_fuse);

/* Whether a loop or the first user of a leaf needs it in memory, so that even a slice is a buffer. */
bool fork_is_loaded(const struct setup *setup, const struct fork *fork);
/* False only where the way from one spec to the other surely reads the first as it is. */
bool may_start_with_slice(struct lists *lists, struct shape shape, spec from, spec to);

#endif
