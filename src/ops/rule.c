/* Building a rule. */
#include "shardplan/ops/rules.h"

struct rule rule_new(struct arena *arena, const struct instr *instr)
{
    struct rule rule = {.arena = arena, .instr = instr};
    rule.operands = NEW(arena, struct dimension_map *, instr->operand_count);
    rule.results = NEW(arena, struct dimension_map *, instr->result_count);
    rule.is_scratch = NEW(arena, bool, instr->result_count);
    for (int i = 0; i < instr->operand_count; i++)
        rule.operands[i] = NEW(arena, struct dimension_map, instr->operands[i]->shape.rank);
    for (int i = 0; i < instr->result_count; i++)
        rule.results[i] = NEW(arena, struct dimension_map, instr->results[i].shape.rank);
    return rule;
}

struct rule rule_of(struct arena *arena, const struct instr *instr)
{
    struct rule rule = rule_new(arena, instr);
    rule_function *function = op_info(instr->op)->rule;
    rule.known = function != NULL;
    rule.is_unpriced = instr->op == OP_UNKNOWN;
    rule.combiner = combiner_of(instr);
    if (function)
        function(&rule, instr);
    return rule;
}

int rule_add_factor(struct rule *rule, int64_t size, enum factor_kind kind)
{
    PUSH(rule->arena, rule->factors, (struct factor){.size = size, .kind = kind});
    return rule->factors.count - 1;
}

bool factor_halos(const struct factor *factor, int tiles, struct halos *halos, int64_t *length)
{
    struct window_shard shard = {0};
    bool splits = !factor->window || window_split(factor->window, tiles, &shard);
    *halos = (struct halos){shard.left, shard.right};
    *length = shard.local.input;
    if (!factor->shift || tiles == 1)
        return splits;
    *length = (((factor->shift->output + tiles - 1) / tiles) - 1) * factor->shift->stride + 1;
    return shift_split(factor->shift, tiles, halos);
}

int rule_array_count(const struct rule *rule)
{
    return rule->instr->operand_count + rule->instr->result_count;
}

struct rule_array rule_array(const struct rule *rule, int number)
{
    const struct instr *instr = rule->instr;
    int result = number - instr->operand_count;
    if (result < 0)
        return (struct rule_array){false, number, instr->operands[number]->shape, rule->operands[number]};
    return (struct rule_array){true, result, instr->results[result].shape, rule->results[result]};
}

void rule_map(struct rule *rule, struct dimension_map *dimension, int factor)
{
    PUSH(rule->arena, dimension->factors, factor);
}

void rule_map_operand(struct rule *rule, int operand, int dimension, int factor)
{
    rule_map(rule, &rule->operands[operand][dimension], factor);
}

void rule_map_result(struct rule *rule, int result, int dimension, int factor)
{
    rule_map(rule, &rule->results[result][dimension], factor);
}

int rule_share_dimension(struct rule *rule, int dimension, int64_t size)
{
    int factor = rule_add_factor(rule, size, FACTOR_PARALLEL);
    for (int i = 0; i < rule_array_count(rule); i++) {
        struct rule_array array = rule_array(rule, i);
        if (dimension < array.shape.rank)
            rule_map(rule, &array.maps[dimension], factor);
    }
    return factor;
}

struct factor *rule_add_product_factor(struct rule *rule, int64_t size, enum factor_kind kind, int64_t lhs,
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

int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

void rule_add_flops(struct rule *rule, enum work work, double scale, const int *factors, int count)
{
    rule->work = work;
    PUSH(rule->arena, rule->flops,
         (struct flops_term){scale, {COPY(rule->arena, int, factors, count), count}});
}

void rule_multiplies(struct rule *rule)
{
    int *all = NEW(rule->arena, int, rule->factors.count);
    for (int f = 0; f < rule->factors.count; f++)
        all[f] = f;
    rule_add_flops(rule, WORK_PRODUCT, 2, all, rule->factors.count);
}

bool rule_array_has(struct rule_array array, int factor)
{
    for (int d = 0; d < array.shape.rank; d++)
        EACH (number, array.maps[d].factors)
            if (*number == factor)
                return true;
    return false;
}

bool rule_result_sums(const struct rule *rule, int result, int factor)
{
    struct rule_array array = rule_array(rule, rule->instr->operand_count + result);
    return rule->factors.at[factor].kind == FACTOR_REDUCTION && !rule->is_scratch[result] &&
           !rule_array_has(array, factor);
}

void rule_find_sums(struct rule *rule)
{
    for (int i = 0; i < rule->instr->result_count; i++) {
        struct rule_array result = rule_array(rule, rule->instr->operand_count + i);
        for (int f = 0; f < rule->factors.count && !rule->is_scratch[i]; f++) {
            struct factor *factor = &rule->factors.at[f];
            if (factor->kind == FACTOR_PARALLEL && factor->size > 1 && !rule_array_has(result, f))
                factor->kind = FACTOR_REDUCTION;
        }
    }
}

bool is_workspace(struct shape shape)
{
    return shape.rank == 1 && shape.type->bits == 8;
}

void rule_whole(struct rule *rule, const struct instr *instr)
{
    (void)rule;
    (void)instr;
}

/* Also for ops without operands. A scalar operand has no dimension to share. */
void rule_elementwise(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->results[0].shape;
    for (int d = 0; d < shape.rank; d++)
        rule_share_dimension(rule, d, shape.size[d]);
}

/* Reverse, concatenate and sort work along the dimensions that they name, which stay whole. */
void rule_except_dimensions(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->results[0].shape;
    for (int d = 0; d < shape.rank; d++)
        if (ints_find(attr_ints(instr, ATTR_DIMENSIONS), d) < 0)
            rule_share_dimension(rule, d, shape.size[d]);
}
