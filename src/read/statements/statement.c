/* Turns one statement into instructions. Tuples dissolve into their leaves. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/ops/checks.h"
#include "shardplan/read/assemble.h"

/* Tuples of tuples could otherwise double at each statement. */
enum { MOST_PASSED = 4 * MAX_INSTRUCTIONS };

const char *leaf_text(struct leaf_texts texts, int leaf)
{
    return texts.count == 1 ? texts.at[0] : leaf < texts.count ? texts.at[leaf] : NULL;
}

static const char *statement_attribute(const struct statement *statement, const char *name)
{
    EACH (attribute, statement->attributes)
        if (strcmp(attribute->name, name) == 0)
            return attribute->text;
    return NULL;
}

static bool refuse(const struct assembly *a, const char *what, const char *hint)
{
    const struct statement *s = a->statement;
    return diag_error(a->parsed->diag, s->place, "%s '%s': %s", s->opcode, s->name, what) ||
           diag_hint(a->parsed->diag, "%s", hint);
}

static struct hlo_type operand_types(const struct assembly *a)
{
    int count = a->statement->operands.count;
    struct hlo_type *types = NEW(a->parsed->arena, struct hlo_type, count);
    for (int i = 0; i < count; i++)
        types[i] = *a->operands[i].type;
    return hlo_tuple(types, count);
}

static bool count_passed(const struct assembly *a, const struct hlo_type *type)
{
    a->parsed->passed += type->size;
    return a->parsed->passed <= MOST_PASSED || refuse_size(a->parsed->diag, a->statement->place);
}

static int count_leaves(const struct assembly *a)
{
    int count = 0;
    for (int i = 0; i < a->statement->operands.count; i++)
        count += a->operands[i].type->leaves;
    return count;
}

static void gather_leaves(const struct assembly *a, struct value **leaves)
{
    for (int i = 0; i < a->statement->operands.count; i++)
        for (int leaf = 0; leaf < a->operands[i].type->leaves; leaf++)
            *leaves++ = a->operands[i].leaves[leaf];
}

static struct instr *new_instr(struct assembly *a, enum op op, int result_count)
{
    struct instr *instr = instr_new(a->parsed->unfinished, op, count_leaves(a), result_count);
    gather_leaves(a, instr->operands);
    instr->name = a->statement->name;
    instr->place = a->statement->place;
    instr->user_source = a->statement->user_source;
    return instr;
}

struct instr *assembly_instr(struct assembly *a, enum op op, const struct hlo_type *type)
{
    struct instr *instr = new_instr(a, op, type->leaves);
    for (int i = 0; i < type->leaves; i++)
        instr->results[i].shape = hlo_leaf(type, i)->shape;
    return instr;
}

static bool needs_annotation_count(const struct assembly *a, int leaves)
{
    int count = a->statement->annotations.count;
    return count <= 1 || count == leaves ||
           refuse(a, "its shardings and its arrays differ in number", "give one sharding for each array");
}

static void annotate(const struct assembly *a, struct value *value, int leaf)
{
    const struct statement *s = a->statement;
    if (a->result.type->is_tuple)
        value->name = arena_printf(a->parsed->arena, "%s#%d", s->name, leaf);
    value->label = leaf_text(s->labels, leaf);
    value->annotation = (struct annotation){leaf_text(s->annotations, leaf), s->place};
    a->result.leaves[leaf] = value;
}

static bool start_result(struct assembly *a, const struct hlo_type *type)
{
    a->result = (struct binding){type, NEW(a->parsed->scratch, struct value *, type->leaves), NULL};
    return needs_annotation_count(a, type->leaves);
}

bool assembly_place(struct assembly *a, struct instr *instr, const struct hlo_type *type)
{
    if (!start_result(a, type))
        return false;
    for (int i = 0; i < instr->result_count; i++)
        annotate(a, &instr->results[i], i);
    region_append(a->parsed->unfinished, a->region, instr);
    return true;
}

