/* What the table of attributes cannot say of an op. */
#include <ctype.h>
#include <string.h>

#include "shardplan/ops/hlo.h"
#include "shardplan/read/mlir_lower.h"

static void set_number(struct mlir_reader *reader, struct instr *instr, enum attr_key key, int64_t number)
{
    attr_set(reader->arena, instr, key, &number, 1);
}

static void add_extra(struct mlir_reader *reader, struct instr *instr, const char *name, const char *text)
{
    PUSH(reader->arena, instr->extras, (struct extra){name, text});
}

static int operand_rank(const struct instr *instr)
{
    return instr->operand_count ? instr->operands[0]->shape.rank : 0;
}

/* StableHLO has the words of HLO's attribute of this name. */
static bool set_case(struct mlir_reader *reader, struct instr *instr, const char *name,
                     struct mlir_span value)
{
    const struct op_attr *attr = op_attr_find(instr->op, name);
    int word = op_attr_word(attr, mlir_string(reader->scratch, mlir_keyword(value)));
    set_number(reader, instr, attr->key, word);
    return word >= 0 ||
           diag_error(reader->diag, instr->place, "this %s is of no known kind", instr_op_name(instr)) ||
           diag_hint(reader->diag, "name one, such as %s or %s", attr->words[0], attr->words[1]);
}

bool mlir_read_compare(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    /* HLO leaves out the other types of comparison, which follow from the operands. */
    EACH (attribute, op->attributes)
        if (mlir_is(mlir_keyword(attribute->value), "TOTALORDER"))
            add_extra(reader, instr, "type", "TOTALORDER");
    return set_case(reader, instr, "direction", mlir_setting_or_first(op, "comparison_direction"));
}

bool mlir_read_fft(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    return set_case(reader, instr, "fft_type", mlir_setting(reader, op, "fft_type", "type"));
}

/* ranges := `[` (start `:` limit (`:` stride)?),* `]` */
bool mlir_read_slice(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    struct mlir_span ranges = mlir_find(&op->attributes, "");
    if (!ranges.at)
        return true;
    struct mlir_parser parser = mlir_reread(reader->parser, ranges);
    int64_t starts[MAX_RANK], limits[MAX_RANK], strides[MAX_RANK];
    int rank = 0;
    if (!mlir_expect(&parser, "["))
        return false;
    for (bool more = !mlir_sees(&parser, "]"); more; more = ++rank < MAX_RANK && mlir_accept(&parser, ",")) {
        strides[rank] = 1;
        if (!mlir_number(&parser, &starts[rank]) || !mlir_expect(&parser, ":") ||
            !mlir_number(&parser, &limits[rank]) ||
            (mlir_accept(&parser, ":") && !mlir_number(&parser, &strides[rank])))
            return false;
    }
    attr_set(reader->arena, instr, ATTR_SLICE_STARTS, starts, rank);
    attr_set(reader->arena, instr, ATTR_SLICE_LIMITS, limits, rank);
    attr_set(reader->arena, instr, ATTR_SLICE_STRIDES, strides, rank);
    return mlir_expect(&parser, "]");
}

/* The dimension counts from the end if it is negative, and is the last by default. */
bool mlir_read_sort(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    (void)op;
    int64_t dimension = attr_int(instr, ATTR_DIMENSIONS, -1);
    set_number(reader, instr, ATTR_DIMENSIONS, dimension < 0 ? dimension + operand_rank(instr) : dimension);
    return true;
}

/* The older `dot` is a product of vectors or matrices. */
bool mlir_read_plain_dot(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    (void)op;
    set_number(reader, instr, ATTR_LHS_CONTRACTING_DIMS, operand_rank(instr) - 1);
    set_number(reader, instr, ATTR_RHS_CONTRACTING_DIMS, 0);
    return true;
}

/* The older `broadcast` adds dimensions in front. */
bool mlir_read_plain_broadcast(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    (void)op;
    int64_t dimensions[MAX_RANK];
    int rank = operand_rank(instr), added = instr->result_count ? instr->results->shape.rank - rank : 0;
    for (int d = 0; d < rank; d++)
        dimensions[d] = added + d;
    attr_set(reader->arena, instr, ATTR_DIMENSIONS, dimensions, rank);
    return true;
}

