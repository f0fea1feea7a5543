/* Convolution, and its gradients. */
#include <inttypes.h>

#include "shardplan/ops/family.h"

static bool needs_labels(struct check *c, enum attr_key key, int rank)
{
    uint64_t taken = 0;
    return needs_list(c, key, rank, 0) && needs_dimensions(c, key, rank, &taken);
}

static bool needs_groups(struct check *c, int64_t batch, int64_t features, int64_t inputs, int64_t outputs)
{
    int64_t feature_groups = attr_int(c->instr, ATTR_FEATURE_GROUP_COUNT, 1);
    int64_t batch_groups = attr_int(c->instr, ATTR_BATCH_GROUP_COUNT, 1);
    if (feature_groups < 1 || batch_groups < 1 || (feature_groups > 1 && batch_groups > 1))
        return check_fail(c, "feature_group_count and batch_group_count must be positive, and one of them 1");
    if (features % feature_groups != 0 || features / feature_groups != inputs)
        return check_fail(c,
                          "the input has %" PRId64 " features, but the kernel takes %" PRId64
                          " in each of %" PRId64 " groups",
                          features, inputs, feature_groups);
    if (outputs % feature_groups != 0 || outputs % batch_groups != 0 || batch % batch_groups != 0)
        return check_fail(c, "its groups do not divide its batch or its output features");
    return true;
}

static bool check_convolution(struct check *c)
{
    struct shape input = operand_shape(c, 0), kernel = operand_shape(c, 1);
    int rank = input.rank;
    if (rank < 2 || kernel.rank != rank)
        return check_fail(c, "its operands must have one rank, of 2 or more");
    if (!needs_labels(c, ATTR_CONV_INPUT_DIMS, rank) || !needs_labels(c, ATTR_CONV_KERNEL_DIMS, rank) ||
        !needs_labels(c, ATTR_CONV_OUTPUT_DIMS, rank))
        return false;
    const int64_t *in = attr_ints(c->instr, ATTR_CONV_INPUT_DIMS).at,
                  *by = attr_ints(c->instr, ATTR_CONV_KERNEL_DIMS).at;
    const int64_t *out = attr_ints(c->instr, ATTR_CONV_OUTPUT_DIMS).at;
    struct draft spatial = {0}, window = {0};
    for (int d = 2; d < rank; d++) {
        draft_push(&spatial, input.size[in[d]]);
        draft_push(&window, kernel.size[by[d]]);
    }
    struct ints stated = attr_ints(c->instr, ATTR_WINDOW_SIZE);
    if (stated.count == 0)
        attr_set(c->arena, c->instr, ATTR_WINDOW_SIZE, window.size, window.rank);
    else if (!shape_same_sizes((struct shape){NULL, stated.count, stated.at},
                               (struct shape){NULL, window.rank, window.size}))
        return check_fail(c, "the size of its window is not that of its kernel");
    if (!needs_window(c, &spatial) ||
        !needs_groups(c, input.size[in[0]], input.size[in[1]], kernel.size[by[0]], kernel.size[by[1]]))
        return false;
    struct draft draft = {.rank = rank};
    draft.size[out[0]] = input.size[in[0]] / attr_int(c->instr, ATTR_BATCH_GROUP_COUNT, 1);
    draft.size[out[1]] = kernel.size[by[1]];
    for (int d = 2; d < rank; d++)
        draft.size[out[d]] = spatial.size[d - 2];
    return yields_draft(c, 0, stated_type(c, 0, input.type), &draft);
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
        sums ? rule_add_product_factor(rule, size, FACTOR_REDUCTION, lhs, rhs, NO_DIMENSION)
             : rule_add_product_factor(rule, size, trivial ? FACTOR_PARALLEL : FACTOR_HALO, lhs, NO_DIMENSION,
                                       result);
    factor->window = COPY(rule->arena, struct window, &window, 1);
}

/* Groups are the major part of the output features, and of the input's features or batch. The factors are the
 * groups if there are several, the batch, the outputs, the inputs and then the spatial dimensions. */
static void rule_convolution(struct rule *rule, const struct instr *instr)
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
        rule_add_product_factor(rule, groups, FACTOR_PARALLEL,
                                in[batch_groups > 1 ? CONV_BATCH : CONV_FEATURE], kernel[CONV_KERNEL_OUTPUT],
                                out[CONV_FEATURE]);
    rule_add_product_factor(rule, output.size[out[CONV_BATCH]],
                            batch_groups > 1 ? FACTOR_WHOLE : FACTOR_PARALLEL, in[CONV_BATCH], NO_DIMENSION,
                            out[CONV_BATCH]);
    rule_add_product_factor(rule, output.size[out[CONV_FEATURE]] / groups,
                            groups > 1 ? FACTOR_WHOLE : FACTOR_PARALLEL, NO_DIMENSION,
                            kernel[CONV_KERNEL_OUTPUT], out[CONV_FEATURE]);
    rule_add_product_factor(rule, inputs, FACTOR_REDUCTION, in[CONV_FEATURE], kernel[CONV_KERNEL_INPUT],
                            NO_DIMENSION);
    for (int d = CONV_SPATIAL; d < input.rank; d++)
        add_spatial_factor(rule, window_of(instr, d - CONV_SPATIAL, input.size[in[d]], output.size[out[d]]),
                           in[d], kernel[d], out[d]);
    rule_multiplies(rule);
}

static const struct op_attr convolution_attrs[] = {
    {"window", FORM_WINDOW, .key = ATTR_WINDOW_SIZE},
    {"window", FORM_PART, ATTR_WINDOW_STRIDE, .generic = "window_strides", .pretty = "stride"},
    {"window", FORM_PART, ATTR_PAD_LOW, .generic = "padding", .pretty = "pad", .part = PART_LOWS},
    {"window", FORM_PART, ATTR_PAD_HIGH, .generic = "padding", .pretty = "pad", .part = PART_HIGHS},
    {"window", FORM_PART, ATTR_LHS_DILATE, .generic = "lhs_dilation", .pretty = "lhs_dilate"},
    {"window", FORM_PART, ATTR_RHS_DILATE, .generic = "rhs_dilation", .pretty = "rhs_dilate"},
    {"window", FORM_PART, ATTR_RHS_REVERSAL, .generic = "window_reversal", .pretty = "reverse"},
    {"dim_labels", FORM_DIM_LABELS, .key = ATTR_CONV_INPUT_DIMS},
    {"dim_labels", FORM_PART, .key = ATTR_CONV_KERNEL_DIMS},
    {"dim_labels", FORM_PART, .key = ATTR_CONV_OUTPUT_DIMS},
    {"feature_group_count", FORM_INT, ATTR_FEATURE_GROUP_COUNT, .generic = "feature_group_count"},
    {"batch_group_count", FORM_INT, ATTR_BATCH_GROUP_COUNT, .generic = "batch_group_count"},
    {"operand_precision", .form = FORM_TEXT},
};

static const struct op_info ops[] = {
    {OP_CONVOLUTION, "convolution", 2, KERNEL | LEADS | MULTIPLIES, check_convolution,
     .rule = rule_convolution, .attrs = ROWS(convolution_attrs)},
};

const struct op_family convolution_ops = ROWS(ops);
