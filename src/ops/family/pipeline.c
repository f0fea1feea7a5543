/* The ops by which the graph of one stage meets the rest of a pipeline. No program that is read has them. */
#include "shardplan/ops/family.h"

/* A send returns its operand, so that the spec that it sends in can be pinned and stored as any other is. */
static const struct op_info ops[] = {
    {OP_SEND, "stage-send", 1, VIEW | LOADS | LEADS | ONCE, check_identity, .rule = rule_elementwise,
     .stablehlo = ""},
    {OP_RECEIVE, "stage-receive", 0, STORES | LEADS | ONCE, check_given, .rule = rule_elementwise,
     .stablehlo = ""},
    {OP_YIELD, "stage-yield", 0, ONCE | TUPLE, check_given, .rule = rule_whole, .stablehlo = ""},
};

const struct op_family pipeline_ops = ROWS(ops);
