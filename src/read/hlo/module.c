/* Parses the text of an HLO module into a module. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/read/graph.h"
#include "shardplan/read/hlo.h"

static bool read_name(struct hlo_reader *r, struct arena *arena, const char *wanted, const char **name)
{
    struct span word = scan_word(&r->scan);
    *name = span_string(arena, word);
    return word.length > 0 || scan_fail(&r->scan, wanted);
}

/* attribute: name '=' value
 * Two values have a space in them: a typed literal, and replica groups on a mesh. */
static bool read_attribute(struct hlo_reader *r, struct attribute *attribute)
{
    struct span value, rest;
    attribute->place = scan_place(&r->scan);
    if (!read_name(r, r->parsed.scratch, "an attribute", &attribute->name) || !scan_expect(&r->scan, "=") ||
        !scan_value(&r->scan, &value))
        return false;
    bool is_typed = strcmp(attribute->name, "literal") == 0 && value.at[0] != '(';
    bool is_on_mesh = starts_with(value.at, "mesh[");
    if (is_on_mesh)
        r->scan.at += strcspn(r->scan.at, "{\n");
    if (is_typed || is_on_mesh) {
        if (!scan_value(&r->scan, &rest))
            return false;
        value.length = (size_t)(rest.at + rest.length - value.at);
    }
    attribute->text = span_string(r->parsed.scratch, value);
    return true;
}

static bool skip_attributes(struct hlo_reader *r)
{
    for (struct attribute ignored; scan_take(&r->scan, ",");)
        if (!read_attribute(r, &ignored))
            return false;
    return true;
}

/* callees: name | '{' (name (',' name)*)? '}' */
static bool read_callees(struct hlo_reader *r, struct statement *s, struct attribute attribute)
{
    struct hlo_scan scan = scan_text(r->parsed.scratch, r->parsed.diag, attribute.text, attribute.place);
    bool is_list = scan_take(&scan, "{");
    for (struct span name; (name = scan_word(&scan)).length > 0; scan_take(&scan, ",")) {
        attribute.text = span_string(r->parsed.scratch, name);
        PUSH(r->parsed.scratch, s->callees, attribute);
    }
    return (!is_list || scan_expect(&scan, "}")) && scan_end(&scan);
}

static bool type_is_next(struct hlo_scan *scan)
{
    struct hlo_scan ahead = *scan;
    scan_take(&ahead, "b(");
    return scan_peek(&ahead) == '(' || (scan_word(&ahead).length > 0 && *ahead.at == '[');
}

static bool read_operation(struct hlo_reader *r, struct computation *c, struct statement *s, int depth);

/* operand: type? name | operation
 * An operation in this place is a statement of its own, named after its user. */
static bool read_operand(struct hlo_reader *r, struct computation *c, struct statement *s, int depth)
{
    struct hlo_scan start = r->scan;
    struct span type;
    const char *name;
    if ((type_is_next(&r->scan) && !scan_value(&r->scan, &type)) ||
        !read_name(r, r->parsed.scratch, "an operand", &name))
        return false;
    if (*r->scan.at == '(') {
        r->scan = start;
        struct statement *nested = NEW(r->parsed.scratch, struct statement, 1);
        nested->place = scan_place(&r->scan);
        name = nested->name = arena_printf(r->parsed.arena, "%s:%d", s->name, s->operands.count);
        if (depth >= MAX_NESTING)
            return refuse_nesting(r->parsed.diag, nested->place, "operands");
        if (!read_operation(r, c, nested, depth + 1))
            return false;
    }
    PUSH(r->parsed.scratch, s->operands, name);
    return true;
}

/* operands: (operand (',' operand)*)? ')' */
static bool read_operands(struct hlo_reader *r, struct computation *c, struct statement *s, int depth)
{
    while (!scan_take(&r->scan, ")")) {
        if (s->operands.count > 0 && !scan_take(&r->scan, ","))
            return scan_fail(&r->scan, "',' or ')'");
        if (!read_operand(r, c, s, depth))
            return false;
    }
    return true;
}

