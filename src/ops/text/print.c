/* Prints a rule as an einsum. */
#include "shardplan/base/text.h"
#include "shardplan/ops/rule.h"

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
