/* Writes one instruction as HLO. */
#include <string.h>

#include "shardplan/ops/kernel.h"
#include "shardplan/write/hlo.h"

bool hlo_refuse(struct hlo_scope *scope, const struct instr *instr, const char *what, const char *hint)
{
    struct diag *diag = scope->writer->diag;
    return diag_error(diag, instr->place, "'%s' cannot be written as HLO: %s", instr->name, what) ||
           diag_hint(diag, "%s", hint);
}

static void end_helper(struct hlo_scope *scope, spec s, int rank)
{
    if (scope->is_planned) {
        text_put(&scope->out, ", sharding=");
        write_xla_sharding(&scope->out, scope->writer->plan->setup->mesh, s, rank);
    }
    text_put(&scope->out, "\n");
}

void hlo_write_callees(struct hlo_scope *scope, const struct instr *instr, const char *const *names)
{
    int count = instr->region_count + instr->applied_count;
    bool is_list = count > 0 && callees_are_listed(instr);
    for (int i = 0; i < count; i++)
        if (is_list && i > 0)
            text_printf(&scope->out, ", %%%s", names[i]);
        else
            text_printf(&scope->out, ", %s=%s%%%s", callee_attribute(instr, i), is_list ? "{" : "", names[i]);
    text_put(&scope->out, is_list ? "}" : "");
}

static void write_metadata(struct text *out, const struct instr *instr)
{
    const char *label = instr->result_count > 0 ? instr->results->label : NULL;
    if (!label && !instr->user_source.file)
        return;
    text_put(out, ", metadata={");
    if (label) {
        text_put(out, "op_name=");
        hlo_quote(out, label);
    }
    if (instr->user_source.file) {
        text_put(out, label ? " source_file=" : "source_file=");
        hlo_quote(out, instr->user_source.file);
        text_printf(out, " source_line=%d", instr->user_source.line);
    }
    text_put(out, "}");
}

static void write_custom_call_attributes(struct text *out, const struct instr *instr)
{
    const char *frontend = instr_extra(instr, "frontend_attributes");
    int batch = (int)attr_int(instr, ATTR_NUM_BATCH_DIMS, -1);
    text_put(out, ", custom_call_target=");
    hlo_quote(out, instr->target);
    text_put(out, instr->has_side_effect ? ", custom_call_has_side_effect=true" : "");
    if (batch >= 0)
        text_printf(out, ", frontend_attributes={num_batch_dims=\"%d\"%s", batch,
                    frontend && frontend[0] == '{' && frontend[1] != '}'
                        ? arena_printf(out->arena, ",%s", frontend + 1)
                        : "}");
    else if (frontend)
        text_printf(out, ", frontend_attributes=%s", frontend);
}

static void write_attributes(struct hlo_scope *scope, const struct instr *instr)
{
    bool is_custom = instr->op == OP_CUSTOM_CALL;
    EACH (row, op_info(instr->op)->attrs) {
        const char *text = is_custom ? NULL : attribute_text(scope->writer->arena, instr, row);
        if (!text && row->usual && !instr_extra(instr, row->name))
            text = row->usual;
        if (text)
            text_printf(&scope->out, ", %s=%s", row->name, text);
    }
    if (is_custom)
        write_custom_call_attributes(&scope->out, instr);
    EACH (extra, instr->extras)
        if (strcmp(extra->name, "sharding") != 0 &&
            !(is_custom && strcmp(extra->name, "frontend_attributes") == 0))
            text_printf(&scope->out, ", %s=%s", extra->name, extra->text);
    write_metadata(&scope->out, instr);
}

void hlo_end_instr(struct hlo_scope *scope, const struct instr *instr, const struct hlo_type *type,
                   struct value *const *leaves)
{
    write_metadata(&scope->out, instr);
    hlo_end(scope, type, leaves);
}

/* A constant with one number for all its elements is a broadcast of it. */
static bool write_constant(struct hlo_scope *scope, const struct instr *instr)
{
    struct value *value = instr->results;
    struct hlo_type type = hlo_array(value->shape),
                    scalar = hlo_array((struct shape){.type = value->shape.type});
    const char *literal = literal_text(scope->writer->arena, instr), *element = NULL;
    if (!literal && scope->writer->plan->graph->format != FORMAT_HLO)
        return hlo_refuse(scope, instr, "it has no literal",
                          "give the constant a \"literal\"; one number will do for all its elements");
    if (literal && value->shape.type->kind == DTYPE_COMPLEX && !strchr("({", *literal))
        literal = arena_printf(scope->writer->arena, "(%s, 0)", literal);
    if (literal && value->shape.rank > 0 && *literal != '{') {
        element = hlo_start_helper(scope, "element", &scalar, false);
        text_printf(&scope->out, "constant(%s)", literal);
        end_helper(scope, SPEC_WHOLE, 0);
    }
    hlo_start(scope, value->name, &type, &value);
    if (element)
        text_printf(&scope->out, "broadcast(%%%s), dimensions={}", element);
    else
        text_printf(&scope->out, "constant(%s)", literal ? literal : "{...}");
    hlo_end_instr(scope, instr, &type, &value);
    return true;
}

/* HLO's broadcast only adds dimensions, so one that grows from 1 is dropped first. Returns the broadcast that
 * is left to write, and the name of its operand. */
