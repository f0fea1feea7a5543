/* Reads a custom call's rule, in the pins file's notation or in Shardy's. */
#include <ctype.h>
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/base/text.h"
#include "shardplan/base/token.h"
#include "shardplan/ops/rules.h"

enum { UNSIZED = -1 };

struct name {
    const char *text;
    int factor;
    bool in_operand, in_result;
    int last_array; /* from 1 */
};

struct parser {
    struct rule *rule;
    const char *text, *at;
    struct place place;
    struct diag *diag;
    struct map by_text;
    VEC(struct name *) names;
    int arrays; /* how many have been begun */
};

/* The operands or the results. */
struct side {
    const char *noun;
    bool is_result;
    int count;
    struct dimension_map **maps;
};

static struct shape shape_at(const struct parser *parser, const struct side *side, int index)
{
    const struct instr *instr = parser->rule->instr;
    return side->is_result ? instr->results[index].shape : instr->operands[index]->shape;
}

static bool accept(struct parser *parser, const char *token)
{
    return take_token(&parser->at, token);
}

static bool unexpected(struct parser *parser, const char *wanted)
{
    const char *found = *parser->at ? arena_printf(parser->rule->arena, "'%s'", parser->at) : "its end";
    return diag_error(parser->diag, parser->place, "in the rule '%s', expected %s but found %s", parser->text,
                      wanted, found) ||
           diag_hint(parser->diag, "write a letter for each dimension, as in \"bqhd,bkhd,bkhd->bqhd\"");
}

static bool expect(struct parser *parser, const char *token)
{
    return accept(parser, token) || unexpected(parser, arena_printf(parser->rule->arena, "'%s'", token));
}

static bool misfit(struct parser *parser, const char *what)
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

static struct name *name_for(struct parser *parser, const char *text)
{
    struct arena *arena = parser->rule->arena;
    struct name *name = map_find(&parser->by_text, text);
    if (name)
        return name;
    name = NEW(arena, struct name, 1);
    *name = (struct name){.text = text, .factor = rule_add_factor(parser->rule, UNSIZED, FACTOR_PARALLEL)};
    map_put(&parser->by_text, text, name);
    PUSH(arena, parser->names, name);
    return name;
}

static struct factor *factor_of(const struct parser *parser, const struct name *name)
{
    return &parser->rule->factors.at[name->factor];
}

/* An axis cannot split two dimensions of one array, so a factor that is twice in one stays whole. */
static void use_name(struct parser *parser, const struct side *side, struct name *name,
                     struct dimension_map *map)
{
    if (name->last_array == parser->arrays)
        factor_of(parser, name)->kind = FACTOR_WHOLE;
    name->last_array = parser->arrays;
    *(side->is_result ? &name->in_result : &name->in_operand) = true;
    rule_map(parser->rule, map, name->factor);
}

static bool wrong_rank(struct parser *parser, const struct side *side, int index)
{
    return misfit(parser, arena_printf(parser->rule->arena, "%s %d has %d dimensions", side->noun, index,
                                       shape_at(parser, side, index).rank));
}

typedef bool array_reader(struct parser *parser, const struct side *side, int index);

/* side: array ("," array)* */
static bool read_side(struct parser *parser, bool is_result, array_reader *read_array)
{
    const struct rule *rule = parser->rule;
    struct side side = {"operand", false, rule->instr->operand_count, rule->operands};
    if (is_result)
        side = (struct side){"result", true, rule->instr->result_count, rule->results};
    int index = 0;
    for (; index < side.count && (index == 0 || accept(parser, ",")); index++) {
        parser->arrays++;
        if (!read_array(parser, &side, index))
            return false;
    }
    if (index == side.count && !accept(parser, ","))
        return true;
    return misfit(parser, arena_printf(rule->arena, "it has %d %s%s", side.count, side.noun,
                                       side.count == 1 ? "" : "s"));
}

static bool use_letter(struct parser *parser, const struct side *side, int index, int dimension,
                       const char *text)
{
    struct name *name = name_for(parser, text);
    struct factor *factor = factor_of(parser, name);
    int64_t size = shape_at(parser, side, index).size[dimension];
    if (factor->size != UNSIZED && factor->size != size)
        return misfit(parser,
                      arena_printf(parser->rule->arena, "'%s' stands for dimensions of sizes %lld and %lld",
                                   text, (long long)factor->size, (long long)size));
    factor->size = size;
    use_name(parser, side, name, &side->maps[index][dimension]);
    return true;
}

/* array: "..."? (letter | "_")*, where the dots stand for leading dimensions and "_" for a whole one */
static bool read_letters(struct parser *parser, const struct side *side, int index)
{
    struct arena *arena = parser->rule->arena;
    bool has_dots = accept(parser, "...");
    int rank = shape_at(parser, side, index).rank, count = 0;
    while (isalpha((unsigned char)parser->at[count]) || parser->at[count] == '_')
        count++;
    char next = parser->at[count];
    if (next && next != ',' && next != '-' && !isspace((unsigned char)next)) {
        parser->at += count;
        return unexpected(parser, "a letter");
    }
    if (has_dots ? count > rank : count != rank)
        return wrong_rank(parser, side, index);
    for (int d = 0, leading = rank - count; d < rank; d++) {
        const char *text =
            d < leading ? arena_printf(arena, "...%d", leading - d) : arena_strndup(arena, parser->at++, 1);
        if (*text != '_' && !use_letter(parser, side, index, d, text))
            return false;
    }
    return true;
}