/* format := `e` exponent bits `m` mantissa bits */
bool mlir_read_format(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    struct mlir_span format = mlir_find(&op->attributes, "format");
    const char *middle = mlir_starts(format, "e") ? memchr(format.at, 'm', mlir_length(format)) : NULL;
    if (middle) {
        add_extra(reader, instr, "exponent_bits",
                  mlir_string(reader->arena, (struct mlir_span){format.at + 1, middle}));
        add_extra(reader, instr, "mantissa_bits",
                  mlir_string(reader->arena, (struct mlir_span){middle + 1, format.end}));
    }
    return true;
}

/* THREE_FRY is HLO's rng_three_fry, and UNIFORM its rng_uniform. */
bool mlir_read_generator(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    const char *name = instr->op == OP_RNG ? "distribution" : "algorithm";
    struct mlir_span kind = mlir_setting(reader, op, arena_printf(reader->scratch, "rng_%s", name), name);
    if (!kind.at)
        return true;
    kind = mlir_keyword(kind);
    char *text = arena_printf(reader->arena, "rng_%.*s", SPAN(kind));
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    add_extra(reader, instr, name, text);
    return true;
}

/* A broadcasting op of CHLO is elementwise only if it broadcasts nothing. */
bool mlir_read_math(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    instr->target = mlir_string(reader->arena, op->name);
    for (int i = 0; i < instr->operand_count && instr->result_count; i++)
        if (!shape_same_sizes(instr->operands[i]->shape, instr->results->shape))
            instr->op = OP_UNKNOWN;
    return true;
}

/* An op of unknown meaning is there for its effect if it has no result, or if it takes a token. */
bool mlir_read_unknown(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    instr->target = mlir_string(reader->arena, op->name);
    if (mlir_starts(op->name, "sdy."))
        return diag_error(reader->diag, op->place,
                          "%s is from after Shardy's propagation, which has fixed every sharding",
                          instr->target) ||
               diag_hint(reader->diag, "plan the program as JAX lowers it, with lowered.as_text()");
    instr->has_side_effect = instr->result_count == 0;
    for (int i = 0; i < instr->operand_count; i++)
        instr->has_side_effect |= instr->operands[i]->shape.type->kind == DTYPE_TOKEN;
    return true;
}

static bool read_result_annotations(struct mlir_reader *reader, struct mlir_span shardings,
                                    struct instr *instr)
{
    struct annotation *annotations = NEW(reader->scratch, struct annotation, instr->result_count);
    if (!mlir_shardy_annotations(reader, shardings, instr->place, annotations, instr->result_count))
        return false;
    for (int i = 0; i < instr->result_count; i++)
        instr->results[i].annotation = annotations[i];
    return true;
}

bool mlir_read_constraint(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    return read_result_annotations(reader, mlir_setting_or_first(op, "sharding"), instr);
}

bool mlir_read_manual(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    struct annotation *annotations = NEW(reader->arena, struct annotation, instr->operand_count);
    instr->operand_annotations = annotations;
    return mlir_shardy_annotations(reader, mlir_find(&op->attributes, "in_shardings"), op->place, annotations,
                                   instr->operand_count) &&
           read_result_annotations(reader, mlir_find(&op->attributes, "out_shardings"), instr);
}

/* Before Shardy, a constraint was a custom call. */
static void make_constraint(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    instr->op = OP_CONSTRAINT;
    instr->target = NULL;
    struct mlir_span open = mlir_unquoted(mlir_find(&op->attributes, "backend_config"));
    struct annotation *annotation = &instr->results->annotation;
    if (mlir_starts(open, "unspecified_dims=") && annotation->text && *annotation->text == '{')
        annotation->text = arena_printf(reader->arena, "%s %.*s", annotation->text, SPAN(open));
}