/* A parameter or a constant: one instruction for each leaf. */
static bool assemble_leaves(struct assembly *a)
{
    const struct statement *s = a->statement;
    if (!s->type)
        return refuse(a, "it needs a shape", "add one, such as f32[8,4096]");
    if (s->operands.count > 0)
        return refuse(a, "it takes no operands", "remove them");
    if (!start_result(a, s->type))
        return false;
    for (int i = 0; i < s->type->leaves; i++) {
        struct instr *instr = assembly_instr(a, s->op, hlo_leaf(s->type, i));
        annotate(a, instr->results, i);
        instr->name = s->type->is_tuple ? instr->results->name : s->name;
        region_append(a->parsed->unfinished, a->region, instr);
    }
    return s->op == OP_PARAMETER || assemble_constant(a);
}

/* For a statement that makes no instruction, and so has no check. */
static bool agree_with_stated_type(struct assembly *a)
{
    const struct hlo_type *stated = a->statement->type;
    if (!stated)
        return true;
    if (stated->is_tuple != a->result.type->is_tuple || stated->leaves != a->result.type->leaves)
        return refuse(a, "its shape is not that of its operands", "correct the shape, or leave it out");
    for (int i = 0; i < stated->leaves; i++) {
        struct shape written = hlo_leaf(stated, i)->shape, found = hlo_leaf(a->result.type, i)->shape;
        if (!shape_equal(written, found))
            return refuse(a,
                          arena_printf(a->parsed->scratch, "its shape has %s, but its operands make that %s",
                                       shape_text(a->parsed->scratch, written),
                                       shape_text(a->parsed->scratch, found)),
                          "correct the shape, or leave it out");
    }
    a->result.type = stated;
    return true;
}

static bool assemble_tuple(struct assembly *a)
{
    struct hlo_type type = operand_types(a);
    if (type.depth > MAX_NESTING)
        return refuse_nesting(a->parsed->diag, a->statement->place, "tuples");
    if (!start_result(a, COPY(a->parsed->arena, struct hlo_type, &type, 1)))
        return false;
    gather_leaves(a, a->result.leaves);
    return agree_with_stated_type(a);
}

static bool assemble_element(struct assembly *a)
{
    const struct statement *s = a->statement;
    const char *text = statement_attribute(s, "index");
    if (s->operands.count != 1 || !a->operands->type->is_tuple || !text)
        return refuse(a, "it takes one tuple and an index",
                      "an op with one result needs no get-tuple-element");
    struct hlo_scan scan = scan_text(a->parsed->scratch, a->parsed->diag, text, s->place);
    int64_t index;
    if (!scan_int(&scan, &index) || !scan_end(&scan))
        return false;
    if (index < 0 || index >= a->operands->type->count)
        return refuse(a, arena_printf(a->parsed->scratch, "its tuple has no element %" PRId64, index),
                      "elements are numbered from 0");
    const struct hlo_type *element = &a->operands->type->elements[index];
    a->result = (struct binding){element, a->operands->leaves + element->first_leaf, NULL};
    if (!element->is_tuple && !a->result.leaves[0]->annotation.text)
        a->result.leaves[0]->annotation = (struct annotation){leaf_text(s->annotations, 0), s->place};
    return agree_with_stated_type(a);
}

static bool assemble_alias(struct assembly *a)
{
    if (a->statement->operands.count == 0)
        return refuse(a, "it needs an operand", "add one");
    a->result = a->operands[0];
    return a->result.started || agree_with_stated_type(a);
}

static int usual_result_count(enum op op, int operands)
{
    if (op == OP_REDUCE || op == OP_REDUCE_WINDOW || op == OP_SCATTER)
        return operands / 2;
    if (op == OP_SORT || op == OP_OPT_BARRIER)
        return operands;
    if (op == OP_TOPK || op == OP_RNG_BIT_GENERATOR)
        return 2;
    return op == OP_BATCH_NORM_TRAINING || op == OP_BATCH_NORM_GRAD ? 3 : 1;
}

