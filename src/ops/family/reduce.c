/* Ops that combine elements along dimensions or within windows. */
#include "shardplan/ops/family.h"

static bool needs_reduction(struct check *c)
{
    int count = c->instr->operand_count / 2;
    if (count == 0 || c->instr->operand_count % 2 != 0)
        return check_fail(c, "it takes arrays, then an initial value for each");
    bool ok = needs_results(c, count) && needs_same_sizes(c, 0, count);
    for (int i = 0; ok && i < count; i++)
        ok = needs_scalar(c, count + i);
    return ok && needs_scalar_function(c, 0, 2 * count, count);
}

static bool yields_reduced(struct check *c, const struct draft *draft)
{
    bool ok = true;
    for (int i = 0; ok && i < c->instr->result_count; i++)
        ok = yields_draft(
            c, i, stated_type(c, i, region_return(c->instr->applied[0])->operands[i]->shape.type), draft);
    return ok;
}

static bool check_reduce(struct check *c)
{
    uint64_t reduced = 0;
    if (!needs_reduction(c) || !needs_dimensions(c, ATTR_DIMENSIONS, operand_shape(c, 0).rank, &reduced))
        return false;
    struct draft draft = {0};
    for (int d = 0; d < operand_shape(c, 0).rank; d++)
        if (!(reduced >> d & 1))
            draft_push(&draft, operand_shape(c, 0).size[d]);
    return yields_reduced(c, &draft);
}

static void rule_reduce(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->operands[0]->shape;
    for (int d = 0, kept = 0; d < shape.rank; d++) {
        bool reduced = ints_find(attr_ints(instr, ATTR_DIMENSIONS), d) >= 0;
        if (reduced && rule->combiner == COMBINER_NONE)
            continue;
        int factor = rule_add_factor(rule, shape.size[d], reduced ? FACTOR_REDUCTION : FACTOR_PARALLEL);
        for (int i = 0; i < instr->result_count; i++) {
            rule_map_operand(rule, i, d, factor);
            if (!reduced)
                rule_map_result(rule, i, kept, factor);
        }
        kept += !reduced;
    }
}

static bool check_reduce_window(struct check *c)
{
    if (!needs_reduction(c))
        return false;
    struct draft draft = draft_of(operand_shape(c, 0));
    return needs_window(c, &draft) && yields_reduced(c, &draft);
}

static void share_window(struct rule *rule, int dimension, struct window window)
{
    int number = rule_share_dimension(rule, dimension, MIN(window.input, window.output));
    if (window_is_trivial(&window))
        return;
    rule->factors.at[number].kind = FACTOR_HALO;
    rule->factors.at[number].window = COPY(rule->arena, struct window, &window, 1);
}

/* XLA fills a halo at the edge with the initial value, so that must change nothing. */
static void rule_reduce_window(struct rule *rule, const struct instr *instr)
{
    struct shape input = instr->operands[0]->shape, output = instr->results[0].shape;
    for (int d = 0; d < input.rank; d++) {
        struct window window = window_of(instr, d, input.size[d], output.size[d]);
        if (rule->combiner != COMBINER_NONE || window_is_trivial(&window))
            share_window(rule, d, window);
    }
}

static bool check_select_and_scatter(struct check *c)
{
    struct shape operand = operand_shape(c, 0);
    struct draft windows = draft_of(operand);
    if (!needs_scalar(c, 2) || !needs_scalar_function(c, 0, 2, 1) || !needs_scalar_function(c, 1, 2, 1) ||
        !needs_window(c, &windows))
        return false;
    if (!shape_same_sizes(operand_shape(c, 1), (struct shape){NULL, windows.rank, windows.size}))
        return check_fail(c, "operand 1 must have an element for each window of operand 0");
    operand.type = stated_type(c, 0, operand.type);
    return yields(c, 0, operand);
}

/* Only windows that tile their dimension exactly, since overlapping ones scatter across shards. */
static void rule_select_and_scatter(struct rule *rule, const struct instr *instr)
{
    struct shape input = instr->operands[0]->shape, source = instr->operands[1]->shape;
    for (int d = 0; d < input.rank; d++) {
        struct window window = window_of(instr, d, input.size[d], source.size[d]);
        if (window.size == window.stride && window.low == 0 && window.output * window.size == window.input)
            share_window(rule, d, window);
    }
}

