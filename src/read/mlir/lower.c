/* Turns the ops of a function into instructions. Tuples dissolve into their leaves on the way. */
#include <stdlib.h>
#include <string.h>

#include "shardplan/ops/checks.h"
#include "shardplan/read/mlir_lower.h"

static bool lower_block(struct mlir_reader *reader, struct mlir_scope opened, const struct mlir_block *block,
                        struct place place);

static int count_leaves(const struct mlir_bound *values, int count)
{
    int leaves = 0;
    for (int i = 0; i < count; i++)
        leaves += values[i].type->leaf_count;
    return leaves;
}

static struct value **flattened(struct arena *arena, const struct mlir_bound *values, int count)
{
    struct value **leaves = NEW(arena, struct value *, count_leaves(values, count)), **next = leaves;
    for (int i = 0; i < count; i++)
        for (int leaf = 0; leaf < values[i].type->leaf_count; leaf++)
            *next++ = values[i].leaves[leaf];
    return leaves;
}

/* Gives consecutive results the shapes of a type's leaves. */
static struct mlir_bound shape_results(struct mlir_reader *reader, const struct mlir_type *type,
                                       struct value *results)
{
    const struct mlir_type **leaves = NEW(reader->scratch, const struct mlir_type *, type->leaf_count);
    mlir_type_leaves(type, leaves);
    struct mlir_bound bound = {type, NEW(reader->scratch, struct value *, type->leaf_count)};
    for (int i = 0; i < type->leaf_count; i++) {
        results[i].shape = leaves[i]->shape;
        bound.leaves[i] = &results[i];
    }
    return bound;
}

static const char *value_name(struct mlir_reader *reader, struct mlir_span name, int index, int count)
{
    if (count == 1)
        return arena_strndup(reader->arena, name.at, mlir_length(name));
    return arena_printf(reader->arena, "%.*s#%d", SPAN(name), index);
}

static bool define_results(struct mlir_reader *reader, struct mlir_scope *scope, const struct mlir_op *op,
                           const struct mlir_bound *values)
{
    EACH (result, op->results) {
        if (!mlir_define(reader, scope, result->name, values, result->number))
            return false;
        values += result->number;
    }
    return true;
}

/* Applies the annotations among the attributes to values that have no instruction of their own to carry them.
 */
static bool constrain(struct mlir_reader *reader, struct region *region,
                      const struct mlir_attributes *attributes, struct place place, struct value **values,
                      int count)
{
    const struct annotation *annotations = mlir_annotations(reader, attributes, place, count);
    for (int i = 0; annotations && i < count; i++) {
        if (!annotations[i].text)
            continue;
        struct instr *constraint = instr_new(reader->arena, OP_CONSTRAINT, 1, 1);
        constraint->place = place;
        constraint->operands[0] = values[i];
        constraint->results->shape = values[i]->shape;
        constraint->results->annotation = annotations[i];
        values[i] = constraint->results;
        region_append(reader->arena, region, constraint);
    }
    return annotations != NULL;
}

static bool select_element(struct mlir_reader *reader, const struct mlir_op *op, struct mlir_bound tuple,
                           struct mlir_bound *element)
{
    struct mlir_span value = mlir_setting_or_first(op, "index");
    struct ints index = {0};
    if (value.at && !mlir_integers(reader->parser, value, &index))
        return false;
    if (index.count != 1 || index.at[0] < 0 || index.at[0] >= tuple.type->elements.count)
        return diag_error(reader->diag, op->place, "%.200s has no such element", tuple.type->text) ||
               diag_hint(reader->diag, "elements are numbered from 0");
    *element = (struct mlir_bound){tuple.type->elements.at[index.at[0]], tuple.leaves};
    for (int i = 0; i < index.at[0]; i++)
        element->leaves += tuple.type->elements.at[i]->leaf_count;
    return true;
}

static bool holds_exactly(const struct mlir_type *tuple, const struct mlir_bound *values, int count)
{
    bool matches = !tuple->shape.type && tuple->elements.count == count;
    for (int i = 0; matches && i < count; i++)
        matches = mlir_types_match(tuple->elements.at[i], values[i].type);
    return matches;
}

