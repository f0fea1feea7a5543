/* Writes computations: the entry, applied code, and the regions of loops and conditionals. */
#include <inttypes.h>
#include <string.h>

#include "shardplan/write/hlo.h"

struct hlo_type hlo_returned(struct arena *arena, const struct region *region)
{
    const struct instr *end = region_return(region);
    return end->operand_count == 1 ? hlo_array(end->operands[0]->shape)
                                   : hlo_tuple_of(arena, end->operands, end->operand_count);
}

static struct value_list joined(struct arena *arena, struct value *const *first, int count,
                                struct value_list rest)
{
    struct value_list all = {NEW(arena, struct value *, count + rest.count), count + rest.count,
                             count + rest.count};
    for (int i = 0; i < all.count; i++)
        all.at[i] = i < count ? first[i] : rest.at[i - count];
    return all;
}

static struct value **parameters_of(struct arena *arena, const struct region *region)
{
    struct value **values = NEW(arena, struct value *, region->parameter_count);
    for (int i = 0; i < region->parameter_count; i++)
        values[i] = region_parameter(region, i);
    return values;
}

static struct hlo_scope open_scope(struct hlo_writer *writer, const struct region *region,
                                   const struct hlo_type *result, bool is_planned)
{
    const struct value *root = result->is_tuple ? NULL : region_return(region)->operands[0];
    return (struct hlo_scope){writer, {.arena = writer->arena}, is_planned, {.arena = writer->arena}, root};
}

static void write_parameter(struct hlo_scope *scope, int number, const struct hlo_type *type,
                            struct value *const *leaves)
{
    const char *name = hlo_start(scope, type->is_tuple ? "arguments" : leaves[0]->name, type, leaves);
    text_printf(&scope->out, "parameter(%d)", number);
    if (type->is_tuple)
        hlo_end(scope, type, leaves);
    else
        hlo_end_instr(scope, leaves[0]->instr, type, leaves);
    hlo_unpack(scope, name, type, leaves);
}

static bool write_body(struct hlo_scope *scope, const struct region *region)
{
    for (int i = region->parameter_count; i < region->instrs.count - 1; i++)
        if (!hlo_write_instr(scope, region->instrs.at[i]))
            return false;
    return true;
}

static const char *close_scope(struct hlo_scope *scope, const char *keyword, const struct region *region)
{
    /* XLA would take a body that still had Shardy's name for one of Shardy's. */
    bool is_usable = region->name && !strstr(region->name, "xla.sdy.");
    const char *name = hlo_new_name(scope->writer, is_usable ? region->name : "computation");
    text_printf(scope->writer->out, "\n%s%%%s {\n", keyword, name);
    text_append(scope->writer->out, scope->out.bytes, scope->out.length);
    text_put(scope->writer->out, "}\n");
    return name;
}

const char *hlo_write_function(struct hlo_writer *writer, const struct region *region,
                               const struct hlo_type *parameters, const struct hlo_type *result)
{
    bool is_entry = region == writer->plan->graph->entry;
    struct hlo_scope scope = open_scope(writer, region, result, is_entry);
    struct value **values = parameters_of(writer->arena, region);
    for (int i = 0; i < parameters->count; i++)
        write_parameter(&scope, i, &parameters->elements[i], values + parameters->elements[i].first_leaf);
    if (!write_body(&scope, region))
        return NULL;
    hlo_pack(&scope, result, region_return(region)->operands, true);
    return close_scope(&scope, is_entry ? "ENTRY " : "", region);
}

static struct hlo_type flat_parameters(struct arena *arena, const struct region *region)
{
    return hlo_tuple_of(arena, parameters_of(arena, region), region->parameter_count);
}

const char *hlo_applied_name(struct hlo_writer *writer, const struct region *region)
{
    const char *name = map_get(&writer->applied, &region, sizeof(struct region *));
    if (name)
        return name;
    struct hlo_type parameters = flat_parameters(writer->arena, region),
                    result = hlo_returned(writer->arena, region);
    name = hlo_write_function(writer, region, &parameters, &result);
    *map_slot(&writer->applied, &region, sizeof(struct region *)) =
        name ? arena_printf(writer->arena, "%s", name) : NULL;
    return name;
}

/* JAX's conversion of HLO garbles the sharding of a loop that hands a slot on untouched, so each goes through
 * a copy. */
static void return_state(struct hlo_scope *scope, const struct instr *end, struct value_list captured,
                         const struct hlo_type *type)
{
    struct arena *arena = scope->writer->arena;
    struct value_list copies = {0};
    EACH (value, captured) {
        struct value *copy = COPY(arena, struct value, *value, 1);
        struct hlo_type array = hlo_array(copy->shape);
        hlo_start(scope, copy->name, &array, &copy);
        text_printf(&scope->out, "copy(%%%s)", hlo_name_of(scope, *value));
        hlo_end(scope, &array, &copy);
        PUSH(arena, copies, copy);
    }
    hlo_pack(scope, type, joined(arena, end->operands, end->operand_count, copies).at, true);
}

