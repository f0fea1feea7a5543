/* Checks a constant's literal against its shape, and notes whether all its elements are one number. */
#include <stdlib.h>
#include <string.h>

#include "shardplan/read/assemble.h"

struct literal {
    struct hlo_scan scan;
    struct instr *instr;
    int64_t elements; /* read so far */
    bool is_elided;
};

static bool read_number(struct literal *l)
{
    struct hlo_scan *scan = &l->scan;
    double number = scan_take_word(scan, "true");
    if (number == 0 && !scan_take_word(scan, "false")) {
        char *end;
        number = strtod(scan->at, &end);
        bool is_whole = strspn(scan->at, "-0123456789") >= (size_t)(end - scan->at);
        enum dtype_kind kind = l->instr->results->shape.type->kind;
        if (end == scan->at || (!is_whole && kind != DTYPE_FLOAT && kind != DTYPE_COMPLEX))
            return scan_fail(scan, end == scan->at ? "a number" : "an integer");
        scan->at = end;
    }
    if (l->elements++ == 0)
        l->instr->number = number;
    else if (number != l->instr->number)
        l->instr->is_uniform = false;
    return true;
}

/* element: number | '(' number ',' number ')' */
static bool read_element(struct literal *l)
{
    if (l->instr->results->shape.type->kind != DTYPE_COMPLEX || !scan_take(&l->scan, "("))
        return read_number(l);
    l->instr->is_uniform = false;
    return read_number(l) && scan_expect(&l->scan, ",") && read_number(l) && scan_expect(&l->scan, ")");
}

/* array: element | '{' '...' '}' | '{' (array (',' array)*)? '}' */
static bool read_array(struct literal *l, int dimension)
{
    struct shape shape = l->instr->results->shape;
    if (dimension == shape.rank)
        return read_element(l);
    if (!scan_expect(&l->scan, "{"))
        return false;
    if (scan_take(&l->scan, "...")) {
        l->is_elided = true;
        return scan_expect(&l->scan, "}");
    }
    int64_t count = 0;
    for (; !scan_take(&l->scan, "}"); count++)
        if ((count > 0 && !scan_expect(&l->scan, ",")) || !read_array(l, dimension + 1))
            return false;
    return count == shape.size[dimension] || shape_elements(shape) == 0 ||
           diag_error(l->scan.diag, l->scan.place, "the literal of '%s' does not have the shape %s",
                      l->instr->name, shape_text(l->scan.arena, shape)) ||
           diag_hint(l->scan.diag, "give every element, or one number for them all");
}

static bool read_leaf(struct assembly *a, struct hlo_scan *scan, struct instr *instr)
{
    struct literal l = {*scan, instr, 0, false};
    bool is_splat = scan_peek(&l.scan) != '{';
    const char *start = l.scan.at;
    instr->is_uniform = true;
    if (!(is_splat ? read_element(&l) : read_array(&l, 0)))
        return false;
    instr->is_uniform &= !l.is_elided && l.elements > 0;
    if (!l.is_elided)
        instr->literal = arena_strndup(a->parsed->arena, start, (size_t)(l.scan.at - start));
    *scan = l.scan;
    return true;
}

/* literal: array | '(' (literal (',' literal)*)? ')' */
static bool read_literal(struct assembly *a, struct hlo_scan *scan, const struct hlo_type *type,
                         struct value **leaves)
{
    if (!type->is_tuple)
        return read_leaf(a, scan, leaves[0]->instr);
    bool ok = scan_expect(scan, "(");
    for (int i = 0; ok && i < type->count; i++)
        ok = (i == 0 || scan_expect(scan, ",")) &&
             read_literal(a, scan, &type->elements[i], leaves + type->elements[i].first_leaf);
    return ok && scan_expect(scan, ")");
}

bool assemble_constant(struct assembly *a)
{
    const struct statement *s = a->statement;
    if (!s->literal || strcmp(s->literal, "{...}") == 0)
        return true;
    struct hlo_scan scan = scan_text(a->parsed->scratch, a->parsed->diag, s->literal, s->place);
    return read_literal(a, &scan, s->type, a->result.leaves) && scan_end(&scan);
}
