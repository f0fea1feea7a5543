/* The names of values, and where each can be seen. */
#include "shardplan/read/mlir_lower.h"

struct binding {
    const struct mlir_scope *scope;
    const struct mlir_bound *values;
    int count;
};

bool mlir_count_arrays(struct mlir_reader *reader, int64_t count, struct place place)
{
    /* Operands count too, and an instruction of a real program has two or so. */
    reader->array_count += count;
    return reader->array_count <= 4 * (int64_t)MAX_INSTRUCTIONS ||
           diag_error(reader->diag, place, "the program has too many arrays") ||
           diag_hint(reader->diag, "the limit is %d", MAX_INSTRUCTIONS);
}

bool mlir_define(struct mlir_reader *reader, struct mlir_scope *scope, struct mlir_span name,
                 const struct mlir_bound *values, int count)
{
    struct binding **slot = (struct binding **)map_slot(scope->names, name.at, mlir_length(name));
    if (*slot && !(*slot)->scope->is_closed)
        return mlir_error(reader->parser, name.at - 1, "%%%.*s is defined twice", SPAN(name)) ||
               diag_hint(reader->diag, "give each value a name of its own");
    *slot = NEW(reader->scratch, struct binding, 1);
    **slot = (struct binding){scope, values, count};
    return true;
}

bool mlir_splice_constant(struct mlir_reader *reader, struct mlir_form *form, const struct mlir_name *operand,
                          struct mlir_bound bound)
{
    if (!bound.type->shape.type || bound.leaves[0]->instr->op != OP_CONSTANT)
        return mlir_error(reader->parser, operand->text.at, "%.*s is not a constant", SPAN(operand->text)) ||
               diag_hint(reader->diag,
                         "as in XLA, only a constant may give a shape, or be read from outside a "
                         "reducer or a comparator");
    PUSH(reader->arena, form->splices,
         (struct mlir_splice){.text = operand->text, .constant = bound.leaves[0]->instr->mlir});
    return true;
}

static bool look_up(struct mlir_reader *reader, struct mlir_scope *scope, const struct mlir_name *operand,
                    struct mlir_bound *bound)
{
    const struct binding *binding = map_get(scope->names, operand->name.at, mlir_length(operand->name));
    if (!binding || binding->scope->is_closed || operand->number >= binding->count)
        return mlir_error(reader->parser, operand->text.at, "%.*s is not defined", SPAN(operand->text)) ||
               diag_hint(reader->diag, "a value is defined above its uses, in their region or one around it");
    *bound = binding->values[operand->number];
    for (; scope != binding->scope; scope = scope->outer)
        if (scope->kept_in && !mlir_splice_constant(reader, scope->kept_in, operand, *bound))
            return false;
    return true;
}

struct mlir_bound *mlir_operands(struct mlir_reader *reader, struct mlir_scope *scope,
                                 const struct mlir_op *op)
{
    struct mlir_types stated = op->operand_types;
    if (stated.count && stated.count != op->operands.count) {
        diag_error(reader->diag, op->place, "%.*s has %d operands and %d operand types", SPAN(op->name),
                   op->operands.count, stated.count);
        diag_hint(reader->diag, "give each operand one type");
        return NULL;
    }
    struct mlir_bound *operands = NEW(reader->scratch, struct mlir_bound, op->operands.count);
    for (int i = 0; i < op->operands.count; i++) {
        const struct mlir_name *operand = &op->operands.at[i];
        if (!look_up(reader, scope, operand, &operands[i]))
            return NULL;
        if (stated.count && !mlir_types_match(stated.at[i], operands[i].type)) {
            mlir_error(reader->parser, operand->text.at, "%.*s is %.200s, and is used as %.200s",
                       SPAN(operand->text), operands[i].type->text, stated.at[i]->text);
            diag_hint(reader->diag, "state the type that the value was defined with");
            return NULL;
        }
    }
    return operands;
}
