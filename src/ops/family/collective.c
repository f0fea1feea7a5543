/* What per-device code, in a shard_map, has for talking to other devices. */
#include "shardplan/ops/family.h"

static const struct op_attr all_reduce_attrs[] = {
    {"replica_groups", FORM_GROUPS, ATTR_GROUP, .generic = "replica_groups", .part = PART_FIRST_ROW},
    {"channel_id", .form = FORM_TEXT},
    {"use_global_device_ids", .form = FORM_TEXT},
};

static const struct op_attr all_gather_attrs[] = {
    {"dimensions", FORM_LIST, ATTR_DIMENSIONS, .generic = "all_gather_dim"},
    {"replica_groups", FORM_GROUPS, ATTR_GROUP, .generic = "replica_groups", .part = PART_FIRST_ROW},
    {"channel_id", .form = FORM_TEXT},
    {"use_global_device_ids", .form = FORM_TEXT},
};

static const struct op_attr reduce_scatter_attrs[] = {
    {"dimensions", FORM_LIST, ATTR_DIMENSIONS, .generic = "scatter_dimension"},
    {"replica_groups", FORM_GROUPS, ATTR_GROUP, .generic = "replica_groups", .part = PART_FIRST_ROW},
    {"channel_id", .form = FORM_TEXT},
    {"use_global_device_ids", .form = FORM_TEXT},
};

static const struct op_attr all_to_all_attrs[] = {
    {"replica_groups", FORM_GROUPS, ATTR_GROUP, .generic = "replica_groups", .part = PART_FIRST_ROW},
    {"channel_id", .form = FORM_TEXT},
    {"dimensions", .form = FORM_TEXT},
    {"use_global_device_ids", .form = FORM_TEXT},
};

static const struct op_attr collective_permute_attrs[] = {
    {"source_target_pairs", FORM_PAIRS, ATTR_GROUP, .generic = "source_target_pairs"},
    {"channel_id", .form = FORM_TEXT},
};

static const struct op_info ops[] = {
    {OP_ALL_REDUCE, "all-reduce", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, .rule = rule_whole,
     .attrs = ROWS(all_reduce_attrs)},
    {OP_ALL_GATHER, "all-gather", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, .rule = rule_whole,
     .attrs = ROWS(all_gather_attrs)},
    {OP_REDUCE_SCATTER, "reduce-scatter", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, .rule = rule_whole,
     .attrs = ROWS(reduce_scatter_attrs)},
    {OP_ALL_TO_ALL, "all-to-all", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, .rule = rule_whole,
     .attrs = ROWS(all_to_all_attrs)},
    {OP_RAGGED_ALL_TO_ALL, "ragged-all-to-all", 6, KERNEL | ONCE, check_given, .rule = rule_whole,
     .attrs = ROWS(all_to_all_attrs)},
    {OP_COLLECTIVE_PERMUTE, "collective-permute", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given,
     .rule = rule_whole, .attrs = ROWS(collective_permute_attrs)},
    {OP_PARTITION_ID, "partition-id", 0, STORES | ONCE, check_given, .rule = rule_whole},
    {OP_REPLICA_ID, "replica-id", 0, STORES | ONCE, check_given, .rule = rule_whole},
};

const struct op_family collective_ops = ROWS(ops);
