/* MLIR's generic syntax: the file, ops, blocks and values. */
#include <string.h>

#include "shardplan/read/mlir_syntax.h"

bool mlir_parse_value_name(struct mlir_parser *parser, struct mlir_span *name)
{
    if (!mlir_accept(parser, "%"))
        return mlir_expected(parser, "a value such as %0");
    name->at = parser->at;
    while (mlir_is_name_character(*parser->at) || *parser->at == '-')
        parser->last = ++parser->at;
    name->end = parser->at;
    return name->end > name->at || mlir_expected(parser, "the name of a value");
}

/* name := `%` word (separator number)? */
static bool parse_name(struct mlir_parser *parser, const char *separator, struct mlir_name *name)
{
    if (!mlir_parse_value_name(parser, &name->name))
        return false;
    int64_t number = name->number;
    if (mlir_accept(parser, separator) && !mlir_number(parser, &number))
        return false;
    name->text = (struct mlir_span){name->name.at - 1, parser->last};
    name->number = (int)number;
    return (number >= 0 && number <= MAX_INSTRUCTIONS) ||
           mlir_error(parser, name->text.at, "no op has as many results as %.*s says", SPAN(name->text)) ||
           diag_hint(parser->diag, "the limit is %d", MAX_INSTRUCTIONS);
}

bool mlir_parse_operand(struct mlir_parser *parser, struct mlir_op *op)
{
    struct mlir_name operand = {.number = 0};
    if (!parse_name(parser, "#", &operand))
        return false;
    PUSH(parser->scratch, op->operands, operand);
    return true;
}

static bool parse_results(struct mlir_parser *parser, struct mlir_op *op)
{
    if (mlir_peek(parser) != '%')
        return true;
    do {
        struct mlir_name result = {.number = 1};
        if (!parse_name(parser, ":", &result))
            return false;
        PUSH(parser->scratch, op->results, result);
    } while (mlir_accept(parser, ","));
    return mlir_expect(parser, "=");
}

static bool parse_location(struct mlir_parser *parser, struct mlir_span *location)
{
    if (!mlir_accept(parser, "loc"))
        return true;
    location->at = parser->at - strlen("loc");
    if (!(mlir_peek(parser) == '(' ? mlir_skip(parser) : mlir_expected(parser, "'('")))
        return false;
    location->end = parser->last;
    return true;
}

/* argument := (`%` word `:`)? type dictionary? location? */
static bool parse_argument(struct mlir_parser *parser, struct mlir_argument *argument)
{
    if (mlir_peek(parser) == '%' &&
        !(mlir_parse_value_name(parser, &argument->name) && mlir_expect(parser, ":")))
        return false;
    return mlir_parse_type(parser, &argument->type) && mlir_parse_dictionary(parser, &argument->attributes) &&
           parse_location(parser, &argument->location);
}

bool mlir_parse_arguments(struct mlir_parser *parser, struct mlir_arguments *arguments)
{
    if (!mlir_expect(parser, "("))
        return false;
    if (mlir_accept(parser, ")"))
        return true;
    do {
        struct mlir_argument argument = {0};
        if (!parse_argument(parser, &argument))
            return false;
        PUSH(parser->scratch, *arguments, argument);
    } while (mlir_accept(parser, ","));
    return mlir_expect(parser, ")");
}

/* signature := `(` types `)` `->` group | types `->` group | types
 * In the last, short form the results have the last of the types. */
bool mlir_parse_signature(struct mlir_parser *parser, struct mlir_op *op)
{
    struct mlir_types first = {0};
    bool is_function = mlir_peek(parser) == '(';
    if (!(is_function ? mlir_parse_type_group(parser, &first) : mlir_parse_types(parser, &first)))
        return false;
    if (is_function || mlir_sees(parser, "->")) {
        op->operand_types = first;
        return mlir_expect(parser, "->") && mlir_parse_type_group(parser, &op->result_types);
    }
    int count = 0;
    EACH (result, op->results)
        count = MIN(first.count, count + result->number);
    op->result_types = (struct mlir_types){first.at + first.count - count, count, count};
    if (!op->results.count && first.count == op->operands.count)
        op->operand_types = first;
    return true;
}

static bool parse_operands(struct mlir_parser *parser, struct mlir_op *op)
{
    if (!mlir_expect(parser, "("))
        return false;
    if (mlir_accept(parser, ")"))
        return true;
    do {
        if (!mlir_parse_operand(parser, op))
            return false;
    } while (mlir_accept(parser, ","));
    return mlir_expect(parser, ")");
}

static bool parse_blocks(struct mlir_parser *parser, struct mlir_op *op)
{
    if (!mlir_accept(parser, "("))
        return true;
    do {
        if (!mlir_parse_block(parser, op, (struct mlir_arguments){0}))
            return false;
    } while (mlir_accept(parser, ","));
    return mlir_expect(parser, ")");
}

/* generic := `(` operands `)` (`<` dictionary `>`)? (`(` blocks `)`)? dictionary? `:` signature */
static bool parse_generic(struct mlir_parser *parser, struct mlir_op *op)
{
    if (!parse_operands(parser, op))
        return false;
    if (mlir_accept(parser, "<") &&
        !(mlir_parse_dictionary(parser, &op->attributes) && mlir_expect(parser, ">")))
        return false;
    return parse_blocks(parser, op) && mlir_parse_dictionary(parser, &op->attributes) &&
           mlir_expect(parser, ":") && mlir_parse_signature(parser, op);
}