/* letters: letter ("," letter)* */
static bool read_whole_letters(struct parser *parser)
{
    do {
        accept(parser, "");
        size_t length = strcspn(parser->at, ", ");
        const char *text = arena_strndup(parser->rule->arena, parser->at, length);
        const struct name *name = map_find(&parser->by_text, text);
        if (!name)
            return diag_error(parser->diag, parser->place, "in the rule '%s', no dimension is called '%s'",
                              parser->text, text) ||
                   diag_hint(parser->diag, "'whole' lists letters of the rule, one an entry");
        factor_of(parser, name)->kind = FACTOR_WHOLE;
        parser->at += length;
    } while (accept(parser, ","));
    return true;
}

/* einsum: side "->" side ("whole=" letters)?. A letter that no result has is summed over. */
static bool read_einsum(struct parser *parser)
{
    if (!strstr(parser->at, "->")) {
        parser->at += strlen(parser->at);
        return unexpected(parser, "'->'");
    }
    if (!read_side(parser, false, read_letters) || !expect(parser, "->") ||
        !read_side(parser, true, read_letters))
        return false;
    EACH (name, parser->names)
        if (!(*name)->in_result && factor_of(parser, *name)->kind != FACTOR_WHOLE)
            factor_of(parser, *name)->kind = FACTOR_REDUCTION;
    if (accept(parser, "whole=") && !read_whole_letters(parser))
        return false;
    return (accept(parser, "") && !*parser->at) || unexpected(parser, "nothing more");
}

/* symbol: letter ("_" digits)?; NULL if there is none here */
static struct name *read_symbol(struct parser *parser)
{
    accept(parser, "");
    if (!islower((unsigned char)*parser->at))
        return NULL;
    size_t length = parser->at[1] == '_' ? 2 + strspn(parser->at + 2, "0123456789") : 1;
    parser->at += length;
    return name_for(parser, arena_strndup(parser->rule->arena, parser->at - length, length));
}

/* array: "[" (symbol+ ("," symbol+)*)? "]" */
static bool read_symbols(struct parser *parser, const struct side *side, int index)
{
    if (!expect(parser, "["))
        return false;
    for (int d = 0; d < shape_at(parser, side, index).rank; d++) {
        if (d > 0 && !accept(parser, ","))
            return wrong_rank(parser, side, index);
        for (struct name *name; (name = read_symbol(parser));)
            use_name(parser, side, name, &side->maps[index][d]);
    }
    return accept(parser, "]") || wrong_rank(parser, side, index);
}

/* sizes: "{" (symbol "=" digits ","?)* "}" */
static bool read_sizes(struct parser *parser)
{
    enum { MAX_DIGITS = 18 };
    if (!accept(parser, "{"))
        return true;
    for (struct name *name; (name = read_symbol(parser)); accept(parser, ",")) {
        if (!expect(parser, "="))
            return false;
        int64_t size = 0;
        for (int digits = 0; digits < MAX_DIGITS && isdigit((unsigned char)*parser->at); digits++)
            size = size * 10 + (*parser->at++ - '0');
        factor_of(parser, name)->size = size;
    }
    return expect(parser, "}");
}

/* kinds: (word "={" (symbol ","?)* "}")* */
static bool read_kinds(struct parser *parser)
{
    static const struct {
        const char *opening;
        enum factor_kind kind;
    } lists[] = {
        {"reduction={", FACTOR_REDUCTION},
        {"need_replication={", FACTOR_WHOLE},
        {"permutation={", FACTOR_WHOLE},
        {"blocked_propagation={", FACTOR_WHOLE},
    };
    for (int i = 0; i < COUNT(lists); i++) {
        if (!accept(parser, lists[i].opening))
            continue;
        for (struct name *name; (name = read_symbol(parser)); accept(parser, ","))
            if (factor_of(parser, name)->kind != FACTOR_WHOLE)
                factor_of(parser, name)->kind = lists[i].kind;
        if (!expect(parser, "}"))
            return false;
    }
    return true;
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

/* shardy: "#sdy.op_sharding_rule<"? "(" side ")->(" side ")" sizes kinds ", custom"? ">"?
 * JAX gives the dimensions of a matrix factors of their own without saying that they must stay whole, so only
 * a factor that passes from an operand to a result is parallel. */
static bool read_shardy(struct parser *parser)
{
    const struct rule *rule = parser->rule;
    parser->at += strcspn(parser->at, "(");
    if (!expect(parser, "(") || !read_side(parser, false, read_symbols) || !expect(parser, ")") ||
        !expect(parser, "->") || !expect(parser, "(") || !read_side(parser, true, read_symbols) ||
        !expect(parser, ")") || !read_sizes(parser) || !read_kinds(parser))
        return false;
    EACH (name, parser->names) {
        struct factor *factor = factor_of(parser, *name);
        if (!(*name)->in_operand || (*name)->in_result != (factor->kind == FACTOR_PARALLEL))
            factor->kind = FACTOR_WHOLE;
    }
    for (int i = 0; i < rule_array_count(rule); i++)
        if (!sizes_suit(rule, rule_array(rule, i)))
            return misfit(parser, "the sizes of its factors are not those of the dimensions");
    return true;
}

bool rule_parse(struct rule *rule, const char *text, struct place place, struct diag *diag)
{
    struct parser parser = {.rule = rule,
                            .text = text,
                            .at = text,
                            .place = place,
                            .diag = diag,
                            .by_text = {.arena = rule->arena}};
    bool is_shardy = strchr(text, '[') != NULL;
    if (!(is_shardy ? read_shardy(&parser) : read_einsum(&parser)))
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
