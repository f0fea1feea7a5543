/* Types, attributes and literals in HLO's syntax. */
#include "shardplan/write/hlo_syntax.h"

#include <inttypes.h>
#include <string.h>

void write_type(struct text *out, const struct hlo_type *type)
{
    if (!type->is_tuple) {
        text_put(out, type->is_buffer ? "b(" : "");
        text_put(out, type->shape.type->name);
        text_put(out, "[");
        for (int d = 0; d < type->shape.rank; d++)
            text_printf(out, "%s%" PRId64, d ? "," : "", type->shape.size[d]);
        text_put(out, "]");
        text_put(out, type->layout ? type->layout : "");
        text_put(out, type->is_buffer ? ")" : "");
        return;
    }
    text_put(out, "(");
    for (int i = 0; i < type->count; i++) {
        text_put(out, i ? ", " : "");
        write_type(out, &type->elements[i]);
    }
    text_put(out, ")");
}

struct hlo_type result_type(struct arena *arena, const struct instr *instr)
{
    return instr->hlo ? instr->hlo->result : hlo_flat(arena, instr->results, instr->result_count);
}

/* An entry for each dimension, made of that dimension's number in each of `parts` lists from `key` on. */
static void write_entries(struct text *out, const struct instr *instr, enum attr_key key, int parts,
                          const char *within, const char *between)
{
    for (int d = 0; d < attr_ints(instr, key).count; d++)
        for (int part = 0; part < parts; part++)
            text_printf(out, "%s%" PRId64,
                        part ? within
                        : d  ? between
                             : "",
                        attr_ints(instr, key + part).at[d]);
}

static void write_window(struct text *out, const struct instr *instr)
{
    for (const struct window_field *field = window_fields; field->name; field++) {
        struct ints first = attr_ints(instr, field->key),
                    second = field->paired ? attr_ints(instr, ATTR_PAD_HIGH) : first;
        bool is_usual = true;
        for (int d = 0; d < first.count; d++)
            is_usual &= first.at[d] == field->usual && second.at[d] == field->usual;
        if (is_usual)
            continue;
        text_printf(out, "%s%s=", out->length ? " " : "{", field->name);
        write_entries(out, instr, field->key, field->paired ? 2 : 1, "_", "x");
    }
    text_put(out, "}");
}

static void write_labels(struct text *out, const struct instr *instr, enum attr_key key, const char *letters,
                         const char *after)
{
    struct ints dimensions = attr_ints(instr, key);
    for (int d = 0; d < dimensions.count; d++) {
        int role = ints_find(dimensions, d);
        text_printf(out, "%c", role < 2 ? letters[role] : '0' + role - 2);
    }
    text_put(out, after);
}

static void write_groups(struct text *out, struct ints devices, bool are_pairs)
{
    for (int i = 0; i < devices.count; i++)
        text_printf(out, "%s%" PRId64, i == 0 ? "{{" : are_pairs && i % 2 == 0 ? "},{" : ",", devices.at[i]);
    text_put(out, "}}");
}

/* XLA wants most lists even when they are empty. Groups that came as text go out as that extra. */
static bool is_written(const struct instr *instr, const struct op_attr *attr)
{
    if (attr->form == FORM_TEXT || attr->form == FORM_PART ||
        (attr->key == ATTR_GROUP && instr_extra(instr, attr->name)))
        return false;
    bool is_required = attr->form == FORM_SLICE || (attr->form == FORM_LIST && !strstr(attr->name, "batch"));
    return is_required || attr_ints(instr, attr->key).count > 0;
}

const char *attribute_text(struct arena *arena, const struct instr *instr, const struct op_attr *attr)
{
    if (!is_written(instr, attr))
        return NULL;
    struct text out = {.arena = arena};
    bool is_empty = attr_ints(instr, attr->key).count == 0;
    switch (attr->form) {
    case FORM_BOOL:
        return attr_int(instr, attr->key, 0) ? "true" : "false";
    case FORM_WORD:
        return attr->words[attr_int(instr, attr->key, 0)];
    case FORM_SLICE:
        write_entries(&out, instr, attr->key, 3, ":", "], [");
        return is_empty ? "{}" : arena_printf(arena, "{[%s]}", text_string(&out));
    case FORM_PADDING:
        write_entries(&out, instr, attr->key, 3, "_", "x");
        break;
    case FORM_WINDOW:
        write_window(&out, instr);
        break;
    case FORM_GROUPS:
    case FORM_PAIRS:
        write_groups(&out, attr_ints(instr, attr->key), attr->form == FORM_PAIRS);
        break;
    case FORM_DIM_LABELS:
        write_labels(&out, instr, ATTR_CONV_INPUT_DIMS, "bf", "_");
        write_labels(&out, instr, ATTR_CONV_KERNEL_DIMS, "io", "->");
        write_labels(&out, instr, ATTR_CONV_OUTPUT_DIMS, "bf", "");
        break;
    default:
        text_put(&out, attr->form == FORM_LIST ? "{" : "");
        write_entries(&out, instr, attr->key, 1, "", ",");
        text_put(&out, attr->form == FORM_LIST ? "}" : "");
    }
    return text_string(&out);
}

const char *literal_text(struct arena *arena, const struct instr *constant)
{
    const struct dtype *type = constant->results->shape.type;
    if (constant->literal || !constant->is_uniform)
        return constant->literal;
    if (type->kind == DTYPE_PRED)
        return constant->number != 0 ? "true" : "false";
    if (type->kind == DTYPE_SIGNED || type->kind == DTYPE_UNSIGNED)
        return arena_printf(arena, "%.0f", constant->number);
    struct text out = {.arena = arena};
    text_real(&out, constant->number);
    return text_string(&out);
}

const char *callee_attribute(const struct instr *instr, int index)
{
    if (instr->op == OP_WHILE)
        return index == WHILE_BODY ? "body" : "condition";
    if (instr->op == OP_CONDITIONAL && instr->operands[0]->shape.type->kind == DTYPE_PRED)
        return index == 0 ? "true_computation" : "false_computation";
    if (instr->op == OP_CONDITIONAL)
        return "branch_computations";
    if (instr->op == OP_SELECT_AND_SCATTER)
        return index == 0 ? "select" : "scatter";
    if (instr->hlo && instr->hlo->applied_name && instr->applied_count == 1)
        return instr->hlo->applied_name;
    return instr->applied_count > 1 ? "called_computations" : "to_apply";
}

bool callees_are_listed(const struct instr *instr)
{
    return strstr(callee_attribute(instr, 0), "_computations") != NULL;
}
