/* Products that a library runs: cuBLAS's, Transformer Engine's and scaled ones. Each takes the rule of the
 * dot that it stands for. Also Pallas kernels, of which only a stated cost is known. */
#include "shardplan/ops/config.h"
#include "shardplan/ops/family.h"
#include "shardplan/ops/kernel.h"

/* A dot on these operands of a call, with its first result. */
static struct instr *dot_on(struct arena *arena, const struct instr *call, enum op op, const int *operands)
{
    struct instr *dot = instr_new(arena, op, op_info(op)->arity, 1);
    for (int i = 0; i < dot->operand_count; i++)
        dot->operands[i] = call->operands[operands[i]];
    dot->results[0].shape = call->results[0].shape;
    return dot;
}

/* Whether the array is like the last dimensions of the product, as a bias or an addend is. */
static bool is_like_end(struct shape shape, struct shape product)
{
    int leading = product.rank - shape.rank;
    return leading >= 0 && shape_same_sizes(shape, (struct shape){NULL, shape.rank, product.size + leading});
}

static void keep_whole(struct rule *rule, bool sums_only)
{
    EACH (factor, rule->factors)
        if (!sums_only || factor->kind == FACTOR_REDUCTION)
            factor->kind = FACTOR_WHOLE;
}

/* What is added to a split sum would be added on each device. An array that we cannot place, or a result such
 * as a largest magnitude, keeps everything whole. */
static void map_other_array(struct rule *rule, struct rule_array array)
{
    struct shape product = rule->instr->results[0].shape;
    int64_t elements = shape_elements(array.shape);
    if (array.is_result && (elements == 0 || is_workspace(array.shape))) {
        rule->is_scratch[array.index] = true;
    } else if (elements > 1 && is_like_end(array.shape, product) &&
               (!array.is_result || array.shape.rank == product.rank)) {
        for (int d = 0; d < array.shape.rank; d++)
            array.maps[d] = rule->results[0][product.rank - array.shape.rank + d];
        keep_whole(rule, true);
    } else if (elements > 1 || array.is_result) {
        keep_whole(rule, false);
    }
}

/* If the dot is not a valid one, the call has no rule. */
static void take_rule_of_dot(struct rule *rule, struct instr *dot, const int *operands)
{
    struct diag ignored = {.arena = rule->arena};
    rule->known = instr_check(rule->arena, dot, &ignored);
    rule->is_unpriced = !rule->known;
    if (!rule->known)
        return;
    struct rule model = rule_of(rule->arena, dot);
    rule->factors = model.factors;
    rule->flops = model.flops;
    rule->work = model.work;
    rule->results[0] = model.results[0];
    bool *is_placed = NEW(rule->arena, bool, rule_array_count(rule));
    is_placed[rule->instr->operand_count] = true;
    for (int i = 0; i < dot->operand_count; i++) {
        rule->operands[operands[i]] = model.operands[i];
        is_placed[operands[i]] = true;
    }
    for (int i = 0; i < rule_array_count(rule); i++)
        if (!is_placed[i])
            map_other_array(rule, rule_array(rule, i));
    EACH (factor, rule->factors)
        factor->even = true;
}

static bool has_two_operands(const struct instr *instr)
{
    return instr->operand_count >= 2;
}

static void rule_cublas(struct rule *rule, const struct instr *instr)
{
    static const int operands[] = {0, 1};
    static const struct {
        const char *name;
        enum attr_key key;
    } lists[] = {{"lhs_batch_dimensions", ATTR_LHS_BATCH_DIMS},
                 {"rhs_batch_dimensions", ATTR_RHS_BATCH_DIMS},
                 {"lhs_contracting_dimensions", ATTR_LHS_CONTRACTING_DIMS},
                 {"rhs_contracting_dimensions", ATTR_RHS_CONTRACTING_DIMS}};
    const char *config = config_of(instr);
    struct instr *dot = dot_on(rule->arena, instr, OP_DOT, operands);
    for (int i = 0; i < COUNT(lists); i++) {
        struct ints list = config_list(rule->arena, config, lists[i].name);
        attr_set(rule->arena, dot, lists[i].key, list.at, list.count);
    }
    take_rule_of_dot(rule, dot, operands);
    /* An activation needs the finished sum. */
    if (config_find(config, "epilogue") && !config_is(config, "epilogue", "DEFAULT"))
        keep_whole(rule, true);
}

