/* The pretty forms of ops. Most are one pattern: operands, keywords and attributes in any order, then types.
 */
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/read/mlir_syntax.h"

static bool parse_symbol(struct mlir_parser *parser, struct mlir_op *op)
{
    struct mlir_span symbol;
    if (!mlir_expect(parser, "@") || !mlir_word_or_string(parser, "a symbol", &symbol))
        return false;
    if (!op->symbol.at)
        op->symbol = symbol;
    return true;
}

static bool parse_attributes_clause(struct mlir_parser *parser, struct mlir_op *op)
{
    return !mlir_accept(parser, "attributes") || mlir_parse_dictionary(parser, &op->attributes);
}

/* Tokens with no space between them, such as `dense<1>` or `[b, f]x[i, o]->[b, f]`, or with an `x`. */
static bool parse_term(struct mlir_parser *parser, struct mlir_span *term)
{
    mlir_peek(parser);
    term->at = parser->at;
    do {
        if (!mlir_skip(parser))
            return false;
    } while (!strchr(" \t\r\n,:(){}", *parser->at) || mlir_accept(parser, "x") || mlir_accept(parser, "->"));
    term->end = parser->last;
    return true;
}

/* setting := (word `=`)? term */
static bool parse_setting(struct mlir_parser *parser, struct mlir_op *op)
{
    const char *start = parser->at;
    struct mlir_attribute setting = {.name = mlir_word(parser)};
    if (!mlir_length(setting.name) || !mlir_accept(parser, "=")) {
        setting.name.end = parser->at = start;
    }
    if (!parse_term(parser, &setting.value))
        return false;
    PUSH(parser->scratch, op->attributes, setting);
    return true;
}

/* Whether a `(` opens `(%name: type, ...)`, or is the `()` of a block without arguments. */
static bool sees_arguments(const struct mlir_parser *parser, const struct mlir_op *op)
{
    struct mlir_parser ahead = *parser;
    if (!mlir_accept(&ahead, "("))
        return false;
    if (mlir_accept(&ahead, ")"))
        return mlir_ends(op->name, "_computation") && mlir_sees(&ahead, "{");
    if (!mlir_accept(&ahead, "%"))
        return false;
    mlir_word(&ahead);
    return mlir_sees(&ahead, ":");
}

/* item := operand | symbol | dictionary | `<` dictionary `>` | arguments? block | setting | punctuation */
static bool parse_item(struct mlir_parser *parser, struct mlir_op *op)
{
    struct mlir_arguments arguments = {0};
    switch (mlir_peek(parser)) {
    case '%':
        return mlir_parse_operand(parser, op);
    case '@':
        return parse_symbol(parser, op);
    case '{':
        if (*after_blanks(parser->at + 1) == '^')
            return mlir_parse_block(parser, op, arguments);
        return mlir_sees(parser, "{-#") ? mlir_expected(parser, "':'")
                                        : mlir_parse_dictionary(parser, &op->attributes);
    case '=':
        return mlir_expected(parser, "the ':' and the type of the op before");
    case '(':
        if (sees_arguments(parser, op))
            return mlir_parse_arguments(parser, &arguments) && mlir_parse_block(parser, op, arguments);
        return mlir_accept(parser, "(");
    default:
        if (mlir_sees(parser, "<{") && mlir_accept(parser, "<"))
            return mlir_parse_dictionary(parser, &op->attributes) && mlir_expect(parser, ">");
        return mlir_accept(parser, ",") || mlir_accept(parser, ")") || parse_setting(parser, op);
    }
}

/* usual := item* (`:` signature)? dictionary? */
static bool parse_usual(struct mlir_parser *parser, struct mlir_op *op)
{
    bool is_empty_barrier = mlir_ends(op->name, ".optimization_barrier") && mlir_accept(parser, "()");
    while (!mlir_accept(parser, ":")) {
        if (!op->results.count && (is_empty_barrier || mlir_sees(parser, "}") || mlir_sees(parser, "loc")))
            return true;
        if (!parse_item(parser, op))
            return false;
    }
    return mlir_parse_signature(parser, op) && mlir_parse_dictionary(parser, &op->attributes);
}

/* module := symbol? (`attributes` dictionary)? block */
static bool parse_module(struct mlir_parser *parser, struct mlir_op *op)
{
    return (mlir_peek(parser) != '@' || parse_symbol(parser, op)) && parse_attributes_clause(parser, op) &&
           mlir_parse_block(parser, op, (struct mlir_arguments){0});
}

static bool parse_function_results(struct mlir_parser *parser, struct mlir_op *op)
{
    if (!mlir_accept(parser, "->"))
        return true;
    if (mlir_peek(parser) == '(')
        return mlir_parse_arguments(parser, &op->function_results);
    PUSH(parser->scratch, op->function_results, (struct mlir_argument){0});
    return mlir_parse_type(parser, &op->function_results.at->type);
}

