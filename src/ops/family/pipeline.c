/* The ops by which the graph of one stage meets the rest of a pipeline. No program that is read has them. */
#include "shardplan/ops/family.h"

static void rule_send(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->operands[0]->shape;
    for (int d = 0; d < shape.rank; d++)
        rule_map_operand(rule, 0, d, rule_add_factor(rule, shape.size[d], FACTOR_PARALLEL));
}

static const struct op_info ops[] = {
    {OP_SEND, "stage-send", 1, LOADS | LEADS | ONCE | TUPLE, check_given, .rule = rule_send, .stablehlo = ""},
    {OP_RECEIVE, "stage-receive", 0, STORES | LEADS | ONCE, check_given, .rule = rule_elementwise,
     .stablehlo = ""},
    {OP_YIELD, "stage-yield", 0, ONCE | TUPLE, check_given, .rule = rule_whole, .stablehlo = ""},
};

const struct op_family pipeline_ops = ROWS(ops);
