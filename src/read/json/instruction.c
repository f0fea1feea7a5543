/* Reads one instruction of a JSON graph. */
#include <string.h>

#include "shardplan/base/choice.h"
#include "shardplan/base/suggest.h"
#include "shardplan/base/token.h"
#include "shardplan/read/json_graph.h"

/* The opcodes that have no row in the op table; "fusion" is a call. */
static const char *const other_opcodes[] = {
    "tuple", "get-tuple-element", "fusion", "domain",   "add-dependency", "infeed", "outfeed",
    "send",  "send-done",         "recv",   "recv-done"};

/* What NumPy and JAX call them. */
static const char *const elsewhere[][2] = {
    {"matmul", "dot"},
    {"dot_general", "dot"},
    {"einsum", "dot"},
    {"conv", "convolution"},
    {"mul", "multiply"},
    {"sub", "subtract"},
    {"div", "divide"},
    {"max", "maximum"},
    {"min", "minimum"},
    {"neg", "negate"},
    {"exp", "exponential"},
    {"pow", "power"},
    {"sin", "sine"},
    {"cos", "cosine"},
    {"sigmoid", "logistic"},
    {"concat", "concatenate"},
    {"broadcast_in_dim", "broadcast"},
    {"input", "parameter"},
    {"param", "parameter"},
    {"const", "constant"},
    {"sum", "reduce"},
    {"reduce_sum", "reduce"},
    {"where", "select"},
};

static bool is_plain_word(struct arena *arena, const char *text)
{
    struct hlo_scan scan = scan_text(arena, NULL, text, NOWHERE);
    return *text && scan_word(&scan).length == strlen(text);
}

/* An op that we do not know is kept whole, unless it looks like a slip of the pen. */
static bool read_unusual_op(struct located object, struct statement *s)
{
    struct diag *diag = object.parsed->diag;
    const char *names[OP_COUNT + COUNT(other_opcodes)];
    for (int i = 0; i < COUNT(names); i++)
        names[i] = i >= OP_COUNT                       ? other_opcodes[i - OP_COUNT]
                   : i == OP_RETURN || i == OP_RESHARD ? NULL
                                                       : op_info((enum op)i)->name;
    int found =
        choice_find(trimmed(object.parsed->scratch, s->opcode, strlen(s->opcode)), names, COUNT(names));
    if (found >= 0) {
        s->opcode = names[found];
        s->op = found < OP_COUNT ? (enum op)found : strcmp(s->opcode, "fusion") == 0 ? OP_CALL : OP_UNKNOWN;
        return true;
    }
    const char *near = suggest(s->opcode, names, COUNT(names));
    for (int i = 0; i < COUNT(elsewhere); i++)
        near = choice_find(s->opcode, elsewhere[i], 1) == 0 ? elsewhere[i][1] : near;
    if (!near && json_object_get(object.json, "shape") && is_plain_word(diag->arena, s->opcode))
        return true;
    diag_error(diag, located_member(object, "op").place, "unknown op '%s'", s->opcode);
    return near ? diag_hint(diag, "did you mean '%s'?", near)
                : diag_hint(diag, "use HLO's opcodes, which shardplan-graph(5) lists; any other op needs a "
                                  "\"shape\" and is not split");
}

static bool read_shape(struct located value, struct statement *s)
{
    if (!json_is_string(value.json))
        return located_fail(value, "a shape such as \"bf16[8,4096]\"");
    struct hlo_type *type = NEW(value.parsed->scratch, struct hlo_type, 1);
    struct hlo_scan scan =
        scan_text(value.parsed->arena, value.parsed->diag, json_string_value(value.json), value.place);
    s->type = type;
    return scan_type(&scan, type) && scan_end(&scan);
}

static bool read_names(struct located value, struct leaf_texts *names)
{
    if (!located_texts(value, names))
        return false;
    for (int i = 0; i < names->count; i++)
        if (!names->at[i] || !*names->at[i])
            return located_fail(json_is_array(value.json) ? located_element(value, (size_t)i) : value,
                                "a name");
    return true;
}

static bool read_operands(struct located value, struct statement *s)
{
    struct leaf_texts names = {0};
    if (!read_names(value, &names))
        return false;
    EACH (name, names)
        PUSH(value.parsed->scratch, s->operands, *name);
    return true;
}

static bool read_callees(struct located value, const char *role, struct statement *s)
{
    struct leaf_texts names = {0};
    if (!read_names(value, &names))
        return false;
    EACH (name, names)
        PUSH(value.parsed->scratch, s->callees, (struct attribute){role, *name, value.place});
    return true;
}

static bool read_literal(struct located value, struct statement *s)
{
    return located_attribute(value, &(struct op_attr){.form = FORM_LIST}, &s->literal);
}

static bool read_number(struct located value, struct statement *s)
{
    int number = 0;
    bool ok = located_count(value, 0, &number);
    s->parameter_number = number;
    return ok;
}

static bool read_label(struct located value, struct statement *s)
{
    return located_texts(value, &s->labels);
}

static bool read_metadata(struct located value, struct statement *s)
{
    return (json_is_object(value.json) || located_fail(value, "an object")) &&
           read_label(located_member(value, "op_name"), s) &&
           located_string(located_member(value, "source_file"), &s->user_source.file) &&
           located_count(located_member(value, "source_line"), 0, &s->user_source.line);
}

static bool read_sharding(struct located value, struct statement *s)
{
    return located_annotations(value, &s->annotations);
}

static bool read_operand_shardings(struct located value, struct statement *s)
{
    return located_annotations(value, &s->operand_annotations);
}

