/* Ops that run a region, and those that hand their operands on unchanged. */
#include "shardplan/ops/family.h"

/* The region's parameters are the operands from `first` on. */
static bool needs_arguments(struct check *c, const struct region *region, const char *role, int first)
{
    for (int i = 0; i < region->parameter_count; i++) {
        struct shape wanted = region_parameter(region, i)->shape;
        if (!shape_equal(wanted, operand_shape(c, first + i)))
            return check_fail(c, "its %s takes %s where it passes %s", role, shape_text(c->arena, wanted),
                              shape_text(c->arena, operand_shape(c, first + i)));
    }
    return true;
}

static bool needs_argument_count(struct check *c, const char *role, int taken, int passed)
{
    return taken == passed || check_fail(c, "it passes %d arrays, but its %s takes %d", passed, role, taken);
}

static bool needs_all_operands(struct check *c, const struct region *region, const char *role)
{
    return needs_argument_count(c, role, region->parameter_count, c->instr->operand_count) &&
           needs_arguments(c, region, role, 0);
}

static bool needs_return_count(struct check *c, const struct region *region, const char *role)
{
    int count = region_return(region)->operand_count;
    return count == c->instr->result_count ||
           check_fail(c, "it has %d results, but its %s returns %d", c->instr->result_count, role, count);
}

static bool yields_returned(struct check *c, const struct region *region, const char *role)
{
    bool ok = needs_return_count(c, region, role);
    for (int i = 0; ok && i < c->instr->result_count; i++) {
        struct shape returned = region_return(region)->operands[i]->shape,
                     stated = c->instr->results[i].shape;
        if (stated.type && !shape_equal(stated, returned))
            return check_fail(c, "its %s returns %s in place of %s", role, shape_text(c->arena, returned),
                              shape_text(c->arena, stated));
        ok = yields(c, i, returned);
    }
    return ok;
}

static bool check_while(struct check *c)
{
    if (c->instr->region_count != 2)
        return check_fail(c, "it needs a condition and a body");
    const struct region *condition = c->instr->regions[WHILE_CONDITION],
                        *body = c->instr->regions[WHILE_BODY];
    const struct instr *verdict = region_return(condition);
    if (verdict->operand_count != 1 ||
        !shape_equal(verdict->operands[0]->shape, (struct shape){.type = dtype_named("pred")}))
        return check_fail(c, "its condition must return pred[]");
    if (attr_int(c->instr, ATTR_TRIP_COUNT, 0) < 0)
        return check_fail(c, "its known_trip_count is negative");
    return needs_all_operands(c, condition, "condition") && needs_all_operands(c, body, "body") &&
           check_identity(c) && yields_returned(c, body, "body");
}

/* Before inlining, the selector may be followed by the arguments of each branch in turn. */
static bool check_conditional(struct check *c)
{
    const struct instr *instr = c->instr;
    if (instr->operand_count == 0 || instr->region_count == 0)
        return check_fail(c, "it needs a selector and its branches");
    struct shape selector = operand_shape(c, 0);
    if (selector.rank != 0 ||
        !(is_integer(selector.type) || (selector.type->kind == DTYPE_PRED && instr->region_count == 2)))
        return check_fail(c, "its selector must be s32[], or pred[] between two branches");
    int64_t taken = 0;
    for (int i = 0; i < instr->region_count; i++)
        taken += instr->regions[i]->parameter_count;
    bool ok =
        needs_argument_count(c, "list of branches", (int)MIN(taken, INT32_MAX), instr->operand_count - 1);
    for (int i = 0, first = 1; ok && i < instr->region_count; first += instr->regions[i++]->parameter_count)
        ok = needs_arguments(c, instr->regions[i], "branch", first) &&
             yields_returned(c, instr->regions[i], "branch");
    return ok;
}

static bool check_call(struct check *c)
{
    if (c->instr->applied_count != 1)
        return check_fail(c, "it needs to_apply");
    return needs_all_operands(c, c->instr->applied[0], "computation") &&
           yields_returned(c, c->instr->applied[0], "computation");
}