/* `tuple` and `get_tuple_element` only give values another name. */
static bool lower_tuple_op(struct mlir_reader *reader, struct mlir_scope *scope, const struct mlir_op *op,
                           const struct mlir_bound *operands, bool is_tuple)
{
    struct mlir_bound element = {0};
    if (!is_tuple && op->operands.count == 1 && !select_element(reader, op, operands[0], &element))
        return false;
    const struct mlir_type *type = op->result_types.count == 1 ? op->result_types.at[0] : NULL;
    if (!type || !(is_tuple ? holds_exactly(type, operands, op->operands.count)
                            : element.type && mlir_types_match(type, element.type)))
        return diag_error(reader->diag, op->place, "the type of this %.*s does not suit its operands",
                          SPAN(op->name)) ||
               diag_hint(reader->diag, "a tuple's type lists the types of its elements");
    struct mlir_bound *result = NEW(reader->scratch, struct mlir_bound, 1);
    *result = (struct mlir_bound){type, is_tuple ? flattened(reader->scratch, operands, op->operands.count)
                                                 : flattened(reader->scratch, &element, 1)};
    return constrain(reader, scope->region, &op->attributes, op->place, result->leaves, type->leaf_count) &&
           define_results(reader, scope, op, result);
}

/* The reducer that `applies stablehlo.add` stands for. */
static struct region *compact_reducer(struct mlir_reader *reader, const struct instr *reduce,
                                      struct mlir_span name)
{
    struct region *region = region_new(reader->arena, "reducer", NULL);
    const struct mlir_opcode *opcode = mlir_opcode(reader, name);
    struct instr *parts[] = {
        instr_new(reader->arena, OP_PARAMETER, 0, 1),
        instr_new(reader->arena, OP_PARAMETER, 0, 1),
        instr_new(reader->arena, op_has(opcode->op, TRAIT_ELEMENTWISE) ? opcode->op : OP_UNKNOWN, 2, 1),
        instr_new(reader->arena, OP_RETURN, 1, 0),
    };
    struct instr *combine = parts[2], *end = parts[3];
    for (int i = 0; i < COUNT(parts); i++) {
        parts[i]->place = reduce->place;
        if (parts[i] != end)
            parts[i]->results->shape = reduce->operands[reduce->operand_count - 1]->shape;
        region_append(reader->arena, region, parts[i]);
    }
    combine->operands[0] = parts[0]->results;
    combine->operands[1] = parts[1]->results;
    combine->target = combine->op >= OP_MATH ? mlir_string(reader->arena, name) : NULL;
    end->operands[0] = combine->results;
    return region;
}

static void set_applied(struct mlir_reader *reader, struct instr *instr, struct region *region)
{
    instr->applied_count = 1;
    instr->applied = COPY(reader->arena, struct region *, &region, 1);
}

/* The op's regions, or the code that it names in their place. */
static bool lower_code(struct mlir_reader *reader, struct mlir_scope *scope, const struct mlir_op *op,
                       struct instr *instr, struct mlir_form *form)
{
    if (instr->op == OP_CALL && !op->blocks.count) {
        struct mlir_function *callee = mlir_callee(reader, op);
        if (!callee || !mlir_lower_function(reader, callee, op->place, false))
            return false;
        set_applied(reader, instr, callee->region);
        return true;
    }
    if (instr->op == OP_REDUCE && !op->blocks.count && instr->operand_count) {
        struct mlir_span applies = mlir_find(&op->attributes, "applies");
        if (applies.at)
            set_applied(reader, instr, compact_reducer(reader, instr, applies));
        return true;
    }
    bool is_planned = instr->op == OP_WHILE || instr->op == OP_CONDITIONAL;
    struct region **regions = NEW(reader->arena, struct region *, op->blocks.count);
    *(is_planned ? &instr->regions : &instr->applied) = regions;
    *(is_planned ? &instr->region_count : &instr->applied_count) = op->blocks.count;
    for (int i = 0; i < op->blocks.count; i++) {
        regions[i] = region_new(reader->arena, "region", is_planned ? instr : NULL);
        struct mlir_scope inner = {scope, scope->names, regions[i],
                                   is_planned || instr->op == OP_CALL ? NULL : form, false};
        if (!lower_block(reader, inner, &op->blocks.at[i], op->place))
            return false;
    }
    return true;
}

static int compare_splices(const void *a, const void *b)
{
    const char *first = ((const struct mlir_splice *)a)->text.at,
               *second = ((const struct mlir_splice *)b)->text.at;
    return (first > second) - (first < second);
}

/* The first `count` operands are the instruction's. */
static bool fill_form(struct mlir_reader *reader, const struct mlir_op *op, const struct mlir_bound *operands,
                      int count, struct mlir_form *form)
{
    form->text = op->text;
    form->location = op->location;
    form->results = op->result_types;
    for (int i = 0, leaf = 0; i < count; leaf += operands[i++].type->leaf_count)
        PUSH(
            reader->arena, form->splices,
            (struct mlir_splice){.text = op->operands.at[i].text, .type = operands[i].type, .operand = leaf});
    for (int i = count; i < op->operands.count; i++)
        if (!mlir_splice_constant(reader, form, &op->operands.at[i], operands[i]))
            return false;
    EACH (attribute, op->attributes)
        if (mlir_is_sharding(attribute->name) && attribute->text.at)
            PUSH(reader->arena, form->splices, (struct mlir_splice){.text = attribute->text});
    if (form->splices.count > 1)
        qsort(form->splices.at, (size_t)form->splices.count, sizeof *form->splices.at, compare_splices);
    return true;
}

