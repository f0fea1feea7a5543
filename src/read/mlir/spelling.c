/* The ops of StableHLO, MHLO, CHLO and Shardy, and which of the graph's each one is. */
#include <ctype.h>
#include <string.h>

#include "shardplan/base/suggest.h"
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

/* `names` are in the order of the graph's enum. */
static bool set_case(struct mlir_reader *reader, struct instr *instr, enum attr_key key,
                     struct mlir_span value, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (mlir_is(mlir_keyword(value), names[i])) {
            set_number(reader, instr, key, i);
            return true;
        }
    return diag_error(reader->diag, instr->place, "this %s is of no known kind", instr_op_name(instr)) ||
           diag_hint(reader->diag, "name one, such as %s or %s", names[0], names[count - 1]);
}

static bool read_compare(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    static const char *const directions[] = {"EQ", "NE", "GE", "GT", "LE", "LT"};
    /* HLO leaves out the other types of comparison, which follow from the operands. */
    EACH (attribute, op->attributes)
        if (mlir_is(mlir_keyword(attribute->value), "TOTALORDER"))
            add_extra(reader, instr, "type", "TOTALORDER");
    return set_case(reader, instr, ATTR_DIRECTION, mlir_setting_or_first(op, "comparison_direction"),
                    directions, COUNT(directions));
}

static bool read_fft(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    static const char *const types[] = {"FFT", "IFFT", "RFFT", "IRFFT"};
    return set_case(reader, instr, ATTR_FFT_TYPE, mlir_setting(reader, op, "fft_type", "type"), types,
                    COUNT(types));
}