static const struct instr *without_growth(struct hlo_scope *scope, const struct instr *instr,
                                          const char **operand)
{
    struct shape from = instr->operands[0]->shape;
    struct ints dimensions = attr_ints(instr, ATTR_DIMENSIONS);
    int64_t sizes[MAX_RANK], kept[MAX_RANK];
    int rank = 0;
    spec s = SPEC_WHOLE;
    for (int d = 0; d < from.rank; d++) {
        if (from.size[d] != instr->results->shape.size[dimensions.at[d]])
            continue;
        struct axis_list axes = spec_axes(hlo_spec_of(scope, instr->operands[0]), d);
        for (int i = 0; i < axes.count; i++)
            s = spec_append(s, rank, axes.at[i]);
        sizes[rank] = from.size[d];
        kept[rank++] = dimensions.at[d];
    }
    if (rank == from.rank)
        return instr;
    struct hlo_type type = hlo_array((struct shape){from.type, rank, sizes});
    const char *squeezed = hlo_start_helper(scope, "squeezed", &type, false);
    text_printf(&scope->out, "reshape(%s)", *operand);
    end_helper(scope, s, rank);
    *operand = arena_printf(scope->writer->arena, "%%%s", squeezed);
    struct instr *rest = instr_copy(scope->writer->arena, instr);
    attr_set(scope->writer->arena, rest, ATTR_DIMENSIONS, kept, rank);
    return rest;
}

/* The names of the operands, in the tuples that the op takes them in. */
static const char *pack_operands(struct hlo_scope *scope, const struct instr *instr)
{
    struct arena *arena = scope->writer->arena;
    struct hlo_type types =
        instr->hlo ? instr->hlo->operands : hlo_tuple_of(arena, instr->operands, instr->operand_count);
    if (instr->op == OP_OPT_BARRIER && instr->operand_count != 1)
        return arena_printf(arena, "%%%s", hlo_pack(scope, &types, instr->operands, false));
    struct text names = {.arena = arena};
    for (int i = 0; i < types.count; i++)
        text_printf(
            &names, "%s%%%s", i ? ", " : "",
            hlo_pack(scope, &types.elements[i], instr->operands + types.elements[i].first_leaf, false));
    return text_string(&names);
}

static const char *opcode(const struct instr *instr)
{
    if (instr->op == OP_RESHARD || instr->op == OP_CONSTRAINT)
        return "copy";
    return instr->op == OP_UNKNOWN ? instr->target : op_info(instr->op)->name;
}

/* XLA will not repeat a side effect on every device. */
static const char *placement(const struct hlo_scope *scope, const struct instr *instr)
{
    bool is_whole = true;
    for (int i = 0; i < instr->result_count; i++)
        is_whole &= hlo_spec_of(scope, &instr->results[i]) == SPEC_WHOLE;
    if (instr_extra(instr, "sharding") || !scope->is_planned)
        return instr_extra(instr, "sharding");
    bool has_effect = instr->op == OP_CUSTOM_CALL && instr->has_side_effect &&
                      placement_destination(instr) == NO_DESTINATION;
    return has_effect && is_whole ? "{maximal device=0}" : NULL;
}

static bool write_op(struct hlo_scope *scope, const struct instr *instr)
{
    struct arena *arena = scope->writer->arena;
    const char **callees = NEW(arena, const char *, instr->applied_count);
    for (int i = 0; i < instr->applied_count; i++)
        if (!(callees[i] = hlo_applied_name(scope->writer, instr->applied[i])))
            return false;
    struct hlo_type type = result_type(arena, instr);
    struct value **results = hlo_results(arena, instr);
    const char *operands = pack_operands(scope, instr), *device = placement(scope, instr);
    const struct instr *written = instr->op == OP_BROADCAST ? without_growth(scope, instr, &operands) : instr;
    const char *name = hlo_start(scope, instr->name, &type, results);
    text_printf(&scope->out, "%s(%s)", opcode(instr), operands);
    hlo_write_callees(scope, instr, callees);
    write_attributes(scope, written);
    if (device)
        text_printf(&scope->out, ", sharding=%s\n", device);
    else
        hlo_end(scope, &type, results);
    hlo_unpack(scope, name, &type, results);
    return true;
}

bool hlo_write_instr(struct hlo_scope *scope, const struct instr *instr)
{
    if (instr->op == OP_MATH ||
        (instr->op == OP_UNKNOWN &&
         instr->target[strspn(instr->target, "abcdefghijklmnopqrstuvwxyz0123456789-_")]))
        return hlo_refuse(scope, instr,
                          arena_printf(scope->writer->arena, "HLO has no op '%s'", instr->target),
                          "plan the StableHLO program itself, and use --emit stablehlo");
    if (!scope->is_planned && attr_ints(instr, ATTR_GROUP).count > 0 && !instr_extra(instr, "channel_id"))
        return hlo_refuse(scope, instr, "a collective within a shard_map needs a channel_id",
                          "plan the StableHLO program itself, and use --emit stablehlo");
    if (instr->op == OP_CONSTANT)
        return write_constant(scope, instr);
    if (instr->op == OP_MANUAL)
        return hlo_write_shard_map(scope, instr);
    return instr->region_count > 0 ? hlo_write_control_flow(scope, instr) : write_op(scope, instr);
}