/* Beside the array and a gradient of its shape, everything is a vector with an element for each feature. */
static bool check_batch_norm(struct check *c)
{
    struct shape array = operand_shape(c, 0);
    uint64_t taken = 0;
    if (!needs_results(c, c->instr->op == OP_BATCH_NORM_INFERENCE ? 1 : 3) ||
        !needs_list(c, ATTR_FEATURE_INDEX, 1, 0) ||
        !needs_dimensions(c, ATTR_FEATURE_INDEX, array.rank, &taken))
        return false;
    struct shape features = {operand_shape(c, 1).type, 1,
                             &array.size[attr_int(c->instr, ATTR_FEATURE_INDEX, 0)]};
    for (int i = 1; i < c->instr->operand_count; i++) {
        struct shape wanted = c->instr->op == OP_BATCH_NORM_GRAD && i == 4 ? array : features;
        if (!shape_same_sizes(operand_shape(c, i), wanted))
            return check_fail(c, "operand %d must be %s", i, shape_text(c->arena, wanted));
    }
    bool ok = true;
    for (int i = 0; ok && i < c->instr->result_count; i++)
        ok = yields(c, i, i == 0 ? array : features);
    return ok;
}

/* Every array is either like the input or has an element a feature. Only inference sums over nothing. */
static void rule_batch_norm(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->operands[0]->shape;
    int feature = (int)attr_int(instr, ATTR_FEATURE_INDEX, 0);
    int factor = rule_add_factor(rule, shape.size[feature], FACTOR_PARALLEL);
    for (int i = 0; i < rule_array_count(rule); i++) {
        struct rule_array array = rule_array(rule, i);
        rule_map(rule, &array.maps[array.shape.rank == 1 ? 0 : feature], factor);
    }
    for (int d = 0; d < shape.rank && instr->op == OP_BATCH_NORM_INFERENCE; d++) {
        if (d == feature)
            continue;
        factor = rule_add_factor(rule, shape.size[d], FACTOR_PARALLEL);
        rule_map_operand(rule, 0, d, factor);
        rule_map_result(rule, 0, d, factor);
    }
}

static const struct op_attr reduce_attrs[] = {
    {"dimensions", FORM_LIST, ATTR_DIMENSIONS, .generic = "dimensions"},
};

static const struct op_attr reduce_window_attrs[] = {
    {"window", FORM_WINDOW, ATTR_WINDOW_SIZE, .generic = "window_dimensions"},
    {"window", FORM_PART, ATTR_WINDOW_STRIDE, .generic = "window_strides"},
    {"window", FORM_PART, ATTR_PAD_LOW, .generic = "padding", .part = PART_LOWS},
    {"window", FORM_PART, ATTR_PAD_HIGH, .generic = "padding", .part = PART_HIGHS},
    {"window", FORM_PART, ATTR_LHS_DILATE, .generic = "base_dilations"},
    {"window", FORM_PART, ATTR_RHS_DILATE, .generic = "window_dilations"},
    {"window", FORM_PART, .key = ATTR_RHS_REVERSAL},
};

static const struct op_attr select_and_scatter_attrs[] = {
    {"window", FORM_WINDOW, ATTR_WINDOW_SIZE, .generic = "window_dimensions"},
    {"window", FORM_PART, ATTR_WINDOW_STRIDE, .generic = "window_strides"},
    {"window", FORM_PART, ATTR_PAD_LOW, .generic = "padding", .part = PART_LOWS},
    {"window", FORM_PART, ATTR_PAD_HIGH, .generic = "padding", .part = PART_HIGHS},
    {"window", FORM_PART, .key = ATTR_LHS_DILATE},
    {"window", FORM_PART, .key = ATTR_RHS_DILATE},
    {"window", FORM_PART, .key = ATTR_RHS_REVERSAL},
};

static const struct op_attr batch_norm_attrs[] = {
    {"feature_index", FORM_INT, ATTR_FEATURE_INDEX, .generic = "feature_index"},
    {"epsilon", .form = FORM_TEXT, .generic = "epsilon"},
};

static const struct op_info ops[] = {
    {OP_REDUCE, "reduce", ANY_ARITY, STORES | VARIADIC | SUMS, check_reduce, .rule = rule_reduce,
     .attrs = ROWS(reduce_attrs)},
    {OP_REDUCE_WINDOW, "reduce-window", ANY_ARITY, STORES | VARIADIC, check_reduce_window,
     .rule = rule_reduce_window, .attrs = ROWS(reduce_window_attrs)},
    {OP_SELECT_AND_SCATTER, "select-and-scatter", 3, KERNEL, check_select_and_scatter,
     .rule = rule_select_and_scatter, .attrs = ROWS(select_and_scatter_attrs)},
    {OP_BATCH_NORM_INFERENCE, "batch-norm-inference", 5, STORES, check_batch_norm, .rule = rule_batch_norm,
     .attrs = ROWS(batch_norm_attrs)},
    {OP_BATCH_NORM_TRAINING, "batch-norm-training", 3, STORES | TUPLE, check_batch_norm,
     .rule = rule_batch_norm, .attrs = ROWS(batch_norm_attrs)},
    {OP_BATCH_NORM_GRAD, "batch-norm-grad", 5, STORES | TUPLE, check_batch_norm, .rule = rule_batch_norm,
     .attrs = ROWS(batch_norm_attrs)},
};

const struct op_family reduce_ops = ROWS(ops);
