/* What the shape checks of all ops share. */
#include <inttypes.h>

#include "shardplan/base/text.h"
#include "shardplan/ops/checks.h"
#include "shardplan/ops/hlo.h"

enum { OPERANDS_IN_A_HINT = 6 };

void draft_push(struct draft *draft, int64_t size)
{
    if (draft->rank < MAX_RANK)
        draft->size[draft->rank] = size;
    draft->rank++;
}

struct draft draft_of(struct shape shape)
{
    struct draft draft = {0};
    for (int d = 0; d < shape.rank; d++)
        draft_push(&draft, shape.size[d]);
    return draft;
}

struct shape operand_shape(const struct check *c, int operand)
{
    return c->instr->operands[operand]->shape;
}

const struct dtype *stated_type(const struct check *c, int result, const struct dtype *usual)
{
    bool is_stated = result < c->instr->result_count && c->instr->results[result].shape.type;
    return is_stated ? c->instr->results[result].shape.type : usual;
}

bool is_integer(const struct dtype *type)
{
    return type->kind == DTYPE_SIGNED || type->kind == DTYPE_UNSIGNED;
}

bool check_fail(struct check *c, const char *format, ...)
{
    const struct instr *instr = c->instr;
    va_list arguments;
    va_start(arguments, format);
    const char *what = arena_vprintf(c->arena, format, arguments);
    va_end(arguments);
    diag_error(c->diag, instr->place, "%s '%s': %s", instr_op_name(instr), instr->name ? instr->name : "",
               what);
    if (instr->operand_count == 0)
        return diag_hint(c->diag, "shardplan-graph(5) says what each op takes");
    struct text shapes = {.arena = c->arena};
    for (int i = 0; i < MIN(instr->operand_count, OPERANDS_IN_A_HINT); i++)
        text_printf(&shapes, "%s%s", i ? ", " : "", shape_text(c->arena, operand_shape(c, i)));
    return diag_hint(c->diag, "it is given %s%s; shardplan-graph(5) says what each op takes",
                     text_string(&shapes), instr->operand_count > OPERANDS_IN_A_HINT ? ", ..." : "");
}

bool yields(struct check *c, int result, struct shape shape)
{
    struct shape *stated = &c->instr->results[result].shape;
    if (stated->type && shape_equal(*stated, shape))
        return true;
    if (!shape_check_limits(shape, c->instr->place, c->diag))
        return false;
    if (stated->type)
        return check_fail(c, "its shape is written %s, but its operands make it %s",
                          shape_text(c->arena, *stated), shape_text(c->arena, shape));
    *stated = (struct shape){shape.type, shape.rank, COPY(c->arena, int64_t, shape.size, shape.rank)};
    return true;
}

bool yields_draft(struct check *c, int result, const struct dtype *type, const struct draft *draft)
{
    if (draft->rank > MAX_RANK)
        return check_fail(c, "its result would have %d dimensions, and the limit is %d", draft->rank,
                          MAX_RANK);
    return yields(c, result, (struct shape){type, draft->rank, draft->size});
}

bool needs_results(struct check *c, int count)
{
    return c->instr->result_count == count ||
           check_fail(c, "it makes %d array%s, but its shape lists %d", count, count == 1 ? "" : "s",
                      c->instr->result_count);
}

bool needs_scalar(struct check *c, int operand)
{
    return operand_shape(c, operand).rank == 0 || check_fail(c, "operand %d must be a scalar", operand);
}

bool needs_same_sizes(struct check *c, int first, int count)
{
    for (int i = first + 1; i < first + count; i++)
        if (!shape_same_sizes(operand_shape(c, first), operand_shape(c, i)))
            return check_fail(c, "operands %d and %d differ in size; a broadcast op can make them equal",
                              first, i);
    return true;
}

bool needs_same_type(struct check *c, int first, int count)
{
    for (int i = first + 1; i < first + count; i++)
        if (operand_shape(c, first).type != operand_shape(c, i).type)
            return check_fail(c, "operands %d and %d differ in type; a convert op can make them equal", first,
                              i);
    return true;
}

bool needs_list(struct check *c, enum attr_key key, int count, int64_t least)
{
    struct ints list = attr_ints(c->instr, key);
    if (list.count == 0 && count > 0)
        return check_fail(c, "it needs %s", attr_name(c->instr->op, key));
    if (list.count != count)
        return check_fail(c, "%s has %d entries, and needs %d", attr_name(c->instr->op, key), list.count,
                          count);
    EACH (entry, list)
        if (*entry < least)
            return check_fail(c, "%s has %" PRId64 " where the least is %" PRId64,
                              attr_name(c->instr->op, key), *entry, least);
    return true;
}

