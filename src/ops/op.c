/* Finds an op's row, and answers from it. */
#include <string.h>
#include <strings.h>

#include "shardplan/ops/family.h"
#include "shardplan/ops/kernel.h"

static const struct op_family *const families[] = {
    &algebra_ops, &collective_ops,  &control_ops, &convolution_ops, &custom_call_ops,
    &dot_ops,     &elementwise_ops, &index_ops,   &pipeline_ops,    &reduce_ops,
    &reshape_ops, &slice_ops,       &sort_ops,    &source_ops,
};

static struct op_info op_table[OP_COUNT];

/* Before main, so that threads only ever read the table. */
__attribute__((constructor)) static void fill_op_table(void)
{
    for (int i = 0; i < COUNT(families); i++)
        EACH (row, *families[i])
            op_table[row->op] = *row;
}

const struct op_info *op_info(enum op op)
{
    return &op_table[op];
}

bool op_has(enum op op, enum op_trait trait)
{
    return (op_table[op].traits & trait) != 0;
}

enum op op_find(const char *name, size_t length)
{
    for (enum op op = 0; op < OP_COUNT && length > 0; op++) {
        const char *row = op_table[op].name;
        if (row[0] == name[0] && strncmp(row, name, length) == 0 && row[length] == '\0')
            return op < OP_MATH || op == OP_CALL ? op : OP_UNKNOWN;
    }
    return OP_UNKNOWN;
}

const struct op_attr *op_attr_find(enum op op, const char *name)
{
    EACH (attr, op_table[op].attrs)
        if (strcmp(attr->name, name) == 0)
            return attr;
    return NULL;
}

int op_attr_word(const struct op_attr *attr, const char *word)
{
    for (int i = 0; attr->words[i]; i++)
        if (strcasecmp(attr->words[i], word) == 0)
            return i;
    return -1;
}

const char *attr_name(enum op op, enum attr_key key)
{
    EACH (attr, op_table[op].attrs)
        if (attr->form != FORM_TEXT && attr->key == key)
            return attr->name;
    return "an attribute";
}

bool instr_has(const struct instr *instr, enum op_trait trait)
{
    return instr->op == OP_CUSTOM_CALL ? (custom_call_traits(instr) & trait) != 0 : op_has(instr->op, trait);
}

bool instr_is_view(const struct instr *instr)
{
    if (instr->op == OP_BROADCAST)
        return shape_elements(instr->results[0].shape) <= shape_elements(instr->operands[0]->shape);
    return instr_has(instr, TRAIT_VIEW);
}

bool instr_updates(const struct instr *instr, int operand)
{
    return operand < instr->result_count && instr_has(instr, TRAIT_UPDATES);
}

bool instr_loads(const struct instr *instr, int operand)
{
    return instr_has(instr, TRAIT_LOADS) || instr_updates(instr, operand);
}

bool instr_is_linear(const struct instr *instr)
{
    if (instr->op == OP_CONVERT)
        return instr->operands[0]->shape.type->kind == DTYPE_FLOAT &&
               instr->results[0].shape.type->kind == DTYPE_FLOAT;
    return op_has(instr->op, TRAIT_LINEAR);
}

/* A kernel's first operands may be indices or sizes. */
const struct dtype *instr_flops_type(const struct instr *instr)
{
    for (int i = 0; instr->op == OP_CUSTOM_CALL && i < instr->operand_count; i++) {
        struct shape shape = instr->operands[i]->shape;
        if (shape.rank >= 2 && (shape.type->kind == DTYPE_FLOAT || (i == 0 && shape.type->bits <= 8)))
            return shape.type;
    }
    return instr->operand_count ? instr->operands[0]->shape.type : dtype_named("f32");
}

const char *instr_op_name(const struct instr *instr)
{
    return instr->target ? instr->target : op_info(instr->op)->name;
}
