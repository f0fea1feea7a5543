/* MLIR text as a tree of ops. Pretty and generic forms give the same tree, but for the names of attributes.
 */
#ifndef SHARDPLAN_READ_MLIR_SYNTAX_H
#define SHARDPLAN_READ_MLIR_SYNTAX_H

#include "shardplan/base/file.h"
#include "shardplan/ir/attr.h"
#include "shardplan/ir/mlir.h"

/* A value that a pretty form gives by position has no name; a flag has no value. */
struct mlir_attribute {
    struct mlir_span name, value;
    struct mlir_span text; /* both, as written */
};

struct mlir_attributes {
    struct mlir_attribute *at;
    int count, capacity;
};

/* As an operand, `%name#number`; as a result, `%name:number`. */
struct mlir_name {
    struct mlir_span name, text;
    int number;
};

/* An argument of a block, or a result of a function. */
struct mlir_argument {
    struct mlir_span name, location;
    const struct mlir_type *type;
    struct mlir_attributes attributes;
};

struct mlir_arguments {
    struct mlir_argument *at;
    int count, capacity;
};

/* A region, which in StableHLO is always one block. */
struct mlir_block {
    struct mlir_arguments arguments;
    VEC(struct mlir_op *) ops;
};

struct mlir_op {
    struct mlir_span name, text, location;
    struct mlir_span symbol; /* the first that a pretty form names, without the @ */
    struct place place;
    VEC(struct mlir_name) results, operands;
    struct mlir_types operand_types; /* empty where the form leaves them out */
    struct mlir_types result_types;
    struct mlir_attributes attributes;
    VEC(struct mlir_block) blocks;
    struct mlir_arguments function_results;
};

struct mlir_parser {
    struct arena *arena;   /* for what the graph keeps */
    struct arena *scratch; /* for the tree */
    const struct source *source;
    struct diag *diag;
    const char *at;
    const char *last; /* the end of the last token */
    int depth;
    struct map types;   /* by their text */
    struct map aliases; /* the `struct mlir_span` that each #name stands for */
    struct {
        const char *at, *start;
        int number;
    } line; /* as far as lines have been counted */
};

/* scan.c. Each function skips the spaces and comments before its token. */

bool mlir_is(struct mlir_span span, const char *text);
bool mlir_starts(struct mlir_span span, const char *prefix);
bool mlir_ends(struct mlir_span span, const char *suffix);
size_t mlir_length(struct mlir_span span);
struct mlir_span mlir_span_of(const char *text);
struct mlir_span mlir_unquoted(struct mlir_span span);

char mlir_peek(struct mlir_parser *parser);
bool mlir_sees(struct mlir_parser *parser, const char *token);
bool mlir_accept(struct mlir_parser *parser, const char *token);
bool mlir_expect(struct mlir_parser *parser, const char *token);
/* Fails with "expected `wanted`, found...". */
bool mlir_expected(struct mlir_parser *parser, const char *wanted);
bool mlir_error(struct mlir_parser *parser, const char *at, const char *format, ...) PRINTF(3, 4);
/* Empty if there is none. */
struct mlir_span mlir_word(struct mlir_parser *parser);
/* A word, or the inside of a string. */
bool mlir_word_or_string(struct mlir_parser *parser, const char *wanted, struct mlir_span *word);
bool mlir_number(struct mlir_parser *parser, int64_t *number);
/* Passes one string, one word with its sigil, or one pair of brackets with all that is inside. */
bool mlir_skip(struct mlir_parser *parser);
/* Goes one level deeper; the caller decrements `depth` on the way out. */
bool mlir_descend(struct mlir_parser *parser);
/* Where the next token is. */
struct place mlir_place(struct mlir_parser *parser);
/* A parser for a part of the text that has been passed once. */
struct mlir_parser mlir_reread(const struct mlir_parser *parser, struct mlir_span span);

/* type.c */

bool mlir_parse_type(struct mlir_parser *parser, const struct mlir_type **type);
bool mlir_parse_types(struct mlir_parser *parser, struct mlir_types *types);
/* One type, or any number in parentheses. */
bool mlir_parse_type_group(struct mlir_parser *parser, struct mlir_types *types);
bool mlir_types_match(const struct mlir_type *a, const struct mlir_type *b);

/* attribute.c */

/* Adds the entries of a `{...}`, if one comes next. */
bool mlir_parse_dictionary(struct mlir_parser *parser, struct mlir_attributes *attributes);
struct mlir_span mlir_find(const struct mlir_attributes *attributes, const char *name);
/* What follows `name =` anywhere within a value. */
struct mlir_span mlir_field(const struct mlir_parser *parser, struct mlir_span value, const char *name);
/* A number, a flag, a list, an array or a dense tensor of them, flattened, in the scratch arena. */
bool mlir_integers(struct mlir_parser *parser, struct mlir_span value, struct ints *integers);
/* The case of an enum, or a number without its type. */
struct mlir_span mlir_keyword(struct mlir_span value);
/* A string or a word, with its escapes undone. */
const char *mlir_string(struct arena *arena, struct mlir_span span);
/* The little-endian number that this many bytes of hexadecimal digits spell. */
uint64_t mlir_hex_bits(const char *digits, int bytes);

/* syntax.c and pretty.c */

/* Parses the whole text, as the one block of `file`. */
bool mlir_parse_file(struct mlir_parser *parser, struct mlir_op *file, struct mlir_module *kept);
bool mlir_parse_operand(struct mlir_parser *parser, struct mlir_op *op);
bool mlir_parse_value_name(struct mlir_parser *parser, struct mlir_span *name);
/* Adds those of a `(...)`. Names are optional. */
bool mlir_parse_arguments(struct mlir_parser *parser, struct mlir_arguments *arguments);
/* Adds a `{...}` to the op. It has these arguments unless it names its own. */
bool mlir_parse_block(struct mlir_parser *parser, struct mlir_op *op, struct mlir_arguments arguments);
/* What follows the colon. */
bool mlir_parse_signature(struct mlir_parser *parser, struct mlir_op *op);
/* What follows the name of an op in its pretty form. */
bool mlir_parse_pretty(struct mlir_parser *parser, struct mlir_op *op);

#endif
