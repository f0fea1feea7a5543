/* Finds the computations that a statement names. */
#include <string.h>

#include "shardplan/base/suggest.h"
#include "shardplan/read/assemble.h"

/* In the order in which an op lists its regions. */
static const struct role {
    const char *name;
    enum op op;
} roles[] = {
    {"condition", OP_WHILE},
    {"body", OP_WHILE},
    {"true_computation", OP_CONDITIONAL},
    {"false_computation", OP_CONDITIONAL},
    {"branch_computations", OP_CONDITIONAL},
    {"select", OP_SELECT_AND_SCATTER},
    {"scatter", OP_SELECT_AND_SCATTER},
    {"calls", OP_CALL},
    {"called_computations", OP_CUSTOM_CALL},
    {"to_apply", OP_CALL},
    {"to_apply", OP_CUSTOM_CALL},
    {"to_apply", OP_MANUAL},
    {"to_apply", OP_MAP},
    {"to_apply", OP_REDUCE},
    {"to_apply", OP_REDUCE_WINDOW},
    {"to_apply", OP_SCATTER},
    {"to_apply", OP_SORT},
    {"to_apply", OP_ALL_REDUCE},
    {"to_apply", OP_REDUCE_SCATTER},
    {"to_apply", OP_UNKNOWN},
    {"calls", OP_UNKNOWN},
    {"called_computations", OP_UNKNOWN},
};

const char *callee_role(enum op op, int index)
{
    for (int i = 0; i < COUNT(roles); i++)
        if (roles[i].op == op && index-- == 0)
            return roles[i].name;
    return NULL;
}

bool names_callees(enum op op, const char *name)
{
    for (int i = 0; i < COUNT(roles); i++)
        if (roles[i].op == op && strcmp(roles[i].name, name) == 0)
            return true;
    return false;
}

static struct value *append_scalar(struct assembly *a, struct region *region, struct instr *instr,
                                   const char *name, const struct dtype *type)
{
    instr->name = name;
    instr->place = a->statement->place;
    instr->results->shape.type = type;
    region_append(a->parsed->unfinished, region, instr);
    return instr->results;
}

/* A computation that applies one op to its first two parameters. A sort's has a pair for each operand. */
static struct region *one_op_region(struct assembly *a, const struct instr *user, struct instr *op)
{
    struct arena *arena = a->parsed->unfinished;
    struct region *region = region_new(arena, op_info(op->op)->name, NULL);
    for (int i = 0; i < 2 * (user->op == OP_SORT ? user->operand_count : 1); i++) {
        const struct value *array =
            user->operands[user->op == OP_REDUCE || user->op == OP_REDUCE_WINDOW ? user->operand_count - 1
                                                                                 : i / 2];
        append_scalar(a, region, instr_new(arena, OP_PARAMETER, 0, 1), i % 2 ? "rhs" : "lhs",
                      array->shape.type);
    }
    op->operands[0] = region_parameter(region, 0);
    op->operands[1] = region_parameter(region, 1);
    struct instr *end = instr_new(arena, OP_RETURN, 1, 0);
    end->operands[0] =
        append_scalar(a, region, op, region->name,
                      op->op == OP_COMPARE ? dtype_named("pred") : op->operands[0]->shape.type);
    region_append(arena, region, end);
    return region;
}

/* In JSON, a reducer may be just an opcode, and a comparator just a direction. */
static struct region *shorthand(struct assembly *a, const struct instr *user, const char *name)
{
    if (a->parsed->graph->format != FORMAT_JSON || user->operand_count == 0 || user->op == OP_WHILE ||
        user->op == OP_CONDITIONAL || user->op == OP_CALL || user->op == OP_MANUAL)
        return NULL;
    enum op op = op_find(name, strlen(name));
    if (op_has(op, TRAIT_ELEMENTWISE) && op_info(op)->arity == 2)
        return one_op_region(a, user, instr_new(a->parsed->unfinished, op, 2, 1));
    int64_t direction = op_attr_word(op_attr_find(OP_COMPARE, "direction"), name);
    if (direction < 0)
        return NULL;
    struct instr *compare = instr_new(a->parsed->unfinished, OP_COMPARE, 2, 1);
    attr_set(a->parsed->arena, compare, ATTR_DIRECTION, &direction, 1);
    return one_op_region(a, user, compare);
}

static bool refuse_callee(const struct parsed_module *parsed, const struct attribute *callee)
{
    const char *near = suggest(callee->text, parsed->computation_names.at, parsed->computation_names.count);
    diag_error(parsed->diag, callee->place, "there is no computation '%s'", callee->text);
    if (near)
        return diag_hint(parsed->diag, "did you mean '%s'?", near);
    if (parsed->graph->format != FORMAT_JSON)
        return diag_hint(parsed->diag, "the file must hold the whole module");
    return diag_hint(parsed->diag,
                     "name an entry of \"computations\"; a reducer may also be add, multiply, maximum, "
                     "minimum, and, or; a comparator LT, GT, LE or GE");
}

static struct region *find_callee(struct assembly *a, const struct instr *user,
                                  const struct attribute *callee, const struct hlo_type **returned)
{
    struct computation *computation = map_find(&a->parsed->computations, callee->text);
    if (computation) {
        *returned = &computation->result;
        return assemble_computation(a->parsed, computation, callee->place, a->depth + 1) ? computation->region
                                                                                         : NULL;
    }
    struct region *region = shorthand(a, user, callee->text);
    if (!region)
        refuse_callee(a->parsed, callee);
    return region;
}

bool assemble_callees(struct assembly *a, struct instr *instr, const struct hlo_type **returned)
{
    if (a->statement->callees.count == 0)
        return true;
    struct region **regions = NEW(a->parsed->arena, struct region *, a->statement->callees.count);
    int count = 0;
    const char *role;
    for (int i = 0; (role = callee_role(instr->op, i)); i++)
        EACH (callee, a->statement->callees)
            if (strcmp(callee->name, role) == 0 &&
                !(regions[count++] = find_callee(a, instr, callee, returned)))
                return false;
    if (instr->op == OP_WHILE || instr->op == OP_CONDITIONAL) {
        instr->regions = regions;
        instr->region_count = count;
    } else {
        instr->applied = regions;
        instr->applied_count = count;
    }
    return true;
}