static bool read_target(struct located value, struct statement *s)
{
    return located_string(value, &s->target);
}

static bool read_rule(struct located value, struct statement *s)
{
    return located_string(value, &s->rule_text);
}

static bool read_side_effect(struct located value, struct statement *s)
{
    return located_bool(value, &s->has_side_effect);
}

static bool read_attribute(struct located value, const char *key, struct statement *s)
{
    struct attribute attribute = {key, NULL, value.place};
    if (!is_plain_word(value.parsed->scratch, key))
        return diag_error(value.parsed->diag, value.place, "'%s' cannot be the name of an attribute", key) ||
               diag_hint(value.parsed->diag, "use letters, digits and _");
    if (!located_attribute(value, op_attr_find(s->op, key), &attribute.text))
        return false;
    PUSH(value.parsed->scratch, s->attributes, attribute);
    return true;
}

/* Attributes that the table does not know are kept apart, so that a misspelt key is never taken for one. */
static bool read_other_attributes(struct located value, struct statement *s)
{
    const char *key;
    json_t *member;
    if (!json_is_object(value.json))
        return located_fail(value, "an object");
    json_object_foreach (value.json, key, member)
        if (!read_attribute(located_member(value, key), arena_printf(value.parsed->scratch, "%s", key), s))
            return false;
    return true;
}

static const struct key {
    const char *name;
    enum op op; /* the op that takes it; OP_COUNT for all */
    bool (*read)(struct located value, struct statement *s);
} keys[] = {
    {"name", OP_COUNT, NULL},
    {"op", OP_COUNT, NULL},
    {"operands", OP_COUNT, read_operands},
    {"shape", OP_COUNT, read_shape},
    {"sharding", OP_COUNT, read_sharding},
    {"label", OP_COUNT, read_label},
    {"metadata", OP_COUNT, read_metadata},
    {"attributes", OP_COUNT, read_other_attributes},
    {"has_side_effect", OP_COUNT, read_side_effect},
    {"literal", OP_CONSTANT, read_literal},
    {"parameter_number", OP_PARAMETER, read_number},
    {"custom_call_target", OP_CUSTOM_CALL, read_target},
    {"custom_call_has_side_effect", OP_CUSTOM_CALL, read_side_effect},
    {"sharding_rule", OP_CUSTOM_CALL, read_rule},
    {"sharding_rule", OP_UNKNOWN, read_rule},
    {"target", OP_MATH, read_target},
    {"target", OP_UNKNOWN, read_target},
    {"operand_shardings", OP_MANUAL, read_operand_shardings},
    {"kind", OP_CALL, NULL},
};

static bool refuse_key(struct located value, const char *key, const struct statement *s)
{
    struct arena *scratch = value.parsed->scratch;
    VEC(const char *) names = {0};
    EACH (row, op_info(s->op)->attrs)
        if (row->form != FORM_PART)
            PUSH(scratch, names, row->name);
    for (int i = 0; callee_role(s->op, i); i++)
        PUSH(scratch, names, callee_role(s->op, i));
    for (int i = 0; i < COUNT(keys); i++)
        if (keys[i].op == OP_COUNT || keys[i].op == s->op)
            PUSH(scratch, names, keys[i].name);
    return diag_error(value.parsed->diag, value.place, "%s '%s' has the unknown key '%s'", s->opcode, s->name,
                      key) ||
           choice_hint(key, names.at, names.count, value.parsed->diag);
}

static bool read_member(struct located object, const char *key, struct statement *s)
{
    for (int i = 0; i < COUNT(keys); i++)
        if ((keys[i].op == OP_COUNT || keys[i].op == s->op) && strcmp(keys[i].name, key) == 0)
            return !keys[i].read || keys[i].read(located_member(object, key), s);
    struct located value = located_member(object, key);
    key = arena_printf(object.parsed->scratch, "%s", key);
    if (names_callees(s->op, key))
        return read_callees(value, key, s);
    if (op_attr_find(s->op, key) || (s->op == OP_UNKNOWN && strcmp(key, "index") == 0))
        return read_attribute(value, key, s);
    return is_comment_key(key) || refuse_key(value, key, s);
}

static bool read_required(struct located object, const char *key, const char **text)
{
    json_t *json = json_object_get(object.json, key);
    if (json_string_length(json) > 0)
        return located_string((struct located){object.parsed, json, object.place}, text);
    const char *other;
    json_t *member;
    json_object_foreach (object.json, other, member)
        if (!json && (suggest(other, &key, 1) || starts_with(other, key)))
            return diag_error(object.parsed->diag, located_member(object, other).place, "unknown key '%s'",
                              other) ||
                   diag_hint(object.parsed->diag, "did you mean '%s'?", key);
    return located_fail(located_member(object, key), "a word");
}

bool json_read_statement(struct located object, struct statement *s)
{
    if (!json_is_object(object.json))
        return located_fail(object, "an instruction");
    s->place = object.place;
    s->place.path = arena_printf(object.parsed->arena, "%s", object.place.path);
    s->parameter_number = -1;
    if (!read_required(object, "name", &s->name) || !read_required(object, "op", &s->opcode))
        return false;
    s->op = op_find(s->opcode, strlen(s->opcode));
    if (s->op == OP_UNKNOWN && !read_unusual_op(object, s))
        return false;
    const char *key;
    json_t *member;
    json_object_foreach (object.json, key, member)
        if (!json_is_null(member) && !read_member(object, key, s))
            return false;
    return true;
}
