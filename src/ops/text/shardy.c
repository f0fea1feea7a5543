/* A rule in Shardy's notation. */
#include <ctype.h>
#include <string.h>

#include "shardplan/ops/rule_parser.h"

/* symbol: letter ("_" digits)?; NULL if there is none here */
static struct factor_name *read_symbol(struct rule_parser *parser)
{
    parser_accept(parser, "");
    if (!islower((unsigned char)*parser->at))
        return NULL;
    size_t length = parser->at[1] == '_' ? 2 + strspn(parser->at + 2, "0123456789") : 1;
    parser->at += length;
    return parser_name_for(parser, arena_strndup(parser->rule->arena, parser->at - length, length));
}

/* array: "[" (symbol+ ("," symbol+)*)? "]" */
static bool read_symbols(struct rule_parser *parser, const struct side *side, int index)
{
    if (!parser_expect(parser, "["))
        return false;
    for (int d = 0; d < parser_shape_at(parser, side, index).rank; d++) {
        if (d > 0 && !parser_accept(parser, ","))
            return parser_wrong_rank(parser, side, index);
        for (struct factor_name *name; (name = read_symbol(parser));)
            parser_use_name(parser, side, name, &side->maps[index][d]);
    }
    return parser_accept(parser, "]") || parser_wrong_rank(parser, side, index);
}

/* sizes: "{" (symbol "=" digits ","?)* "}" */
static bool read_sizes(struct rule_parser *parser)
{
    enum { MAX_DIGITS = 18 };
    if (!parser_accept(parser, "{"))
        return true;
    for (struct factor_name *name; (name = read_symbol(parser)); parser_accept(parser, ",")) {
        if (!parser_expect(parser, "="))
            return false;
        int64_t size = 0;
        for (int digits = 0; digits < MAX_DIGITS && isdigit((unsigned char)*parser->at); digits++)
            size = size * 10 + (*parser->at++ - '0');
        parser_factor_of(parser, name)->size = size;
    }
    return parser_expect(parser, "}");
}

/* kinds: (word "={" (symbol ","?)* "}")* */
static bool read_kinds(struct rule_parser *parser)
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
        if (!parser_accept(parser, lists[i].opening))
            continue;
        for (struct factor_name *name; (name = read_symbol(parser)); parser_accept(parser, ","))
            if (parser_factor_of(parser, name)->kind != FACTOR_WHOLE)
                parser_factor_of(parser, name)->kind = lists[i].kind;
        if (!parser_expect(parser, "}"))
            return false;
    }
    return true;
}

/* shardy: "#sdy.op_sharding_rule<"? "(" side ")->(" side ")" sizes kinds ", custom"? ">"?
 * JAX gives the dimensions of a matrix factors of their own without saying that they must stay whole, so only
 * a factor that passes from an operand to a result is parallel. */
bool read_shardy(struct rule_parser *parser)
{
    parser->at += strcspn(parser->at, "(");
    if (!parser_expect(parser, "(") || !parser_read_side(parser, false, read_symbols) ||
        !parser_expect(parser, ")") || !parser_expect(parser, "->") || !parser_expect(parser, "(") ||
        !parser_read_side(parser, true, read_symbols) || !parser_expect(parser, ")") || !read_sizes(parser) ||
        !read_kinds(parser))
        return false;
    EACH (name, parser->names) {
        struct factor *factor = parser_factor_of(parser, *name);
        if (!(*name)->in_operand || (*name)->in_result != (factor->kind == FACTOR_PARALLEL))
            factor->kind = FACTOR_WHOLE;
    }
    return parser_all_sizes_suit(parser);
}