static void name_results(struct mlir_reader *reader, const struct mlir_op *op,
                         const struct mlir_bound *results, struct instr *instr)
{
    /* The results of a single name are numbered when the graph is finished. */
    if (op->results.count == 1) {
        instr->name = value_name(reader, op->results.at->name, 0, 1);
        return;
    }
    struct value *value = instr->results;
    EACH (result, op->results) {
        int count = count_leaves(results, result->number);
        for (int i = 0; i < count; i++)
            value++->name = value_name(reader, result->name, i, count);
        results += result->number;
    }
}

/* Arithmetic on quantized types may change the storage type, which none of the graph's own ops does. */
static bool changes_storage(const struct mlir_op *op, const struct instr *instr)
{
    bool is_arithmetic = op_info(instr->op)->check == check_elementwise;
    bool differs = false;
    if (is_arithmetic && op->result_types.count == 1 && op->result_types.at[0]->is_quantized)
        for (int i = 0; i < instr->operand_count; i++)
            differs |= instr->operands[i]->shape.type != instr->results->shape.type;
    return differs;
}

static bool lower_instr(struct mlir_reader *reader, struct mlir_scope *scope, const struct mlir_op *op,
                        const struct mlir_bound *operands)
{
    const struct mlir_opcode *opcode = mlir_opcode(reader, op->name);
    int read_count = op->operands.count - (opcode->ends_with_shape && op->operands.count), leaf_count = 0;
    EACH (type, op->result_types)
        leaf_count += (*type)->leaf_count;
    struct instr *instr = instr_new(reader->arena, opcode->op, 0, leaf_count);
    struct mlir_form *form = NEW(reader->arena, struct mlir_form, 1);
    form->splices.at = NEW(reader->arena, struct mlir_splice, op->operands.count);
    form->splices.capacity = op->operands.count;
    instr->mlir = form;
    if (mlir_is_rebuilt(instr->op))
        form->attributes = mlir_kept_entries(reader->arena, &op->attributes);
    instr->place = op->place;
    instr->operand_count = count_leaves(operands, read_count);
    instr->operands = flattened(reader->arena, operands, read_count);

    struct mlir_bound *results = NEW(reader->scratch, struct mlir_bound, op->result_types.count);
    for (int i = 0, leaf = 0; i < op->result_types.count; leaf += results[i++].type->leaf_count)
        results[i] = shape_results(reader, op->result_types.at[i], &instr->results[leaf]);
    name_results(reader, op, results, instr);
    mlir_locate(reader, op->location, instr);
    if (changes_storage(op, instr)) {
        instr->op = OP_MATH;
        instr->target = mlir_string(reader->arena, op->name);
    }
    const struct annotation *annotations = mlir_annotations(reader, &op->attributes, op->place, leaf_count);
    for (int i = 0; annotations && i < leaf_count; i++)
        instr->results[i].annotation = annotations[i];

    region_append(reader->arena, scope->region, instr);
    return annotations && mlir_read_settings(reader, op, instr) &&
           (!opcode->read || opcode->read(reader, op, instr)) && lower_code(reader, scope, op, instr, form) &&
           fill_form(reader, op, operands, read_count, form) && define_results(reader, scope, op, results);
}

static bool lower_op(struct mlir_reader *reader, struct mlir_scope *scope, const struct mlir_op *op)
{
    int64_t named = 0;
    EACH (result, op->results)
        named += result->number;
    if (op->results.count && named != op->result_types.count)
        return diag_error(reader->diag, op->place, "%.*s names %lld results and has %d result types",
                          SPAN(op->name), (long long)named, op->result_types.count) ||
               diag_hint(reader->diag, "give each result one type");
    const struct mlir_bound *operands = mlir_operands(reader, scope, op);
    if (!operands)
        return false;
    struct mlir_span name = mlir_short_name(op->name);
    bool is_element = mlir_is(name, "get_tuple_element");
    int64_t size = 0;
    for (int i = 0; i < op->operands.count && !is_element; i++)
        size += operands[i].type->size;
    EACH (type, op->result_types)
        size += (*type)->size;
    if (!mlir_count_arrays(reader, size, op->place))
        return false;
    if (is_element || mlir_is(name, "tuple"))
        return lower_tuple_op(reader, scope, op, operands, !is_element);
    if (!mlir_is(name, "sdy.sharding_group"))
        return lower_instr(reader, scope, op, operands);
    const char *group = mlir_string(reader->scratch, mlir_find(&op->attributes, "group_id"));
    if (op->operands.count == 1 && operands->type->leaf_count == 1)
        annotation_add_group(reader->arena, &operands->leaves[0]->annotation, group, op->place);
    return true;
}