/* arguments: '(' (number ')' | literal ')' | operands) */
static bool read_arguments(struct hlo_reader *r, struct computation *c, struct statement *s, int depth)
{
    if (!scan_expect(&r->scan, "("))
        return false;
    if (s->op == OP_PARAMETER)
        return (scan_peek(&r->scan) != '-' || scan_fail(&r->scan, "a parameter number")) &&
               scan_int(&r->scan, &s->parameter_number) && scan_expect(&r->scan, ")");
    if (s->op != OP_CONSTANT)
        return read_operands(r, c, s, depth);
    struct span literal;
    if (!scan_value(&r->scan, &literal))
        return false;
    s->literal = span_string(r->parsed.scratch, literal);
    return scan_expect(&r->scan, ")");
}

/* operation: type? opcode arguments */
static bool read_operation(struct hlo_reader *r, struct computation *c, struct statement *s, int depth)
{
    if (type_is_next(&r->scan)) {
        struct hlo_type *type = NEW(r->parsed.scratch, struct hlo_type, 1);
        s->type = type;
        if (!scan_type(&r->scan, type))
            return false;
    }
    if (!read_name(r, r->parsed.scratch, "an opcode", &s->opcode))
        return false;
    s->op = strcmp(s->opcode, "fusion") == 0 ? OP_CALL : op_find(s->opcode, strlen(s->opcode));
    if (!read_arguments(r, c, s, depth))
        return false;
    PUSH(r->parsed.scratch, c->statements, s);
    return true;
}

/* instruction: name '=' operation (',' attribute)* */
static bool read_statement(struct hlo_reader *r, struct computation *c, struct statement *s)
{
    s->place = scan_place(&r->scan);
    if (!read_name(r, r->parsed.arena, "an instruction or '}'", &s->name) || !scan_expect(&r->scan, "=") ||
        !read_operation(r, c, s, 0))
        return false;
    for (struct attribute attribute; scan_take(&r->scan, ",");) {
        if (!read_attribute(r, &attribute))
            return false;
        if (!names_callees(s->op, attribute.name))
            PUSH(r->parsed.scratch, s->attributes, attribute);
        else if (!read_callees(r, s, attribute))
            return false;
    }
    hlo_read_annotations(r, s);
    return true;
}

/* signature: '(' parameters ')' '->' type
 * The instructions say it all again. */
static bool skip_signature(struct hlo_reader *r)
{
    struct hlo_type result;
    if (scan_peek(&r->scan) != '(')
        return true;
    struct span name;
    for (scan_take(&r->scan, "("); (name = scan_word(&r->scan)).length > 0; scan_take(&r->scan, ","))
        if (!scan_expect(&r->scan, ":") || !scan_value(&r->scan, &name))
            return false;
    return scan_expect(&r->scan, ")") && scan_expect(&r->scan, "->") && scan_type(&r->scan, &result);
}

/* computation: name signature? '{' ('ROOT'? instruction)+ '}' (',' attribute)* */
static bool read_computation(struct hlo_reader *r, struct computation *c)
{
    c->place = scan_place(&r->scan);
    if (!read_name(r, r->parsed.arena, "a computation", &c->name) || !skip_signature(r) ||
        !scan_expect(&r->scan, "{"))
        return false;
    do {
        struct statement *s = NEW(r->parsed.scratch, struct statement, 1);
        if (scan_take_word(&r->scan, "ROOT")) {
            if (c->root)
                return diag_error(r->parsed.diag, scan_place(&r->scan), "'%s' has a second ROOT", c->name) ||
                       diag_hint(r->parsed.diag, "return several arrays as one tuple");
            c->root = s;
        }
        if (!read_statement(r, c, s))
            return false;
    } while (!scan_take(&r->scan, "}"));
    if (!c->root)
        c->root = c->statements.at[c->statements.count - 1];
    return skip_attributes(r) && parsed_add(&r->parsed, c);
}

int hlo_id(const char *text)
{
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 && number <= INT32_MAX ? (int)number : 0;
}