/* The operand sums over its dimensions before the boundary, or over those from it on. */
static void set_contracting(struct arena *arena, struct instr *dot, int side, double boundary, bool before)
{
    int64_t dimensions[MAX_RANK];
    int count = 0;
    for (int d = 0; d < dot->operands[side]->shape.rank; d++)
        if ((d < boundary) == before)
            dimensions[count++] = d;
    attr_set(arena, dot, side == LHS ? ATTR_LHS_CONTRACTING_DIMS : ATTR_RHS_CONTRACTING_DIMS, dimensions,
             count);
}

static bool has_four_operands(const struct instr *instr)
{
    return instr->operand_count >= 4;
}

/* Each operand is followed by its scales. Those of blocks are padded and reordered, so cannot be split. */
static void rule_engine_product(struct rule *rule, const struct instr *instr)
{
    static const int operands[] = {0, 2};
    const char *config = config_of(instr);
    struct instr *dot = dot_on(rule->arena, instr, OP_DOT, operands);
    set_contracting(rule->arena, dot, LHS,
                    config_number(config, "lhs_axis_boundary", dot->operands[LHS]->shape.rank - 1),
                    config_number(config, "lhs_transposed", 0) != 0);
    set_contracting(rule->arena, dot, RHS, config_number(config, "rhs_axis_boundary", 1),
                    config_number(config, "rhs_transposed", 0) == 0);
    take_rule_of_dot(rule, dot, operands);
    if (shape_elements(instr->operands[1]->shape) > 1 || shape_elements(instr->operands[3]->shape) > 1)
        keep_whole(rule, false);
}

/* [batch,] m, k and [batch,] n, k in narrow floats, then their scales. */
static bool is_block_scaled(const struct instr *instr)
{
    if (!has_four_operands(instr))
        return false;
    int rank = instr->results[0].shape.rank;
    bool suits = rank == 2 || rank == 3;
    for (int i = 0; i < 4; i++) {
        struct shape shape = instr->operands[i]->shape;
        suits = suits && shape.rank == rank && shape.type->kind == DTYPE_FLOAT && shape.type->bits <= 8;
    }
    return suits;
}

static void rule_block_scaled(struct rule *rule, const struct instr *instr)
{
    static const int operands[] = {0, 1, 2, 3};
    struct instr *dot = dot_on(rule->arena, instr, OP_SCALED_DOT, operands);
    int rank = instr->results[0].shape.rank;
    int64_t batch = 0;
    attr_set(rule->arena, dot, ATTR_LHS_BATCH_DIMS, &batch, rank - 2);
    attr_set(rule->arena, dot, ATTR_RHS_BATCH_DIMS, &batch, rank - 2);
    set_contracting(rule->arena, dot, LHS, rank - 1, false);
    set_contracting(rule->arena, dot, RHS, rank - 1, false);
    take_rule_of_dot(rule, dot, operands);
}

static double stated_flops(const struct instr *instr)
{
    const char *cost = config_find(config_of(instr), "cost_estimate");
    return cost ? config_number(cost, "flops", -1) : -1;
}

static bool states_cost(const struct instr *instr)
{
    return stated_flops(instr) >= 0;
}

/* The kernel was compiled for its shapes, so it cannot be split. */
static void rule_stated_cost(struct rule *rule, const struct instr *instr)
{
    rule->known = false;
    rule_add_flops(rule, WORK_PRODUCT, stated_flops(instr), NULL, 0);
}

static const struct kernel kernels[] = {
    {"__cublas$gemm", PRODUCT, rule_cublas, has_two_operands, .reads_config = true},
    {"__cublas$lt$matmul*", PRODUCT, rule_cublas, has_two_operands, .reads_config = true},
    {"te_gemm*_ffi", PRODUCT, rule_engine_product, has_four_operands, .reads_config = true},
    {"__op$block_scaled_dot", PRODUCT, rule_block_scaled, .suits = is_block_scaled},
    {"CustomSPMDPartitioning", PRODUCT, rule_block_scaled, is_block_scaled, .overrules_hint = true},
    {"tpu_custom_call", PRODUCT | ONCE, rule_stated_cost, states_cost, .reads_config = true},
};

const struct kernel_family product_kernels = ROWS(kernels);
