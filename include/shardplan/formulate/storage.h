/* A value that is stored only because kernels load it is fused away if they all read slices. A node says
 * which. */
#ifndef SHARDPLAN_FORMULATE_STORAGE_H
#define SHARDPLAN_FORMULATE_STORAGE_H

#include "shardplan/formulate/hub.h"

/* The value's bytes by label of the node, and 0 under the labels of the other kind. */
struct storage_choice {
    int node;
    const int64_t *stored, *fused;
};

/* The root must have labels. */
struct storage_choice add_storage_node(struct hub_builder *builder, const struct value *value,
                                       const struct fork *root);

#endif