static bool needs_shard(struct check *c, struct shape shard, struct shape whole)
{
    bool suits = shard.type == whole.type && shard.rank == whole.rank;
    for (int d = 0; suits && d < whole.rank; d++)
        suits = shard.size[d] == whole.size[d] || (shard.size[d] > 0 && whole.size[d] % shard.size[d] == 0);
    return suits || check_fail(c, "%s in its body is not a shard of %s", shape_text(c->arena, shard),
                               shape_text(c->arena, whole));
}

static bool check_manual(struct check *c)
{
    struct instr *instr = c->instr;
    if (instr->applied_count != 1)
        return check_fail(c, "it needs to_apply");
    if (!instr->operand_annotations)
        instr->operand_annotations = NEW(c->arena, struct annotation, instr->operand_count);
    const struct region *body = instr->applied[0];
    bool ok = check_given(c) &&
              needs_argument_count(c, "body", body->parameter_count, instr->operand_count) &&
              needs_return_count(c, body, "body");
    for (int i = 0; ok && i < instr->operand_count; i++)
        ok = needs_shard(c, region_parameter(body, i)->shape, operand_shape(c, i));
    for (int i = 0; ok && i < instr->result_count; i++)
        ok = needs_shard(c, region_return(body)->operands[i]->shape, instr->results[i].shape);
    return ok;
}

static void rule_manual(struct rule *rule, const struct instr *instr)
{
    (void)instr;
    rule->arrays_are_apart = true;
    for (int i = 0; i < rule_array_count(rule); i++) {
        struct rule_array array = rule_array(rule, i);
        for (int d = 0; d < array.shape.rank; d++)
            rule_map(rule, &array.maps[d], rule_add_factor(rule, array.shape.size[d], FACTOR_PARALLEL));
    }
}

static void rule_barrier(struct rule *rule, const struct instr *instr)
{
    rule->arrays_are_apart = true;
    for (int i = 0; i < instr->result_count; i++) {
        struct shape shape = instr->results[i].shape;
        for (int d = 0; d < shape.rank; d++) {
            int factor = rule_add_factor(rule, shape.size[d], FACTOR_PARALLEL);
            rule_map_operand(rule, i, d, factor);
            rule_map_result(rule, i, d, factor);
        }
    }
}

static const struct op_attr while_attrs[] = {
    {"known_trip_count", FORM_INT, .key = ATTR_TRIP_COUNT},
};

static const struct op_info ops[] = {
    {OP_WHILE, "while", ANY_ARITY, LOADS | TUPLE, check_while, .rule = NULL, .attrs = ROWS(while_attrs)},
    {OP_CONDITIONAL, "conditional", ANY_ARITY, KERNEL | TUPLE, check_conditional, .rule = NULL,
     .stablehlo = "case if"},
    {OP_CALL, "call", ANY_ARITY, TUPLE, check_call, .rule = NULL,
     .stablehlo = "call func.call fusion sdy.named_computation"},
    {OP_MANUAL, "manual", ANY_ARITY, KERNEL | ONCE | TUPLE, check_manual, .rule = rule_manual,
     .stablehlo = ""},
    {OP_RETURN, "return", ANY_ARITY, LOADS | TUPLE, check_given, .rule = NULL,
     .stablehlo = "return func.return sdy.return"},
    {OP_OPT_BARRIER, "opt-barrier", ANY_ARITY, VIEW | LOADS | TUPLE, check_identity, .rule = rule_barrier,
     .stablehlo = "optimization_barrier"},
    {OP_CONSTRAINT, "constraint", 1, CHEAP | VIEW, check_identity, .rule = rule_elementwise,
     .stablehlo = "sdy.propagation_barrier"},
    {OP_RESHARD, "reshard", 1, 0, check_identity, .rule = NULL, .stablehlo = ""},
};

const struct op_family control_ops = ROWS(ops);