/* A branch's only argument gets the sharding of the conditional's only result, if it has that shape. */
static bool needs_second_argument(const struct hlo_scope *scope, const struct region *region)
{
    const struct instr *owner = region->owner;
    if (owner->op != OP_CONDITIONAL || owner->result_count != 1)
        return false;
    struct value_list own = captured_values(scope->writer->arena, (struct region *const *)&region, 1);
    return own.count == 1 && shape_same_sizes(own.at[0]->shape, owner->results->shape) &&
           hlo_spec_of(scope, own.at[0]) != hlo_spec_of(scope, owner->results);
}

/* An argument that nothing reads would be dropped again. */
static void read_together(struct hlo_scope *scope, struct value_list captured, const struct hlo_type *type)
{
    const char *both = hlo_pack(scope, type, captured.at, false),
               *barrier = hlo_start_helper(scope, "together", type, false);
    text_printf(&scope->out, "opt-barrier(%%%s)", both);
    hlo_end(scope, type, captured.at);
    hlo_unpack(scope, barrier, type, captured.at);
    const char *element = hlo_name_of(scope, captured.at[0]);
    hlo_start(scope, captured.at[0]->name, type->elements, captured.at);
    text_printf(&scope->out, "copy(%%%s)", element);
    hlo_end(scope, type->elements, captured.at);
}

/* A condition, a body or a branch. It takes one tuple: its parameters, then what it captures. */
static const char *write_region(struct hlo_scope *outer, const struct region *region,
                                struct value_list captured)
{
    struct arena *arena = outer->writer->arena;
    bool is_body = region->owner->op == OP_WHILE && region == region->owner->regions[WHILE_BODY];
    struct value_list state = joined(arena, parameters_of(arena, region), region->parameter_count, captured);
    struct hlo_type type = hlo_tuple_of(arena, state.at, state.count),
                    result = is_body ? type : hlo_returned(arena, region);
    struct hlo_scope scope = open_scope(outer->writer, region, &result, outer->is_planned);
    write_parameter(&scope, 0, &type, state.at);
    if (captured.count == 2 && needs_second_argument(outer, region))
        read_together(&scope, captured, &type);
    if (!write_body(&scope, region))
        return NULL;
    if (is_body)
        return_state(&scope, region_return(region), captured, &type);
    else
        hlo_pack(&scope, &result, region_return(region)->operands, true);
    return close_scope(&scope, "", region);
}

static bool write_loop(struct hlo_scope *scope, const struct instr *loop)
{
    struct arena *arena = scope->writer->arena;
    struct value_list captured = captured_values(arena, loop->regions, loop->region_count);
    const char *names[2];
    for (int i = 0; i < COUNT(names); i++)
        if (!(names[i] = write_region(scope, loop->regions[i], captured)))
            return false;
    struct value_list initial = joined(arena, loop->operands, loop->operand_count, captured);
    struct value_list final = joined(arena, hlo_results(arena, loop), loop->result_count, captured);
    struct hlo_type type = hlo_tuple_of(arena, initial.at, initial.count);
    const char *state = hlo_pack(scope, &type, initial.at, false),
               *name = hlo_start(scope, loop->name, &type, final.at);
    text_printf(&scope->out, "while(%%%s)", state);
    hlo_write_callees(scope, loop, names);
    if (attr_ints(loop, ATTR_TRIP_COUNT).count > 0)
        text_printf(&scope->out, ", backend_config={\"known_trip_count\":{\"n\":\"%" PRId64 "\"}}",
                    attr_int(loop, ATTR_TRIP_COUNT, 0));
    hlo_end_instr(scope, loop, &type, final.at);
    type.count = loop->result_count;
    hlo_unpack(scope, name, &type, final.at);
    return true;
}

static bool write_conditional(struct hlo_scope *scope, const struct instr *choice)
{
    struct arena *arena = scope->writer->arena;
    const char **names = NEW(arena, const char *, choice->region_count);
    struct text arguments = {.arena = arena};
    for (int i = 0; i < choice->region_count; i++) {
        struct value_list captured = captured_values(arena, &choice->regions[i], 1);
        if (needs_second_argument(scope, choice->regions[i]))
            PUSH(arena, captured, choice->operands[0]);
        struct hlo_type type = hlo_tuple_of(arena, captured.at, captured.count);
        if (!(names[i] = write_region(scope, choice->regions[i], captured)))
            return false;
        text_printf(&arguments, ", %%%s", hlo_pack(scope, &type, captured.at, false));
    }
    struct hlo_type type = result_type(arena, choice);
    struct value **results = hlo_results(arena, choice);
    const char *name = hlo_start(scope, choice->name, &type, results);
    text_printf(&scope->out, "conditional(%%%s%s)", hlo_name_of(scope, choice->operands[0]),
                text_string(&arguments));
    hlo_write_callees(scope, choice, names);
    hlo_end_instr(scope, choice, &type, results);
    hlo_unpack(scope, name, &type, results);
    return true;
}

bool hlo_write_control_flow(struct hlo_scope *scope, const struct instr *instr)
{
    return instr->op == OP_WHILE ? write_loop(scope, instr) : write_conditional(scope, instr);
}