/* Sets `type` to that of the instruction's new results. */
static bool infer(struct assembly *a, struct instr *instr, const struct hlo_type *returned,
                  const struct hlo_type **type)
{
    struct arena *arena = a->parsed->arena;
    bool is_passed_on = instr->op == OP_CALL || instr->region_count > 0;
    *type = is_passed_on ? returned : NULL;
    if (instr->op == OP_OPT_BARRIER && a->statement->operands.count == 1)
        *type = a->operands->type;
    if (*type && !count_passed(a, *type))
        return false;
    instr->result_count = *type ? (*type)->leaves : usual_result_count(instr->op, instr->operand_count);
    instr->results = NEW(a->parsed->unfinished, struct value, instr->result_count);
    for (int i = 0; i < instr->result_count; i++)
        instr->results[i] = (struct value){.instr = instr, .index = i};
    if (!instr_check(arena, instr, a->parsed->diag))
        return false;
    if (!*type) {
        struct hlo_type flat = hlo_flat(arena, instr->results, instr->result_count);
        *type = COPY(arena, struct hlo_type, &flat, 1);
    }
    return true;
}

static bool takes_tuples(enum op op)
{
    return op == OP_CALL || op == OP_WHILE || op == OP_CONDITIONAL || op == OP_OPT_BARRIER ||
           op == OP_CUSTOM_CALL || op == OP_UNKNOWN;
}

static bool has_token(const struct instr *instr)
{
    bool found = false;
    for (int i = 0; i < instr->operand_count; i++)
        found |= instr->operands[i]->shape.type->kind == DTYPE_TOKEN;
    return found;
}

static void keep_form(struct assembly *a, struct instr *instr, const struct hlo_type *type)
{
    const struct statement *s = a->statement;
    struct hlo_form form = {operand_types(a), *type, NULL};
    if (s->callees.count > 0)
        form.applied_name = arena_printf(a->parsed->arena, "%s", s->callees.at->name);
    instr->hlo = COPY(a->parsed->arena, struct hlo_form, &form, 1);
    /* Infeed, outfeed, send and recv are all ordered by tokens. */
    instr->has_side_effect |= instr->op == OP_UNKNOWN && has_token(instr);
}

static bool assemble_op(struct assembly *a)
{
    const struct statement *s = a->statement;
    for (int i = 0; i < s->operands.count; i++)
        if (a->operands[i].type->is_tuple && !takes_tuples(s->op))
            return refuse(a,
                          arena_printf(a->parsed->scratch, "its operand '%s' is a tuple", s->operands.at[i]),
                          "pick one of its arrays with get-tuple-element");
    const struct hlo_type *type = s->type, *returned = NULL;
    struct instr *instr = type ? assembly_instr(a, s->op, type) : new_instr(a, s->op, 0);
    instr->target =
        s->op == OP_UNKNOWN && !s->target ? arena_printf(a->parsed->arena, "%s", s->opcode) : s->target;
    instr->rule_text = s->rule_text;
    instr->has_side_effect = s->has_side_effect;
    if (!instr->target && (s->op == OP_CUSTOM_CALL || s->op == OP_MATH))
        return refuse(a, "it needs a target", "add custom_call_target");
    if ((s->op == OP_REDUCE || s->op == OP_REVERSE) && !statement_attribute(s, "dimensions"))
        return refuse(a, "it needs dimensions", "list the dimensions that it works along");
    if (type && a->parsed->is_optimised)
        assemble_conversions(a, instr);
    if (!assemble_attributes(a, instr) || !assemble_callees(a, instr, &returned) ||
        (!type && !infer(a, instr, returned, &type)))
        return false;
    if (s->op == OP_CUSTOM_CALL || s->op == OP_UNKNOWN)
        keep_form(a, instr, type);
    return assemble_manual(a, instr) && assembly_place(a, instr, type);
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) > strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* An asynchronous op is taken to run where it is awaited. */
static bool assemble_done(struct assembly *a)
{
    const struct assembly *started = a->operands->started;
    struct statement whole = *started->statement;
    whole.opcode = arena_strndup(a->parsed->scratch, whole.opcode, strlen(whole.opcode) - strlen("-start"));
    whole.op = strcmp(whole.opcode, "async") == 0 || strcmp(whole.opcode, "fusion") == 0
                   ? OP_CALL
                   : op_find(whole.opcode, strlen(whole.opcode));
    whole.name = a->statement->name;
    whole.type = a->statement->type;
    whole.annotations = a->statement->annotations;
    a->statement = COPY(a->parsed->scratch, struct statement, &whole, 1);
    a->operands = started->operands;
    return assemble_statement(a);
}