/* jax.export writes them as six lists without names. */
static bool name_dimension_numbers(struct mlir_reader *reader, struct mlir_op *ragged_dot)
{
    static const char *const names[] = {"lhs_batching_dimensions",    "rhs_batching_dimensions",
                                        "lhs_contracting_dimensions", "rhs_contracting_dimensions",
                                        "lhs_ragged_dimensions",      "rhs_group_dimensions"};
    struct mlir_span lists = mlir_find(&ragged_dot->attributes, "ragged_dot_dimension_numbers");
    if (!mlir_starts(lists, "["))
        return true;
    struct mlir_parser parser = mlir_reread(reader->parser, lists);
    for (int i = 0; i < COUNT(names); i++) {
        if (!mlir_expect(&parser, i ? "," : "["))
            return false;
        mlir_peek(&parser);
        struct mlir_attribute list = {.name = mlir_span_of(names[i]), .value.at = parser.at};
        while (!strchr(",]", mlir_peek(&parser)))
            if (!mlir_skip(&parser))
                return false;
        list.value.end = MAX(parser.last, list.value.at);
        PUSH(reader->scratch, ragged_dot->attributes, list);
    }
    return mlir_expect(&parser, "]");
}

/* An op of MHLO or CHLO that was saved as a custom call or a composite keeps its meaning. */
static bool unwrap(struct mlir_reader *reader, const struct mlir_op *op, struct mlir_span name,
                   struct mlir_span attributes, struct instr *instr)
{
    if (!mlir_starts(name, "mhlo.") && !mlir_starts(name, "chlo."))
        return true;
    const struct mlir_opcode *opcode = mlir_opcode(reader, name);
    bool is_function = op_has(opcode->op, TRAIT_ELEMENTWISE) && (!opcode->read || opcode->op == OP_MATH);
    if (!is_function && opcode->op != OP_TOPK && opcode->op != OP_RAGGED_DOT)
        return true;
    struct mlir_op wrapped = {.name = name, .place = op->place};
    struct mlir_parser parser = mlir_reread(reader->parser, attributes);
    instr->op = opcode->op;
    instr->target = NULL;
    return (!attributes.at || mlir_parse_dictionary(&parser, &wrapped.attributes)) &&
           (instr->op != OP_RAGGED_DOT || name_dimension_numbers(reader, &wrapped)) &&
           mlir_read_settings(reader, &wrapped, instr) &&
           (!opcode->read || opcode->read(reader, &wrapped, instr));
}

/* What a kernel's row may read, as HLO has it. The config is a string, also where it is a dictionary. */
static void keep_config(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    struct mlir_span memory = mlir_setting(reader, op, "_xla_buffer_placement", NULL);
    if (memory.at)
        PUSH(reader->arena, instr->extras,
             (struct extra){"frontend_attributes",
                            arena_printf(reader->arena, "{_xla_buffer_placement=%.*s}", SPAN(memory))});
    struct mlir_span config = mlir_setting(reader, op, "mhlo.backend_config", "backend_config");
    if (!config.at || mlir_is(config, "\"\""))
        return;
    struct text text = {.arena = reader->arena};
    hlo_quote(&text, mlir_string(reader->scratch, config));
    PUSH(reader->arena, instr->extras, (struct extra){"backend_config", text_string(&text)});
}

bool mlir_read_custom_call(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    struct mlir_span target = mlir_symbol(op, "call_target_name");
    if (!target.at)
        return diag_error(reader->diag, op->place, "this custom call has no target") ||
               diag_hint(reader->diag, "write it as stablehlo.custom_call @target(...)");
    instr->target = mlir_string(reader->arena, target);
    instr->has_side_effect = mlir_is(mlir_find(&op->attributes, "has_side_effect"), "true");
    struct mlir_span rule = mlir_setting(reader, op, "sdy.sharding_rule", "xla.sdy.sharding_rule");
    if (rule.at)
        instr->rule_text = mlir_string(reader->arena, rule);
    if (mlir_is(target, "Sharding") && instr->result_count == 1)
        make_constraint(reader, op, instr);
    else if (!mlir_starts(target, "mhlo.") && !mlir_starts(target, "chlo."))
        keep_config(reader, op, instr);
    return unwrap(reader, op, target, mlir_find(&op->attributes, "mhlo.attributes"), instr);
}

bool mlir_read_composite(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    return unwrap(reader, op, mlir_unquoted(mlir_setting_or_first(op, "name")),
                  mlir_find(&op->attributes, "composite_attributes"), instr);
}
