/* Reads a custom call's rule, in the pins file's notation or in Shardy's. */
#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/base/token.h"
#include "shardplan/ops/rule_parser.h"

struct shape parser_shape_at(const struct rule_parser *parser, const struct side *side, int index)
{
    const struct instr *instr = parser->rule->instr;
    return side->is_result ? instr->results[index].shape : instr->operands[index]->shape;
}

bool parser_accept(struct rule_parser *parser, const char *token)
{
    return take_token(&parser->at, token);
}

bool parser_unexpected(struct rule_parser *parser, const char *wanted)
{
    const char *found = *parser->at ? arena_printf(parser->rule->arena, "'%s'", parser->at) : "its end";
    return diag_error(parser->diag, parser->place, "in the rule '%s', expected %s but found %s", parser->text,
                      wanted, found) ||
           diag_hint(parser->diag, "write a letter for each dimension, as in \"bqhd,bkhd,bkhd->bqhd\"");
}

bool parser_expect(struct rule_parser *parser, const char *token)
{
    return parser_accept(parser, token) ||
           parser_unexpected(parser, arena_printf(parser->rule->arena, "'%s'", token));
}

bool parser_misfit(struct rule_parser *parser, const char *what)
{
    const struct instr *instr = parser->rule->instr;
    struct arena *arena = parser->rule->arena;
    struct text shapes = {.arena = arena};
    for (int i = 0; i < instr->operand_count; i++)
        text_printf(&shapes, "%s%s", i ? ", " : "", shape_text(arena, instr->operands[i]->shape));
    for (int i = 0; i < instr->result_count; i++)
        text_printf(&shapes, "%s%s", i ? ", " : " -> ", shape_text(arena, instr->results[i].shape));
    return diag_error(parser->diag, parser->place, "the rule '%s' does not suit '%s': %s", parser->text,
                      instr->name, what) ||
           diag_hint(parser->diag, "the call is %s", text_string(&shapes));
}

struct factor_name *parser_name_for(struct rule_parser *parser, const char *text)
{
    struct arena *arena = parser->rule->arena;
    struct factor_name *name = map_find(&parser->by_text, text);
    if (name)
        return name;
    name = NEW(arena, struct factor_name, 1);
    *name =
        (struct factor_name){.text = text, .factor = rule_add_factor(parser->rule, UNSIZED, FACTOR_PARALLEL)};
    map_put(&parser->by_text, text, name);
    PUSH(arena, parser->names, name);
    return name;
}

struct factor *parser_factor_of(const struct rule_parser *parser, const struct factor_name *name)
{
    return &parser->rule->factors.at[name->factor];
}

/* An axis cannot split two dimensions of one array, so a factor that is twice in one stays whole. */
void parser_use_name(struct rule_parser *parser, const struct side *side, struct factor_name *name,
                     struct dimension_map *map)
{
    if (name->last_array == parser->arrays)
        parser_factor_of(parser, name)->kind = FACTOR_WHOLE;
    name->last_array = parser->arrays;
    *(side->is_result ? &name->in_result : &name->in_operand) = true;
    rule_map(parser->rule, map, name->factor);
}

bool parser_wrong_rank(struct rule_parser *parser, const struct side *side, int index)
{
    return parser_misfit(parser, arena_printf(parser->rule->arena, "%s %d has %d dimensions", side->noun,
                                              index, parser_shape_at(parser, side, index).rank));
}

/* side: array ("," array)* */
bool parser_read_side(struct rule_parser *parser, bool is_result, array_reader *read_array)
{
    const struct rule *rule = parser->rule;
    struct side side = {"operand", false, rule->instr->operand_count, rule->operands};
    if (is_result)
        side = (struct side){"result", true, rule->instr->result_count, rule->results};
    int index = 0;
    for (; index < side.count && (index == 0 || parser_accept(parser, ",")); index++) {
        parser->arrays++;
        if (!read_array(parser, &side, index))
            return false;
    }
    if (index == side.count && !parser_accept(parser, ","))
        return true;
    return parser_misfit(parser, arena_printf(rule->arena, "it has %d %s%s", side.count, side.noun,
                                              side.count == 1 ? "" : "s"));
}

static bool sizes_suit(const struct rule *rule, struct rule_array array)
{
    for (int d = 0; d < array.shape.rank; d++) {
        double product = 1;
        EACH (factor, array.maps[d].factors)
            product *= (double)MAX(rule->factors.at[*factor].size, 0);
        if (array.maps[d].factors.count && product != (double)array.shape.size[d])
            return false;
    }
    return true;
}

bool parser_all_sizes_suit(struct rule_parser *parser)
{
    const struct rule *rule = parser->rule;
    for (int i = 0; i < rule_array_count(rule); i++)
        if (!sizes_suit(rule, rule_array(rule, i)))
            return parser_misfit(parser, "the sizes of its factors are not those of the dimensions");
    return true;
}

bool rule_text_is_shardy(const char *text)
{
    return strchr(text, '[') != NULL;
}

bool rule_parse(struct rule *rule, const char *text, struct place place, struct diag *diag)
{
    struct rule_parser parser = {.rule = rule,
                                 .text = text,
                                 .at = text,
                                 .place = place,
                                 .diag = diag,
                                 .by_text = {.arena = rule->arena}};
    rule->is_unpriced = true;
    if (!(rule_text_is_shardy(text) ? read_shardy(&parser) : read_einsum(&parser)))
        return false;
    /* Code that knows nothing of padding would compute with it. */
    EACH (factor, rule->factors)
        factor->even = true;
    return true;
}

bool rule_text_check(struct arena *arena, const struct instr *instr, struct place place, struct diag *diag)
{
    struct rule rule = rule_new(arena, instr);
    return rule_parse(&rule, instr->rule_text, place, diag);
}