/* ranges := `[` (start `:` limit (`:` stride)?),* `]` */
static bool read_slice(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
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
static bool read_sort(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    (void)op;
    int64_t dimension = attr_int(instr, ATTR_DIMENSIONS, -1);
    set_number(reader, instr, ATTR_DIMENSIONS, dimension < 0 ? dimension + operand_rank(instr) : dimension);
    return true;
}

/* The older `dot` is a product of vectors or matrices. */
static bool read_plain_dot(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    (void)op;
    set_number(reader, instr, ATTR_LHS_CONTRACTING_DIMS, operand_rank(instr) - 1);
    set_number(reader, instr, ATTR_RHS_CONTRACTING_DIMS, 0);
    return true;
}

/* The older `broadcast` adds dimensions in front. */
static bool read_plain_broadcast(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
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
static bool read_format(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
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
static bool read_generator(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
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
static bool read_math(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    instr->target = mlir_string(reader->arena, op->name);
    for (int i = 0; i < instr->operand_count && instr->result_count; i++)
        if (!shape_same_sizes(instr->operands[i]->shape, instr->results->shape))
            instr->op = OP_UNKNOWN;
    return true;
}

/* An op of unknown meaning is there for its effect if it has no result, or if it takes a token. */
static bool read_unknown(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    instr->target = mlir_string(reader->arena, op->name);
    instr->has_side_effect = instr->result_count == 0;
    for (int i = 0; i < instr->operand_count; i++)
        instr->has_side_effect |= instr->operands[i]->shape.type->kind == DTYPE_TOKEN;
    return true;
}

static bool read_result_marks(struct mlir_reader *reader, struct mlir_span shardings, struct instr *instr)
{
    struct mark *marks = NEW(reader->scratch, struct mark, instr->result_count);
    if (!mlir_shardy_marks(reader, shardings, instr->place, marks, instr->result_count))
        return false;
    for (int i = 0; i < instr->result_count; i++)
        instr->results[i].mark = marks[i];
    return true;
}

static bool read_constraint(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    return read_result_marks(reader, mlir_setting_or_first(op, "sharding"), instr);
}

static bool read_manual(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    struct mark *marks = NEW(reader->arena, struct mark, instr->operand_count);
    instr->operand_marks = marks;
    return mlir_shardy_marks(reader, mlir_find(&op->attributes, "in_shardings"), op->place, marks,
                             instr->operand_count) &&
           read_result_marks(reader, mlir_find(&op->attributes, "out_shardings"), instr);
}

/* Before Shardy, a constraint was a custom call. */
static void make_constraint(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    instr->op = OP_CONSTRAINT;
    instr->target = NULL;
    struct mlir_span open = mlir_unquoted(mlir_find(&op->attributes, "backend_config"));
    struct mark *mark = &instr->results->mark;
    if (mlir_starts(open, "unspecified_dims=") && mark->text && *mark->text == '{')
        mark->text = arena_printf(reader->arena, "%s %.*s", mark->text, SPAN(open));
}

/* An op of MHLO or CHLO that was saved as a custom call or a composite keeps its meaning. */
static bool unwrap(struct mlir_reader *reader, const struct mlir_op *op, struct mlir_span name,
                   struct mlir_span attributes, struct instr *instr)
{
    if (!mlir_starts(name, "mhlo.") && !mlir_starts(name, "chlo."))
        return true;
    const struct mlir_spelling *spelling = mlir_spelling(reader, name);
    bool is_function =
        op_has(spelling->op, TRAIT_ELEMENTWISE) && (!spelling->read || spelling->op == OP_MATH);
    if (!is_function && spelling->op != OP_TOPK && spelling->op != OP_RAGGED_DOT)
        return true;
    struct mlir_op wrapped = {.name = name, .place = op->place};
    struct mlir_parser parser = mlir_reread(reader->parser, attributes);
    instr->op = spelling->op;
    instr->target = NULL;
    return (!attributes.at || mlir_parse_dictionary(&parser, &wrapped.attributes)) &&
           mlir_read_settings(reader, &wrapped, instr) &&
           (!spelling->read || spelling->read(reader, &wrapped, instr));
}

static bool read_custom_call(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    struct mlir_span target = mlir_symbol(op, "call_target_name");
    if (!target.at)
        return diag_error(reader->diag, op->place, "this custom call has no target") ||
               diag_hint(reader->diag, "write it as stablehlo.custom_call @target(...)");
    if (mlir_is(target, "SPMDFullToShardShape"))
        return diag_error(reader->diag, op->place, "this shard_map was lowered for GSPMD") ||
               diag_hint(reader->diag,
                         "give the program as HLO, or export it with jax_use_shardy_partitioner set");
    instr->target = mlir_string(reader->arena, target);
    instr->has_side_effect = mlir_is(mlir_find(&op->attributes, "has_side_effect"), "true");
    struct mlir_span rule = mlir_setting(reader, op, "sdy.sharding_rule", "xla.sdy.sharding_rule");
    if (rule.at)
        instr->rule_text = mlir_string(reader->arena, rule);
    if (mlir_is(target, "Sharding") && instr->result_count == 1)
        make_constraint(reader, op, instr);
    return unwrap(reader, op, target, mlir_find(&op->attributes, "mhlo.attributes"), instr);
}

static bool read_composite(struct mlir_reader *reader, const struct mlir_op *op, struct instr *instr)
{
    return unwrap(reader, op, mlir_unquoted(mlir_setting_or_first(op, "name")),
                  mlir_find(&op->attributes, "composite_attributes"), instr);
}

/* An elementwise op that has HLO's name needs no row. */
static const struct mlir_spelling spellings[] = {
    {"after_all", .op = OP_AFTER_ALL},
    {"all_gather", .op = OP_ALL_GATHER},
    {"all_reduce", .op = OP_ALL_REDUCE},
    {"all_to_all", .op = OP_ALL_TO_ALL},
    {"batch_norm_grad", .op = OP_BATCH_NORM_GRAD},
    {"batch_norm_inference", .op = OP_BATCH_NORM_INFERENCE},
    {"batch_norm_training", .op = OP_BATCH_NORM_TRAINING},
    {"bitcast", .op = OP_BITCAST},
    {"bitcast_convert", .op = OP_BITCAST_CONVERT},
    {"broadcast", OP_BROADCAST, .read = read_plain_broadcast},
    {"broadcast_in_dim", .op = OP_BROADCAST},
    {"case", .op = OP_CONDITIONAL},
    {"cholesky", .op = OP_CHOLESKY},
    {"collective_permute", .op = OP_COLLECTIVE_PERMUTE},
    {"compare", OP_COMPARE, .read = read_compare},
    {"composite", OP_CALL, .read = read_composite},
    {"concatenate", .op = OP_CONCATENATE},
    {"constant", OP_CONSTANT, .read = mlir_read_constant},
    {"convolution", OP_CONVOLUTION, .read = mlir_read_convolution},
    {"create_token", .op = OP_AFTER_ALL},
    {"custom_call", OP_CUSTOM_CALL, .read = read_custom_call},
    {"dot", OP_DOT, .read = read_plain_dot},
    {"dot_general", .op = OP_DOT},
    {"dynamic_broadcast_in_dim", OP_BROADCAST, .ends_with_shape = true},
    {"dynamic_iota", OP_IOTA, .ends_with_shape = true},
    {"dynamic_reshape", OP_RESHAPE, .ends_with_shape = true},
    {"dynamic_slice", .op = OP_DYNAMIC_SLICE},
    {"dynamic_update_slice", .op = OP_DYNAMIC_UPDATE_SLICE},
    {"fft", OP_FFT, .read = read_fft},
    {"fusion", .op = OP_CALL},
    {"gather", .op = OP_GATHER},
    {"if", .op = OP_CONDITIONAL},
    {"iota", .op = OP_IOTA},
    {"optimization_barrier", .op = OP_OPT_BARRIER},
    {"pad", .op = OP_PAD},
    {"partition_id", .op = OP_PARTITION_ID},
    {"ragged_dot", .op = OP_RAGGED_DOT},
    {"reduce", .op = OP_REDUCE},
    {"reduce_precision", OP_REDUCE_PRECISION, .read = read_format},
    {"reduce_scatter", .op = OP_REDUCE_SCATTER},
    {"reduce_window", .op = OP_REDUCE_WINDOW},
    {"replica_id", .op = OP_REPLICA_ID},
    {"reshape", .op = OP_RESHAPE},
    {"return", .op = OP_RETURN},
    {"reverse", .op = OP_REVERSE},
    {"rng", OP_RNG, read_generator, .ends_with_shape = true},
    {"rng_bit_generator", OP_RNG_BIT_GENERATOR, .read = read_generator},
    {"scatter", .op = OP_SCATTER},
    {"select_and_scatter", .op = OP_SELECT_AND_SCATTER},
    {"slice", OP_SLICE, .read = read_slice},
    {"sort", OP_SORT, .read = read_sort},
    {"top_k", .op = OP_TOPK},
    {"topk", .op = OP_TOPK},
    {"transpose", .op = OP_TRANSPOSE},
    {"triangular_solve", .op = OP_TRIANGULAR_SOLVE},
    {"uniform_dequantize", .op = OP_CONVERT},
    {"uniform_quantize", .op = OP_CONVERT},
    {"while", .op = OP_WHILE},

    /* These have no rule, and are here so as not to be taken for slips of the pen. */
    {"collective_broadcast", OP_UNKNOWN, .read = read_unknown},
    {"dynamic_conv", OP_UNKNOWN, .read = read_unknown},
    {"dynamic_gather", OP_UNKNOWN, .read = read_unknown},
    {"dynamic_pad", OP_UNKNOWN, .read = read_unknown},
    {"real_dynamic_slice", OP_UNKNOWN, .read = read_unknown},
    {"recv", OP_UNKNOWN, .read = read_unknown},
    {"send", OP_UNKNOWN, .read = read_unknown},

    {"arith.constant", OP_CONSTANT, .read = mlir_read_constant},
    {"call", .op = OP_CALL},
    {"func.call", .op = OP_CALL},
    {"func.return", .op = OP_RETURN},
    {"sdy.constant", OP_CONSTANT, .read = mlir_read_constant},
    {"sdy.manual_computation", OP_MANUAL, .read = read_manual},
    {"sdy.named_computation", .op = OP_CALL},
    {"sdy.propagation_barrier", .op = OP_CONSTRAINT},
    {"sdy.reshard", OP_CONSTRAINT, .read = read_constraint},
    {"sdy.return", .op = OP_RETURN},
    {"sdy.sharding_constraint", OP_CONSTRAINT, .read = read_constraint},
};

/* Elementwise functions of CHLO that HLO has no opcode for; so is each of its `broadcast_` ops. */
static const char *const functions[] = {
    "atan",      "bessel_i1e", "conj",       "constant_like",     "digamma", "erf_inv",
    "erfc",      "is_inf",     "is_neg_inf", "is_pos_inf",        "lgamma",  "next_after",
    "polygamma", "square",     "zeta",       "_asin_acos_kernel",
};

static const struct mlir_spelling math = {"", OP_MATH, .read = read_math};
static const struct mlir_spelling unknown = {"", OP_UNKNOWN, .read = read_unknown};

struct mlir_span mlir_short_name(struct mlir_span name)
{
    static const char *const dialects[] = {"stablehlo.", "mhlo.", "chlo."};
    for (int i = 0; i < COUNT(dialects); i++)
        if (mlir_starts(name, dialects[i]))
            return (struct mlir_span){name.at + strlen(dialects[i]), name.end};
    return name;
}

static const char *mlir_name_of(struct arena *arena, enum op op)
{
    char *name = arena_printf(arena, "%s", op_info(op)->name);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static const struct mlir_spelling *find_spelling(struct arena *arena, struct mlir_span full_name)
{
    struct mlir_span name = mlir_short_name(full_name);
    for (int i = 0; i < COUNT(spellings); i++)
        if (mlir_is(name, spellings[i].name))
            return &spellings[i];
    for (int i = 0; i < COUNT(functions); i++)
        if (mlir_is(name, functions[i]))
            return &math;
    for (enum op op = 0; op < OP_MATH; op++)
        if (op_has(op, TRAIT_ELEMENTWISE) && mlir_is(name, mlir_name_of(arena, op)))
            return COPY(arena, struct mlir_spelling, &(struct mlir_spelling){.op = op}, 1);
    return mlir_starts(full_name, "chlo.broadcast_") ? &math : &unknown;
}

static const char *near_miss(struct arena *arena, struct mlir_span name)
{
    VEC(const char *) names = {0};
    for (int i = 0; i < COUNT(spellings); i++)
        PUSH(arena, names, spellings[i].name);
    for (enum op op = 0; op < OP_MATH; op++)
        if (op_has(op, TRAIT_ELEMENTWISE))
            PUSH(arena, names, mlir_name_of(arena, op));
    return suggest(mlir_string(arena, name), names.at, names.count);
}

const struct mlir_spelling *mlir_spelling(struct mlir_reader *reader, struct mlir_span name)
{
    const struct mlir_spelling **known = (void *)map_slot(&reader->spellings, name.at, mlir_length(name));
    if (*known)
        return *known;
    *known = find_spelling(reader->scratch, name);
    bool is_suspect = *known == &unknown && mlir_starts(name, "stablehlo.");
    const char *meant = is_suspect ? near_miss(reader->scratch, mlir_short_name(name)) : NULL;
    if (meant)
        diag_warn(reader->diag, "unknown-op", NULL, "unknown op '%.*s'; did you mean 'stablehlo.%s'?",
                  SPAN(name), meant);
    return *known;
}