/* function := visibility? symbol arguments (`->` results)? (`attributes` dictionary)? block? */
static bool parse_function(struct mlir_parser *parser, struct mlir_op *op)
{
    struct mlir_attribute visibility = {.name = mlir_span_of("sym_visibility"), .value = mlir_word(parser)};
    PUSH(parser->scratch, op->attributes, visibility);
    struct mlir_arguments arguments = {0};
    return parse_symbol(parser, op) && mlir_parse_arguments(parser, &arguments) &&
           parse_function_results(parser, op) && parse_attributes_clause(parser, op) &&
           (mlir_peek(parser) != '{' || mlir_parse_block(parser, op, arguments));
}

/* mesh := symbol `=` term dictionary? */
static bool parse_mesh(struct mlir_parser *parser, struct mlir_op *op)
{
    struct mlir_attribute mesh = {.name = mlir_span_of("mesh")};
    if (!parse_symbol(parser, op) || !mlir_expect(parser, "=") || !parse_term(parser, &mesh.value))
        return false;
    PUSH(parser->scratch, op->attributes, mesh);
    return mlir_parse_dictionary(parser, &op->attributes);
}

/* slots := `(` (name `=` operand),* `)` (`:` types)? */
static bool parse_slots(struct mlir_parser *parser, struct mlir_op *op, struct mlir_arguments *slots)
{
    if (!mlir_expect(parser, "("))
        return false;
    if (mlir_accept(parser, ")"))
        return true;
    do {
        struct mlir_argument slot = {0};
        if (!mlir_parse_value_name(parser, &slot.name) || !mlir_expect(parser, "=") ||
            !mlir_parse_operand(parser, op))
            return false;
        PUSH(parser->scratch, *slots, slot);
    } while (mlir_accept(parser, ","));
    if (!mlir_expect(parser, ")") || !mlir_expect(parser, ":") ||
        !mlir_parse_types(parser, &op->result_types))
        return false;
    op->operand_types = op->result_types;
    if (op->result_types.count != slots->count)
        return diag_error(parser->diag, op->place, "the loop has %d values and %d types", slots->count,
                          op->result_types.count) ||
               diag_hint(parser->diag, "give each value one type");
    for (int i = 0; i < slots->count; i++)
        slots->at[i].type = op->result_types.at[i];
    return true;
}

/* while := slots (`attributes` dictionary)? `cond` block `do` block */
static bool parse_while(struct mlir_parser *parser, struct mlir_op *op)
{
    struct mlir_arguments slots = {0};
    return parse_slots(parser, op, &slots) && parse_attributes_clause(parser, op) &&
           mlir_expect(parser, "cond") && mlir_parse_block(parser, op, slots) && mlir_expect(parser, "do") &&
           mlir_parse_block(parser, op, slots);
}

/* The pretty form pairs each input with its initial value; the op lists all inputs first. */
static bool parse_reduced(struct mlir_parser *parser, struct mlir_op *op)
{
    struct mlir_op initial = {0};
    do {
        if (!mlir_expect(parser, "(") || !mlir_parse_operand(parser, op) || !mlir_expect(parser, "init") ||
            !mlir_expect(parser, ":") || !mlir_parse_operand(parser, &initial) || !mlir_expect(parser, ")"))
            return false;
    } while (mlir_accept(parser, ","));
    EACH (operand, initial.operands)
        PUSH(parser->scratch, op->operands, *operand);
    return true;
}

/* reducer := `reducer` (`(` argument `,` argument `)`)+ block, again in pairs */
static bool parse_reducer(struct mlir_parser *parser, struct mlir_op *op)
{
    struct mlir_arguments pairs = {0}, arguments = {0};
    if (!mlir_expect(parser, "reducer"))
        return false;
    while (mlir_peek(parser) == '(')
        if (!mlir_parse_arguments(parser, &pairs))
            return false;
    for (int side = 0; side < 2; side++)
        for (int i = side; i < pairs.count; i += 2)
            PUSH(parser->scratch, arguments, pairs.at[i]);
    return mlir_parse_block(parser, op, arguments);
}

/* reduce := (`(` operand `init:` operand `)`),+ (`applies` word)? `across` usual reducer? */
static bool parse_reduce(struct mlir_parser *parser, struct mlir_op *op)
{
    if (!parse_reduced(parser, op))
        return false;
    bool is_compact = mlir_accept(parser, "applies");
    if (is_compact) {
        struct mlir_attribute applies = {.name = mlir_span_of("applies"), .value = mlir_word(parser)};
        PUSH(parser->scratch, op->attributes, applies);
    }
    return mlir_expect(parser, "across") && parse_usual(parser, op) &&
           (is_compact || parse_reducer(parser, op));
}

static const struct {
    const char *name;
    bool (*parse)(struct mlir_parser *parser, struct mlir_op *op);
} special_forms[] = {
    {"module", parse_module},      {"builtin.module", parse_module},   {"func.func", parse_function},
    {"sdy.mesh", parse_mesh},      {"stablehlo.while", parse_while},   {"mhlo.while", parse_while},
    {"mhlo.reduce", parse_reduce}, {"stablehlo.reduce", parse_reduce},
};

bool mlir_parse_pretty(struct mlir_parser *parser, struct mlir_op *op)
{
    for (int i = 0; i < COUNT(special_forms); i++)
        if (mlir_is(op->name, special_forms[i].name))
            return special_forms[i].parse(parser, op);
    return parse_usual(parser, op);
}