static void keep_row(struct hlo_reader *r, const char *table, struct span value)
{
    struct arena *scratch = r->parsed.scratch;
    const char *row = span_string(scratch, value);
    if (strcmp(table, "FileNames") == 0) {
        PUSH(scratch, r->files, span_unquote(r->parsed.arena, value));
    } else if (strcmp(table, "FileLocations") == 0) {
        int file = hlo_id(field_of(scratch, row, "file_name_id"));
        struct place place = {.file = file > 0 && file <= r->files.count ? r->files.at[file - 1] : NULL,
                              .line = hlo_id(field_of(scratch, row, "line"))};
        PUSH(scratch, r->locations, place);
    } else if (strcmp(table, "StackFrames") == 0) {
        int location = hlo_id(field_of(scratch, row, "file_location_id"));
        PUSH(scratch, r->frames,
             location > 0 && location <= r->locations.count ? r->locations.at[location - 1] : NOWHERE);
    }
}

/* tables: (title (id value)*)* */
static bool read_tables(struct hlo_reader *r)
{
    static const char *const titles[] = {"FileNames", "FunctionNames", "FileLocations", "StackFrames"};
    for (int i = 0; i < COUNT(titles); i++) {
        if (!scan_take_word(&r->scan, titles[i]))
            continue;
        while (isdigit((unsigned char)scan_peek(&r->scan))) {
            int64_t id;
            struct span value;
            if (!scan_int(&r->scan, &id) || !scan_value(&r->scan, &value))
                return false;
            keep_row(r, titles[i], value);
        }
    }
    return true;
}

/* header: 'HloModule' name (',' attribute)* tables */
static bool read_header(struct hlo_reader *r)
{
    if (!scan_take_word(&r->scan, "HloModule"))
        return true;
    if (!read_name(r, r->parsed.arena, "the module's name", &r->parsed.graph->name))
        return false;
    for (struct attribute attribute; scan_take(&r->scan, ",");) {
        if (!read_attribute(r, &attribute))
            return false;
        PUSH(r->parsed.scratch, r->header, attribute);
    }
    r->parsed.is_optimised = hlo_header(r, "is_scheduled") != NULL;
    return hlo_read_meshes(r) && read_tables(r);
}

/* module: header? ('ENTRY'? computation)+
 * A lone computation needs no ENTRY. */
static bool read_module(struct hlo_reader *r)
{
    struct parsed_module *parsed = &r->parsed;
    struct computation *last = NULL;
    if (!read_header(r))
        return false;
    do {
        struct place place = scan_place(&r->scan);
        bool is_entry = scan_take_word(&r->scan, "ENTRY");
        if ((is_entry && parsed->entry) || scan_take_word(&r->scan, "HloModule"))
            return diag_error(parsed->diag, place, "the file holds more than one module") ||
                   diag_hint(parsed->diag, "keep each in a file of its own");
        last = NEW(parsed->scratch, struct computation, 1);
        parsed->entry = is_entry ? last : parsed->entry;
        if (!read_computation(r, last))
            return false;
    } while (scan_peek(&r->scan) != '\0');
    /* XLA always prints an ENTRY, and prints it last: a file that is cut before it must not pass for whole.
     */
    if (!parsed->entry && (parsed->computation_names.count > 1 || hlo_header(r, "entry_computation_layout")))
        return scan_fail(&r->scan, "the ENTRY computation");
    parsed->entry = parsed->entry ? parsed->entry : last;
    return true;
}

const char *hlo_module_start(const char *text)
{
    const char *within_line = NULL;
    for (const char *at = text; (at = strstr(at, "HloModule")); at++) {
        const char *before = at;
        while (before > text && (before[-1] == ' ' || before[-1] == '\t'))
            before--;
        if (at[strlen("HloModule")] != ' ' && at[strlen("HloModule")] != '\t')
            continue;
        if (before == text || before[-1] == '\n' || before[-1] == '\r')
            return at;
        within_line = at;
    }
    return within_line;
}

struct graph *read_hlo(struct arena *arena, const struct source *source, struct diag *diag)
{
    struct hlo_reader r = {.parsed = parsed_new(arena, FORMAT_HLO, diag),
                           .scan = scan_file(arena, diag, source->text, source->name)};
    const char *start = hlo_module_start(source->text);
    r.scan.at = start ? start : source->text;
    r.empty_meshes.arena = r.parsed.scratch;
    return parsed_finish(&r.parsed, read_module(&r) && parsed_assemble(&r.parsed) && hlo_read_signature(&r));
}