static bool lower_argument(struct mlir_reader *reader, struct mlir_scope *scope,
                           const struct mlir_argument *argument, struct place place)
{
    if (!argument->name.at)
        return diag_error(reader->diag, place, "an argument has no name") ||
               diag_hint(reader->diag, "write each as %%name: type");
    int count = argument->type->leaf_count;
    if (!mlir_count_arrays(reader, argument->type->size, place))
        return false;
    struct value *shaped = NEW(reader->scratch, struct value, count);
    struct mlir_bound *bound = NEW(reader->scratch, struct mlir_bound, 1);
    *bound = shape_results(reader, argument->type, shaped);
    const struct annotation *annotations = mlir_annotations(reader, &argument->attributes, place, count);
    for (int i = 0; annotations && i < count; i++) {
        struct instr *parameter = instr_new(reader->arena, OP_PARAMETER, 0, 1);
        parameter->name = value_name(reader, argument->name, i, count);
        parameter->place = place;
        parameter->results->shape = shaped[i].shape;
        parameter->results->annotation = annotations[i];
        bound->leaves[i] = parameter->results;
        region_append(reader->arena, scope->region, parameter);
    }
    return annotations && mlir_define(reader, scope, argument->name, bound, 1);
}

static bool lower_block(struct mlir_reader *reader, struct mlir_scope opened, const struct mlir_block *block,
                        struct place place)
{
    struct mlir_scope *scope = COPY(reader->scratch, struct mlir_scope, &opened, 1);
    if (++reader->depth > MAX_NESTING)
        return refuse_nesting(reader->diag, place, "calls and regions");
    EACH (argument, block->arguments)
        if (!lower_argument(reader, scope, argument, place))
            return false;
    bool has_returned = false;
    for (int i = 0; i < block->ops.count; i++) {
        if (has_returned)
            return diag_error(reader->diag, block->ops.at[i]->place, "this op follows a return") ||
                   diag_hint(reader->diag, "a return comes last in its region");
        if (!lower_op(reader, scope, block->ops.at[i]))
            return false;
        has_returned = scope->region->instrs.count && region_return(scope->region)->op == OP_RETURN;
    }
    scope->is_closed = true;
    reader->depth--;
    if (!has_returned)
        return diag_error(reader->diag, place, "a region of this op does not end with a return") ||
               diag_hint(reader->diag, "end a function with func.return, and a region with stablehlo.return");
    return mlir_join_shard_maps(reader, scope->region);
}

static bool check_results(struct mlir_reader *reader, const struct mlir_op *function, const struct instr *end)
{
    const struct mlir_arguments *results = &function->function_results;
    int count = 0;
    bool matches = true;
    EACH (splice, end->mlir->splices)
        if (splice->type)
            matches = matches && count < results->count &&
                      mlir_types_match(splice->type, results->at[count++].type);
    return (matches && count == results->count) ||
           diag_error(reader->diag, end->place, "the function does not return the types that it states") ||
           diag_hint(reader->diag, "its signature is on line %d", function->place.line);
}

static bool constrain_results(struct mlir_reader *reader, const struct mlir_op *function,
                              struct region *region)
{
    struct instr *end = region->instrs.at[--region->instrs.count];
    struct value **leaves = end->operands;
    EACH (result, function->function_results) {
        if (!constrain(reader, region, &result->attributes, function->place, leaves,
                       result->type->leaf_count))
            return false;
        leaves += result->type->leaf_count;
    }
    region_append(reader->arena, region, end);
    return true;
}

bool mlir_lower_function(struct mlir_reader *reader, struct mlir_function *function, struct place caller,
                         bool is_entry)
{
    const struct mlir_op *op = function->op;
    if (function->is_being_lowered)
        return refuse_recursion(reader->diag, caller, function->name);
    if (function->region)
        return true;
    function->region = region_new(reader->arena, function->name, NULL);
    function->is_being_lowered = true;
    struct mlir_scope scope = {.names = &(struct map){.arena = reader->scratch}, .region = function->region};
    if (!lower_block(reader, scope, op->blocks.at, op->place) ||
        !check_results(reader, op, region_return(function->region)))
        return false;
    function->is_being_lowered = false;
    return is_entry || constrain_results(reader, op, function->region);
}
