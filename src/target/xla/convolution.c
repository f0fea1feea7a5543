/* The splits of a convolution that XLA runs to wrong values, or undoes by gathering. */
#include "shardplan/target/xla/faults.h"

/* After the groups, if there are several. */
enum { BATCH, OUTPUTS, INPUTS, FIRST_SPATIAL };

static bool has_batch_groups(const struct instr *instr)
{
    return attr_int(instr, ATTR_BATCH_GROUP_COUNT, 1) > 1;
}

static bool has_feature_groups(const struct instr *instr)
{
    return attr_int(instr, ATTR_FEATURE_GROUP_COUNT, 1) > 1;
}

static bool has_groups(const struct instr *instr)
{
    return has_batch_groups(instr) || has_feature_groups(instr);
}

/* As a kernel's gradient does. XLA takes such a sum over all devices, idle ones too. */
static bool sums_windows_or_groups(const struct rule *rule, const struct factor *factor)
{
    return factor->kind == FACTOR_REDUCTION && (factor->window || has_batch_groups(rule->instr));
}

/* XLA takes a convolution for a dot only if it has no groups, no reversal and no window that slides. */
static void drop_trivial_windows(struct rule *rule)
{
    EACH (factor, rule->factors)
        if (factor->window && !window_is_trivial(factor->window))
            return;
    EACH (factor, rule->factors)
        factor->window = NULL;
}

/* A convolution that sums over windows or batch groups can keep no spatial dimension of its result split, nor
 * that sum if its input has holes. */
static void keep_gathered_factors_whole(struct rule *rule, const struct factor *first_spatial)
{
    bool is_gradient = false, has_holes = false;
    EACH (factor, rule->factors) {
        is_gradient |= sums_windows_or_groups(rule, factor);
        has_holes |= factor->window && factor->window->holes > 1;
    }
    EACH (factor, rule->factors)
        if (is_gradient &&
            (factor->kind == FACTOR_REDUCTION ? sums_windows_or_groups(rule, factor) && has_holes
                                              : factor >= first_spatial))
            factor->kind = FACTOR_WHOLE;
}

/* The dimension of the result that stands for `dimension` of the input. */
static int64_t counterpart(const struct instr *instr, int64_t dimension)
{
    int role = ints_find(attr_ints(instr, ATTR_CONV_INPUT_DIMS), dimension);
    if (role < CONV_SPATIAL && attr_int(instr, ATTR_BATCH_GROUP_COUNT, 1) > 1)
        role = role == CONV_BATCH ? CONV_FEATURE : CONV_BATCH;
    return attr_ints(instr, ATTR_CONV_OUTPUT_DIMS).at[role];
}

/* XLA applies the order of the result's dimensions backwards, which is harmless only if that takes the groups
 * to the same place. */
static bool misplaces_groups(const struct instr *instr)
{
    int64_t features = attr_ints(instr, ATTR_CONV_OUTPUT_DIMS).at[CONV_FEATURE];
    return counterpart(instr, counterpart(instr, features)) != features;
}

void xla_restrict_convolution(struct rule *rule)
{
    const struct instr *instr = rule->instr;
    struct factor *factors = rule->factors.at + has_groups(instr);
    if (!has_groups(instr) && !window_is_reversed(instr))
        drop_trivial_windows(rule);
    /* It splits no feature groups of several inputs. */
    if (has_feature_groups(instr) && factors[INPUTS].size > 1)
        EACH (factor, rule->factors)
            factor->kind = FACTOR_WHOLE;
    keep_gathered_factors_whole(rule, &factors[FIRST_SPATIAL]);
    if (has_groups(instr) && misplaces_groups(instr))
        rule->factors.at[0].kind = FACTOR_WHOLE;
}

/* Whether XLA may take the dimension for one of a dot's. */
static bool is_like_dot(const struct window *window)
{
    return window->size == 1 || window->output == 1 || window->input == 1 || window->holes == window->input;
}

/* With the groups split, XLA corrupts its own memory if an axis is idle and a window is like a dot's. */
static bool needs_every_axis(const struct rule *rule, int number)
{
    bool any_like_dot = false;
    EACH (factor, rule->factors)
        any_like_dot |= factor->window && is_like_dot(factor->window);
    return has_groups(rule->instr) && number == 0 ? any_like_dot
                                                  : sums_windows_or_groups(rule, &rule->factors.at[number]);
}

/* XLA exchanges no halos once it has split the groups or the kernel's outputs, nor, in a kernel's gradient,
 * the input's batch; elsewhere, halos beside split inputs may cost it further permutes. */
static bool avoids_windows(const struct rule *rule, int number)
{
    bool sums_windows = false;
    EACH (factor, rule->factors)
        sums_windows |= factor->kind == FACTOR_REDUCTION && factor->window;
    int role = number - has_groups(rule->instr);
    return role < BATCH || role == OUTPUTS || role == (sums_windows ? BATCH : INPUTS);
}

const char *xla_convolution_fault(const struct splitter *splitter, const struct split *split)
{
    const struct rule *rule = splitter->rule;
    const struct placed_axis *end = split->factors.at + split->factors.count;
    bool has_idle_axis = placing_axes(&split->factors) != mesh_split_axes(splitter->mesh),
         splits_window = false;
    for (const struct placed_axis *placed = split->factors.at; placed < end; placed++)
        splits_window |= rule->factors.at[placed->target].window != NULL;
    for (const struct placed_axis *placed = split->factors.at; placed < end; placed++) {
        if (has_idle_axis && needs_every_axis(rule, placed->target))
            return "XLA gets this convolution wrong unless every mesh axis splits it";
        if (splits_window && avoids_windows(rule, placed->target))
            return "XLA cannot split both the features and a spatial dimension of this convolution";
    }
    return NULL;
}
