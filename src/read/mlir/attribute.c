/* MLIR's attributes. They are kept as text, and only those that planning needs are looked into. */
#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/read/mlir_syntax.h"

/* Up to the next comma, or the bracket that closes the list. */
static bool parse_value(struct mlir_parser *parser, struct mlir_span *value)
{
    mlir_peek(parser);
    value->at = parser->at;
    do {
        if (!mlir_skip(parser))
            return false;
    } while (!strchr(",)]}>", mlir_peek(parser)));
    value->end = parser->last;
    return true;
}

/* entry := name (`=` value)? */
static bool parse_entry(struct mlir_parser *parser, struct mlir_attribute *entry)
{
    mlir_peek(parser);
    entry->text.at = parser->at;
    if (!mlir_word_or_string(parser, "the name of an attribute", &entry->name))
        return false;
    entry->value = (struct mlir_span){parser->last, parser->last};
    if (mlir_accept(parser, "=") && !parse_value(parser, &entry->value))
        return false;
    entry->text.end = parser->last;
    const struct mlir_span *aliased = NULL;
    if (mlir_starts(entry->value, "#"))
        aliased = map_get(&parser->aliases, entry->value.at, mlir_length(entry->value));
    if (aliased)
        entry->value = *aliased;
    return true;
}

bool mlir_parse_dictionary(struct mlir_parser *parser, struct mlir_attributes *attributes)
{
    if (mlir_sees(parser, "{-#") || !mlir_accept(parser, "{") || mlir_accept(parser, "}"))
        return true;
    do {
        struct mlir_attribute entry;
        if (!parse_entry(parser, &entry))
            return false;
        PUSH(parser->scratch, *attributes, entry);
    } while (mlir_accept(parser, ","));
    return mlir_expect(parser, "}");
}

struct mlir_span mlir_find(const struct mlir_attributes *attributes, const char *name)
{
    EACH (attribute, *attributes)
        if (mlir_is(attribute->name, name))
            return attribute->value;
    return (struct mlir_span){0};
}

struct mlir_span mlir_field(const struct mlir_parser *parser, struct mlir_span value, const char *name)
{
    struct mlir_parser inside = mlir_reread(parser, value);
    while (value.at && mlir_peek(&inside) && inside.at < value.end) {
        struct mlir_span word, field;
        if (*inside.at != '"' && !mlir_is_name_character(*inside.at))
            inside.at++;
        else if (!mlir_word_or_string(&inside, "a name", &word))
            break;
        else if (mlir_is(word, name) && mlir_accept(&inside, "=") && parse_value(&inside, &field))
            return field;
    }
    return (struct mlir_span){0};
}

uint64_t mlir_hex_bits(const char *digits, int bytes)
{
    uint64_t bits = 0;
    for (int i = 0; i < bytes; i++)
        bits |= (uint64_t)(strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16) & 0xff) << 8 * i;
    return bits;
}

struct integers {
    int64_t *at;
    int count, capacity;
};

/* Numbers and flags among brackets and commas, up to a type or the end. */
static bool parse_listed(struct mlir_parser *parser, const char *end, struct integers *list)
{
    for (char c; (c = mlir_peek(parser)) && parser->at < end && c != '>' && c != ':';) {
        int64_t number = 0;
        if (strchr("[],", c)) {
            parser->at++;
            continue;
        }
        if (mlir_accept(parser, "true"))
            number = 1;
        else if (!mlir_accept(parser, "false") && !mlir_number(parser, &number))
            return false;
        PUSH(parser->scratch, *list, number);
    }
    return true;
}

