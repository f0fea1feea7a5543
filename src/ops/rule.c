/* Building a rule, and printing one. */
#include "shardplan/base/text.h"
#include "shardplan/ops/rules.h"

struct rule rule_new(struct arena *arena, const struct instr *instr)
{
    struct rule rule = {.arena = arena, .instr = instr};
    rule.operands = NEW(arena, struct dimension_map *, instr->operand_count);
    rule.results = NEW(arena, struct dimension_map *, instr->result_count);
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

/* Factors are lettered in the order in which they first appear. */
struct lettering {
    const struct rule *rule;
    struct text text;
    int *number; /* by factor; from 1, and 0 until it appears */
    VEC(int) order;
};

static void put_factor(struct lettering *lettering, int factor)
{
    enum { LETTERS = 26 };
    if (lettering->rule->factors.at[factor].kind == FACTOR_WHOLE) {
        text_put(&lettering->text, "_");
        return;
    }
    if (!lettering->number[factor]) {
        PUSH(lettering->text.arena, lettering->order, factor);
        lettering->number[factor] = lettering->order.count;
    }
    int number = lettering->number[factor] - 1;
    text_printf(&lettering->text, "%c", 'a' + number % LETTERS);
    if (number >= LETTERS)
        text_printf(&lettering->text, "%d", number / LETTERS);
}

static void put_array(struct lettering *lettering, int index, const struct dimension_map *maps, int rank)
{
    text_put(&lettering->text, index ? "," : "");
    for (int d = 0; d < rank; d++) {
        int count = maps[d].factors.count;
        text_put(&lettering->text, count == 0 ? "_" : count > 1 ? "(" : "");
        EACH (factor, maps[d].factors)
            put_factor(lettering, *factor);
        text_put(&lettering->text, count > 1 ? ")" : "");
    }
}

static void put_kind(struct lettering *lettering, enum factor_kind kind, const char *lead)
{
    EACH (factor, lettering->order) {
        if (lettering->rule->factors.at[*factor].kind != kind)
            continue;
        text_put(&lettering->text, lead);
        put_factor(lettering, *factor);
        lead = ",";
    }
}

const char *rule_notation(struct arena *arena, const struct rule *rule)
{
    const struct instr *instr = rule->instr;
    struct lettering lettering = {rule, {.arena = arena}, NEW(arena, int, rule->factors.count), {0}};
    for (int i = 0; i < instr->operand_count; i++)
        put_array(&lettering, i, rule->operands[i], instr->operands[i]->shape.rank);
    text_put(&lettering.text, "->");
    for (int i = 0; i < instr->result_count; i++)
        put_array(&lettering, i, rule->results[i], instr->results[i].shape.rank);
    put_kind(&lettering, FACTOR_REDUCTION, " reduction=");
    put_kind(&lettering, FACTOR_HALO, " halo=");
    return text_string(&lettering.text);
}
