/* What a file of ops/family is written with. Each has the checks, rules and rows of a few related ops. */
#ifndef SHARDPLAN_OPS_FAMILY_H
#define SHARDPLAN_OPS_FAMILY_H

#include "shardplan/ops/checks.h"
#include "shardplan/ops/rules.h"

/* The traits, short enough for a row. */
enum {
    COSTLY = TRAIT_ELEMENTWISE,
    CHEAP = TRAIT_ELEMENTWISE | TRAIT_CHEAP,
    MOVES = TRAIT_MOVES,
    VIEW = TRAIT_VIEW,
    STORES = TRAIT_STORES,
    LOADS = TRAIT_LOADS,
    KERNEL = TRAIT_STORES | TRAIT_LOADS,
    LEADS = TRAIT_LEADS,
    ONCE = TRAIT_ONCE,
    MULTIPLIES = TRAIT_MULTIPLIES,
    LINEAR = TRAIT_LINEAR,
    TUPLE = TRAIT_TUPLE,
    VARIADIC = TRAIT_TUPLE | TRAIT_VARIADIC,
    UPDATES = TRAIT_UPDATES,
    PICKS = TRAIT_PICKS,
    SUMS = TRAIT_SUMS,
    PRODUCT = KERNEL | LEADS | MULTIPLIES,
};

#define ROWS(array)                                                                                          \
    {                                                                                                        \
        array, COUNT(array)                                                                                  \
    }

struct op_family {
    const struct op_info *at;
    int count;
};

extern const struct op_family algebra_ops, collective_ops, control_ops, convolution_ops, custom_call_ops,
    dot_ops, elementwise_ops, index_ops, pipeline_ops, reduce_ops, reshape_ops, slice_ops, sort_ops,
    source_ops;

#endif