/* MLIR prints a long dense list as the bytes of its 64-bit numbers. */
static bool parse_packed(struct mlir_parser *parser, struct integers *list)
{
    enum { BYTES = 8, DIGITS = 2 * BYTES };
    struct mlir_span digits;
    if (!mlir_word_or_string(parser, "a string", &digits))
        return false;
    for (size_t i = strlen("0x"); i + DIGITS <= mlir_length(digits); i += DIGITS) {
        int64_t number = (int64_t)mlir_hex_bits(digits.at + i, BYTES);
        if (number > MAX_ARRAY_BYTES || number < -MAX_ARRAY_BYTES)
            return mlir_error(parser, digits.at + i, "this number is too large") ||
                   diag_hint(parser->diag, "the limit is 2^50");
        PUSH(parser->scratch, *list, number);
    }
    return true;
}

/* dense := `<` (list | string) `>` (`:` type)?, where one number stands for all that the type holds */
static bool parse_dense(struct mlir_parser *parser, const char *end, struct integers *list)
{
    if (!mlir_expect(parser, "<") ||
        !(mlir_peek(parser) == '"' ? parse_packed(parser, list) : parse_listed(parser, end, list)) ||
        !mlir_expect(parser, ">"))
        return false;
    if (list->count != 1 || !mlir_accept(parser, ":") || parser->at >= end)
        return true;
    const struct mlir_type *type;
    if (!mlir_parse_type(parser, &type))
        return false;
    /* No list that may repeat a number is longer than the padding of every dimension; the shape check
     * refuses one that is. */
    int64_t count = MIN(shape_elements(type->shape), 2 * MAX_RANK + 2), number = list->at[0];
    for (list->count = 0; list->count < count;)
        PUSH(parser->scratch, *list, number);
    return true;
}

/* array := `<` type (`:` list)? `>` */
static bool parse_array(struct mlir_parser *parser, const char *end, struct integers *list)
{
    if (!mlir_expect(parser, "<"))
        return false;
    mlir_word(parser);
    return !mlir_accept(parser, ":") || parse_listed(parser, end, list);
}

bool mlir_integers(struct mlir_parser *parser, struct mlir_span value, struct ints *integers)
{
    struct integers list = {0};
    const char *resume = parser->at;
    parser->at = value.at;
    bool parsed = mlir_accept(parser, "dense")   ? parse_dense(parser, value.end, &list)
                  : mlir_accept(parser, "array") ? parse_array(parser, value.end, &list)
                                                 : parse_listed(parser, value.end, &list);
    parser->at = resume;
    *integers = (struct ints){list.at, list.count};
    return parsed;
}

struct mlir_span mlir_keyword(struct mlir_span value)
{
    if (!value.at)
        return value;
    value = mlir_unquoted(value);
    if (mlir_starts(value, "#") && mlir_ends(value, ">")) {
        const char *at = --value.end;
        while (mlir_is_name_character(at[-1]))
            at--;
        return (struct mlir_span){at, value.end};
    }
    const char *end = value.at;
    while (end < value.end && *end != ' ' && *end != ':')
        end++;
    return (struct mlir_span){value.at, end};
}

/* escape := `\` (two hexadecimal digits | character) */
static char unescape(const char **at)
{
    const char *code = *at + 1;
    bool is_byte = isxdigit((unsigned char)code[0]) && isxdigit((unsigned char)code[1]);
    *at = code + is_byte;
    return (char)(is_byte ? (int)mlir_hex_bits(code, 1) : *code == 'n' ? '\n' : *code == 't' ? '\t' : *code);
}

const char *mlir_string(struct arena *arena, struct mlir_span span)
{
    span = mlir_unquoted(span);
    char *text = NEW(arena, char, mlir_length(span) + 1), *out = text;
    bool has_escapes = false;
    for (const char *at = span.at; at < span.end; at++) {
        has_escapes |= *at == '\\';
        *out++ = *at == '\\' ? unescape(&at) : *at;
    }
    if (!has_escapes)
        return text;
    /* Escapes can spell bytes that no plan could hold; those stay escaped. */
    json_t *valid = json_string(text);
    json_decref(valid);
    return valid ? text : arena_strndup(arena, span.at, mlir_length(span));
}