/* Shapes are static, so it is a constant. */
static bool assemble_dimension_size(struct assembly *a)
{
    struct statement constant = *a->statement;
    const char *text = statement_attribute(a->statement, "dimensions");
    long dimension = text ? strtol(text + (*text == '{'), NULL, 10) : -1;
    if (constant.operands.count != 1 || dimension < 0 || dimension >= a->operands->type->shape.rank)
        return refuse(a, "it takes an array and one of its dimensions", "write dimensions={0} for the first");
    constant.op = OP_CONSTANT;
    constant.operands.count = 0;
    constant.literal = arena_printf(a->parsed->scratch, "%" PRId64, a->operands->type->shape.size[dimension]);
    a->statement = COPY(a->parsed->scratch, struct statement, &constant, 1);
    return assemble_leaves(a);
}

/* The opcodes without a row in the op table. */
static bool assemble_other(struct assembly *a)
{
    const char *opcode = a->statement->opcode;
    bool is_awaiting = a->statement->operands.count == 1 && a->operands->started;
    if (strcmp(opcode, "get-tuple-element") == 0)
        return assemble_element(a);
    if (strcmp(opcode, "tuple") == 0)
        return assemble_tuple(a);
    if (strcmp(opcode, "domain") == 0 || strcmp(opcode, "add-dependency") == 0 ||
        (is_awaiting && ends_with(opcode, "-update")))
        return assemble_alias(a);
    if (strcmp(opcode, "get-dimension-size") == 0)
        return assemble_dimension_size(a);
    if (is_awaiting && ends_with(opcode, "-done"))
        return assemble_done(a);
    if (!ends_with(opcode, "-start"))
        return assemble_op(a);
    static const struct hlo_type nothing = {.is_tuple = true};
    a->result = (struct binding){&nothing, NULL, COPY(a->parsed->scratch, struct assembly, a, 1)};
    return true;
}

bool assemble_statement(struct assembly *a)
{
    const struct statement *s = a->statement;
    if (s->op == OP_PARAMETER || s->op == OP_CONSTANT)
        return assemble_leaves(a);
    bool picks_one = s->op == OP_UNKNOWN && strcmp(s->opcode, "get-tuple-element") == 0;
    for (int i = 0; i < s->operands.count && !picks_one; i++)
        if (!count_passed(a, a->operands[i].type))
            return false;
    if (s->op == OP_UNKNOWN)
        return assemble_other(a);
    if (s->op == OP_CUSTOM_CALL && is_partitioner_call(s))
        return assemble_partitioner_call(a);
    bool has_one_operand = s->operands.count == 1,
         is_of_tuple = has_one_operand && a->operands->type->is_tuple;
    if (s->op == OP_COPY && is_of_tuple)
        return assemble_alias(a);
    if (s->op == OP_BITCAST && has_one_operand && !is_of_tuple && s->type && !s->type->is_tuple &&
        shape_elements(s->type->shape) == shape_elements(a->operands->type->shape) &&
        s->type->shape.type->bits == a->operands->type->shape.type->bits)
        return assemble_bitcast(a);
    return assemble_op(a);
}
