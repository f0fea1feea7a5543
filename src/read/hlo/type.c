/* Reads HLO's array and tuple types. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "shardplan/read/hlo_scan.h"

static bool refuse_element_type(struct hlo_scan *scan, struct place place, struct span name)
{
    static const char *const elsewhere[][2] = {
        {"float32", "f32"}, {"fp32", "f32"},      {"float", "f32"},   {"float16", "f16"},
        {"fp16", "f16"},    {"bfloat16", "bf16"}, {"float64", "f64"}, {"int32", "s32"},
        {"i32", "s32"},     {"int64", "s64"},     {"i64", "s64"},     {"int8", "s8"},
        {"i8", "s8"},       {"uint8", "u8"},      {"uint32", "u32"},  {"bool", "pred"},
    };
    const char *typed = span_string(scan->arena, name);
    diag_error(scan->diag, place, "unknown element type '%s'", typed);
    for (int i = 0; i < COUNT(elsewhere); i++)
        if (strcasecmp(typed, elsewhere[i][0]) == 0)
            return diag_hint(scan->diag, "did you mean '%s'?", elsewhere[i][1]);
    return diag_hint(scan->diag,
                     "a shape reads bf16[8,4096]; the usual types are f32, bf16, f16, s32, u32 and pred");
}

/* sizes: '[' (integer (',' integer)*)? ']' */
static bool scan_sizes(struct hlo_scan *scan, struct shape *shape)
{
    int64_t sizes[MAX_RANK];
    if (!scan_expect(scan, "["))
        return false;
    while (!scan_take(scan, "]")) {
        if (shape->rank > 0 && !scan_take(scan, ","))
            return scan_fail(scan, "',' or ']'");
        if (scan_peek(scan) == '<' || *scan->at == '?')
            return diag_error(scan->diag, scan_place(scan), "the program has dynamic shapes") ||
                   diag_hint(scan->diag, "export it with fixed sizes: lower it on example arrays or on "
                                         "jax.ShapeDtypeStruct with integer dimensions");
        if (shape->rank == MAX_RANK)
            return diag_error(scan->diag, scan_place(scan), "an array has too many dimensions") ||
                   diag_hint(scan->diag, "the limit is %d", MAX_RANK);
        if (!scan_int(scan, &sizes[shape->rank++]))
            return false;
    }
    shape->size = COPY(scan->arena, int64_t, sizes, shape->rank);
    return true;
}

/* array: element-type sizes layout?
 * A layout follows at once, which tells it from the body of a computation after a signature. */
static bool scan_array(struct hlo_scan *scan, struct hlo_type *type)
{
    struct place place = scan_place(scan);
    struct span name = scan_word(scan);
    if (name.length == 0)
        return scan_fail(scan, "a shape such as f32[8,4]");
    *type = hlo_array((struct shape){.type = dtype_find(name.at, name.length)});
    if (!type->shape.type)
        return refuse_element_type(scan, place, name);
    if (!scan_sizes(scan, &type->shape) || !shape_check_limits(type->shape, place, scan->diag))
        return false;
    if (scan->at[0] != '{' ||
        !(isdigit((unsigned char)scan->at[1]) || scan->at[1] == '}' || scan->at[1] == ':'))
        return true;
    struct span layout;
    if (!scan_value(scan, &layout))
        return false;
    type->layout = span_string(scan->arena, layout);
    return true;
}

/* type: array | 'b(' array ')' | '(' (type (',' type)*)? ')' */
static bool scan_nested(struct hlo_scan *scan, struct hlo_type *type, int depth)
{
    if (scan_take(scan, "b("))
        return scan_array(scan, type) && (type->is_buffer = scan_expect(scan, ")"));
    if (!scan_take(scan, "("))
        return scan_array(scan, type);
    if (depth == MAX_NESTING)
        return refuse_nesting(scan->diag, scan_place(scan), "tuples");
    VEC(struct hlo_type) elements = {0};
    while (!scan_take(scan, ")")) {
        struct hlo_type element;
        if (elements.count > 0 && !scan_take(scan, ","))
            return scan_fail(scan, "',' or ')'");
        if (!scan_nested(scan, &element, depth + 1))
            return false;
        PUSH(scan->arena, elements, element);
    }
    *type = hlo_tuple(elements.at, elements.count);
    return true;
}

bool scan_type(struct hlo_scan *scan, struct hlo_type *type)
{
    return scan_nested(scan, type, 0);
}
