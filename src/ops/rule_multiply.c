/* The rules of the ops that have FLOPs: dots and convolutions. */
#include "shardplan/ops/rules.h"

enum { LHS, RHS };
enum { NO_DIMENSION = -1 };

/* A new factor in the given dimension of each array. */
static struct factor *add_factor(struct rule *rule, int64_t size, enum factor_kind kind, int64_t lhs,
                                 int64_t rhs, int64_t result)
{
    int factor = rule_add_factor(rule, size, kind);
    if (lhs != NO_DIMENSION)
        rule_map_operand(rule, LHS, (int)lhs, factor);
    if (rhs != NO_DIMENSION)
        rule_map_operand(rule, RHS, (int)rhs, factor);
    if (result != NO_DIMENSION)
        rule_map_result(rule, 0, (int)result, factor);
    return &rule->factors.at[factor];
}

/* The result has the batch dimensions, from `next` on, and then those left of each operand. */
static void add_dot_factors(struct rule *rule, const struct instr *instr, int next)
{
    struct shape lhs = instr->operands[LHS]->shape, rhs = instr->operands[RHS]->shape;
    struct ints lhs_batch = attr_ints(instr, ATTR_LHS_BATCH_DIMS);
    struct ints rhs_batch = attr_ints(instr, ATTR_RHS_BATCH_DIMS);
    struct ints lhs_summed = attr_ints(instr, ATTR_LHS_CONTRACTING_DIMS);
    struct ints rhs_summed = attr_ints(instr, ATTR_RHS_CONTRACTING_DIMS);
    for (int i = 0; i < lhs_batch.count; i++)
        add_factor(rule, lhs.size[lhs_batch.at[i]], FACTOR_PARALLEL, lhs_batch.at[i], rhs_batch.at[i], next++)
            ->is_batch = true;
    for (int d = 0; d < lhs.rank; d++)
        if (ints_find(lhs_batch, d) < 0 && ints_find(lhs_summed, d) < 0)
            add_factor(rule, lhs.size[d], FACTOR_PARALLEL, d, NO_DIMENSION, next++);
    for (int d = 0; d < rhs.rank; d++)
        if (ints_find(rhs_batch, d) < 0 && ints_find(rhs_summed, d) < 0 &&
            ints_find(attr_ints(instr, ATTR_RHS_GROUP_DIMS), d) < 0)
            add_factor(rule, rhs.size[d], FACTOR_PARALLEL, NO_DIMENSION, d, next++);
    for (int i = 0; i < lhs_summed.count; i++)
        add_factor(rule, lhs.size[lhs_summed.at[i]], FACTOR_REDUCTION, lhs_summed.at[i], rhs_summed.at[i],
                   NO_DIMENSION);
}

void rule_dot(struct rule *rule, const struct instr *instr)
{
    add_dot_factors(rule, instr, 0);
}

/* Group sizes count elements of the whole ragged dimension, so it stays whole. They may also vary along the
 * dimensions before it, which then stay whole too. */
void rule_ragged_dot(struct rule *rule, const struct instr *instr)
{
    int ragged = (int)attr_int(instr, ATTR_LHS_RAGGED_DIMS, 0);
    bool groups_vary = instr->operands[2]->shape.rank > 1;
    bool result_has_groups = ints_find(attr_ints(instr, ATTR_LHS_CONTRACTING_DIMS), ragged) >= 0;
    add_dot_factors(rule, instr, result_has_groups);
    for (int d = 0; d < instr->operands[LHS]->shape.rank; d++)
        if (d == ragged || groups_vary)
            rule->factors.at[rule->operands[LHS][d].factors.at[0]].kind = FACTOR_WHOLE;
}

/* In a kernel's gradient the window is the long side, and splitting it splits a sum. The same arithmetic
 * holds with window and output exchanged. */
static struct window exchanged(struct window window)
{
    return (struct window){.input = window.input,
                           .output = window.size,
                           .size = window.output,
                           .stride = window.spread,
                           .low = window.low,
                           .holes = window.holes,
                           .spread = window.stride};
}

static void add_spatial_factor(struct rule *rule, struct window window, int64_t lhs, int64_t rhs,
                               int64_t result)
{
    bool sums = window.size > window.output && window.holes == 1 && !window_is_reversed(rule->instr);
    if (sums)
        window = exchanged(window);
    int64_t size = MIN(window.input, window.output);
    bool trivial = window_is_trivial(&window);
    struct factor *factor =
        sums ? add_factor(rule, size, FACTOR_REDUCTION, lhs, rhs, NO_DIMENSION)
             : add_factor(rule, size, trivial ? FACTOR_PARALLEL : FACTOR_HALO, lhs, NO_DIMENSION, result);
    factor->window = COPY(rule->arena, struct window, &window, 1);
}

/* Groups are the major part of the output features, and of the input's features or batch. The factors are the
 * groups if there are several, the batch, the outputs, the inputs and then the spatial dimensions. */
void rule_convolution(struct rule *rule, const struct instr *instr)
{
    const int64_t *in = attr_ints(instr, ATTR_CONV_INPUT_DIMS).at;
    const int64_t *kernel = attr_ints(instr, ATTR_CONV_KERNEL_DIMS).at;
    const int64_t *out = attr_ints(instr, ATTR_CONV_OUTPUT_DIMS).at;
    struct shape input = instr->operands[LHS]->shape, output = instr->results[0].shape;
    int64_t feature_groups = attr_int(instr, ATTR_FEATURE_GROUP_COUNT, 1);
    int64_t batch_groups = attr_int(instr, ATTR_BATCH_GROUP_COUNT, 1);
    int64_t groups = feature_groups * batch_groups;
    int64_t inputs = instr->operands[RHS]->shape.size[kernel[CONV_KERNEL_INPUT]];

    if (groups > 1)
        add_factor(rule, groups, FACTOR_PARALLEL, in[batch_groups > 1 ? CONV_BATCH : CONV_FEATURE],
                   kernel[CONV_KERNEL_OUTPUT], out[CONV_FEATURE]);
    add_factor(rule, output.size[out[CONV_BATCH]], batch_groups > 1 ? FACTOR_WHOLE : FACTOR_PARALLEL,
               in[CONV_BATCH], NO_DIMENSION, out[CONV_BATCH]);
    add_factor(rule, output.size[out[CONV_FEATURE]] / groups, groups > 1 ? FACTOR_WHOLE : FACTOR_PARALLEL,
               NO_DIMENSION, kernel[CONV_KERNEL_OUTPUT], out[CONV_FEATURE]);
    add_factor(rule, inputs, FACTOR_REDUCTION, in[CONV_FEATURE], kernel[CONV_KERNEL_INPUT], NO_DIMENSION);
    for (int d = CONV_SPATIAL; d < input.rank; d++)
        add_spatial_factor(rule, window_of(instr, d - CONV_SPATIAL, input.size[in[d]], output.size[out[d]]),
                           in[d], kernel[d], out[d]);
}