/* Another dialect has its own syntax and types, so what was expected in their place would mislead. */
static bool blame_dialect(struct mlir_parser *parser, const struct mlir_op *op)
{
    static const char *const ours[] = {"stablehlo.", "mhlo.", "chlo.", "sdy.", "func.", "builtin.", "vhlo."};
    bool is_foreign = memchr(op->name.at, '.', mlir_length(op->name)) != NULL;
    for (int i = 0; i < COUNT(ours); i++)
        is_foreign &= !mlir_starts(op->name, ours[i]);
    if (!is_foreign)
        return false;
    parser->diag->status = STATUS_DONE;
    return diag_error(parser->diag, op->place, "'%.*s' is an op of another dialect than StableHLO",
                      SPAN(op->name)) ||
           diag_hint(parser->diag, "export the program as plain StableHLO, with its weights as arguments");
}

/* op := (results `=`)? (string generic | word pretty) location? */
static bool parse_op(struct mlir_parser *parser, struct mlir_block *block)
{
    struct mlir_op *op = NEW(parser->scratch, struct mlir_op, 1);
    PUSH(parser->scratch, block->ops, op);
    op->place = mlir_place(parser);
    if (!parse_results(parser, op))
        return false;
    bool is_generic = mlir_peek(parser) == '"';
    op->text.at = parser->at;
    if (!mlir_word_or_string(parser, "an op", &op->name))
        return false;
    if (!(is_generic ? parse_generic(parser, op) : mlir_parse_pretty(parser, op)))
        return blame_dialect(parser, op);
    op->text.end = parser->last;
    return parse_location(parser, &op->location);
}

/* block := `{` (`^` word arguments? `:`)? op* `}` */
bool mlir_parse_block(struct mlir_parser *parser, struct mlir_op *op, struct mlir_arguments arguments)
{
    struct mlir_block block = {.arguments = arguments};
    if (!mlir_expect(parser, "{") || !mlir_descend(parser))
        return false;
    if (mlir_accept(parser, "^")) {
        mlir_word(parser);
        block.arguments = (struct mlir_arguments){0};
        if ((mlir_peek(parser) == '(' && !mlir_parse_arguments(parser, &block.arguments)) ||
            !mlir_expect(parser, ":"))
            return false;
    }
    while (!mlir_accept(parser, "}")) {
        if (mlir_peek(parser) == '^')
            return mlir_error(parser, parser->at, "a region has a second block") ||
                   diag_hint(parser->diag, "write control flow with stablehlo.if, case and while");
        if (!parse_op(parser, &block))
            return false;
    }
    parser->depth--;
    PUSH(parser->scratch, op->blocks, block);
    return true;
}

/* An alias's value has no closing token: it is what stands together, and then an optional type. */
static bool parse_aliased_value(struct mlir_parser *parser, struct mlir_span *value)
{
    mlir_peek(parser);
    value->at = parser->at;
    do {
        do {
            if (!mlir_skip(parser))
                return false;
        } while (!strchr(" \t\r\n", *parser->at));
    } while (mlir_accept(parser, ":"));
    value->end = parser->last;
    return true;
}

/* alias := `#` word `=` value | `!` word `=` type */
static bool parse_alias(struct mlir_parser *parser)
{
    struct mlir_span name = {.at = parser->at};
    if (!mlir_skip(parser))
        return false;
    name.end = parser->last;
    if (!mlir_expect(parser, "="))
        return false;
    if (*name.at == '#') {
        struct mlir_span *value = NEW(parser->scratch, struct mlir_span, 1);
        *map_slot(&parser->aliases, name.at, mlir_length(name)) = value;
        return parse_aliased_value(parser, value);
    }
    const struct mlir_type *type;
    if (!mlir_parse_type(parser, &type))
        return false;
    struct mlir_type *alias = COPY(parser->arena, struct mlir_type, type, 1);
    alias->text = arena_strndup(parser->arena, name.at, mlir_length(name));
    map_put(&parser->types, alias->text, alias);
    return true;
}

/* Aliases, and the `{-# ... #-}` that holds the data of large constants. */
static bool parse_definitions(struct mlir_parser *parser, struct mlir_span *text)
{
    char c = mlir_peek(parser);
    *text = (struct mlir_span){parser->at, parser->at};
    for (; c == '#' || c == '!' || mlir_sees(parser, "{-#"); c = mlir_peek(parser)) {
        if (!(c == '{' ? mlir_skip(parser) : parse_alias(parser)))
            return false;
        text->end = parser->last;
    }
    return true;
}

/* Passes the lines of a log that were saved above the program. */
static void skip_log(struct mlir_parser *parser)
{
    static const char *const openings[] = {"module",      "builtin.module",     "func.func",
                                           "sdy.mesh",    "\"builtin.module\"", "\"func.func\"",
                                           "\"sdy.mesh\""};
    const char *start = parser->at;
    for (char c; (c = mlir_peek(parser)); parser->at += strcspn(parser->at, "\n")) {
        if ((c == '#' || c == '!') && mlir_is_name_character(parser->at[1]))
            return;
        for (int i = 0; i < COUNT(openings); i++)
            if (mlir_sees(parser, openings[i]))
                return;
    }
    parser->at = start;
}

/* file := definitions op+ definitions */
bool mlir_parse_file(struct mlir_parser *parser, struct mlir_op *file, struct mlir_module *kept)
{
    struct mlir_block top = {0};
    skip_log(parser);
    if (!parse_definitions(parser, &kept->before))
        return false;
    *file = (struct mlir_op){.place = mlir_place(parser)};
    do {
        if (!parse_op(parser, &top) || !parse_definitions(parser, &kept->after))
            return false;
    } while (mlir_peek(parser) && !mlir_length(kept->after));
    PUSH(parser->scratch, file->blocks, top);
    return !mlir_peek(parser) || mlir_expected(parser, "the end of the file");
}