bool needs_dimensions(struct check *c, enum attr_key key, int rank, uint64_t *taken)
{
    struct ints list = attr_ints(c->instr, key);
    EACH (d, list) {
        if (*d < 0 || *d >= MIN(rank, MAX_RANK + 1))
            return check_fail(c, "%s names dimension %" PRId64 " of an array that has %d",
                              attr_name(c->instr->op, key), *d, rank);
        if (*taken >> *d & 1)
            return check_fail(c, "%s names dimension %" PRId64 ", which is already used",
                              attr_name(c->instr->op, key), *d);
        *taken |= (uint64_t)1 << *d;
    }
    return true;
}

bool needs_scalar_function(struct check *c, int index, int parameters, int results)
{
    if (index >= c->instr->applied_count)
        return check_fail(c, "it needs %s",
                          c->instr->op == OP_SELECT_AND_SCATTER ? "select and scatter" : "to_apply");
    const struct region *function = c->instr->applied[index];
    const struct instr *end = region_return(function);
    bool suits = function->parameter_count == parameters && end->operand_count == results;
    for (int i = 0; suits && i < parameters; i++)
        suits = region_parameter(function, i)->shape.rank == 0;
    for (int i = 0; suits && i < results; i++)
        suits = end->operands[i]->shape.rank == 0;
    return suits || check_fail(c, "its computation must take %d scalars and return %d", parameters, results);
}

static bool needs_window_list(struct check *c, enum attr_key key, int rank, int64_t usual, int64_t least)
{
    if (attr_ints(c->instr, key).count > 0)
        return needs_list(c, key, rank, least);
    int64_t list[MAX_RANK];
    for (int d = 0; d < rank; d++)
        list[d] = usual;
    attr_set(c->arena, c->instr, key, list, rank);
    return true;
}

/* The span of `size` elements that stand `dilation` apart; negative if it is too large. */
static int64_t dilated(int64_t size, int64_t dilation)
{
    if (size == 0)
        return 0;
    return size - 1 > MAX_ARRAY_BYTES / dilation ? -1 : (size - 1) * dilation + 1;
}

bool needs_window(struct check *c, struct draft *sizes)
{
    const struct instr *instr = c->instr;
    int rank = sizes->rank;
    if (!needs_list(c, ATTR_WINDOW_SIZE, rank, instr->op == OP_CONVOLUTION ? 0 : 1) ||
        !needs_window_list(c, ATTR_PAD_HIGH, rank, 0, INT64_MIN))
        return false;
    for (const struct window_field *field = window_fields + 1; field->name; field++)
        if (!needs_window_list(c, field->key, rank, field->usual, field->paired ? INT64_MIN : field->usual))
            return false;
    for (int d = 0; d < rank; d++) {
        int64_t base = dilated(sizes->size[d], attr_ints(instr, ATTR_LHS_DILATE).at[d]);
        int64_t window =
            dilated(attr_ints(instr, ATTR_WINDOW_SIZE).at[d], attr_ints(instr, ATTR_RHS_DILATE).at[d]);
        if (base < 0 || window < 0)
            return check_fail(c, "its window is dilated too far");
        base += attr_ints(instr, ATTR_PAD_LOW).at[d] + attr_ints(instr, ATTR_PAD_HIGH).at[d];
        sizes->size[d] =
            base <= 0 || base < window ? 0 : (base - window) / attr_ints(instr, ATTR_WINDOW_STRIDE).at[d] + 1;
    }
    return true;
}

bool check_given(struct check *c)
{
    for (int i = 0; i < c->instr->result_count; i++)
        if (!c->instr->results[i].shape.type)
            return check_fail(c, "it needs a shape, which cannot be inferred");
    return true;
}

bool check_identity(struct check *c)
{
    bool ok = needs_results(c, c->instr->operand_count);
    for (int i = 0; ok && i < c->instr->operand_count; i++)
        ok = yields(c, i, operand_shape(c, i));
    return ok;
}

bool instr_check(struct arena *arena, struct instr *instr, struct diag *diag)
{
    struct check c = {arena, instr, diag};
    const struct op_info *info = op_info(instr->op);
    if (info->arity != ANY_ARITY && instr->operand_count != info->arity)
        return check_fail(&c, "it takes %d operand%s, not %d", info->arity, info->arity == 1 ? "" : "s",
                          instr->operand_count);
    if (!op_has(instr->op, TRAIT_TUPLE) && !needs_results(&c, 1))
        return false;
    for (int i = 0; i < instr->result_count; i++)
        if (instr->results[i].shape.type && !shape_check_limits(instr->results[i].shape, instr->place, diag))
            return false;
    /* With this bound, a check may add attributes and sizes without overflow. */
    EACH (attr, instr->attrs)
        EACH (entry, attr->value)
            if (*entry > MAX_ARRAY_BYTES || *entry < -MAX_ARRAY_BYTES)
                return check_fail(&c, "%s has %" PRId64 ", which is too large",
                                  attr_name(instr->op, attr->key), *entry);
    return info->check(&c);
}
