/* Shape checks of the ops that combine or order elements along dimensions or within windows. */
#include "shardplan/ops/checks.h"
#include "shardplan/ops/hlo.h"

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

static bool needs_reduction(struct check *c)
{
    int count = c->instr->operand_count / 2;
    if (count == 0 || c->instr->operand_count % 2 != 0)
        return check_fail(c, "it takes arrays, then an initial value for each");
    bool ok = needs_results(c, count) && needs_same_sizes(c, 0, count);
    for (int i = 0; ok && i < count; i++)
        ok = needs_scalar(c, count + i);
    return ok && needs_scalar_function(c, 0, 2 * count, count);
}

static bool yields_reduced(struct check *c, const struct draft *draft)
{
    bool ok = true;
    for (int i = 0; ok && i < c->instr->result_count; i++)
        ok = yields_draft(
            c, i, stated_type(c, i, region_return(c->instr->applied[0])->operands[i]->shape.type), draft);
    return ok;
}

bool check_reduce(struct check *c)
{
    uint64_t reduced = 0;
    if (!needs_reduction(c) || !needs_dimensions(c, ATTR_DIMENSIONS, operand_shape(c, 0).rank, &reduced))
        return false;
    struct draft draft = {0};
    for (int d = 0; d < operand_shape(c, 0).rank; d++)
        if (!(reduced >> d & 1))
            draft_push(&draft, operand_shape(c, 0).size[d]);
    return yields_reduced(c, &draft);
}

bool check_reduce_window(struct check *c)
{
    if (!needs_reduction(c))
        return false;
    struct draft draft = draft_of(operand_shape(c, 0));
    return needs_window(c, &draft) && yields_reduced(c, &draft);
}

bool check_select_and_scatter(struct check *c)
{
    struct shape operand = operand_shape(c, 0);
    struct draft windows = draft_of(operand);
    if (!needs_scalar(c, 2) || !needs_scalar_function(c, 0, 2, 1) || !needs_scalar_function(c, 1, 2, 1) ||
        !needs_window(c, &windows))
        return false;
    if (!shape_same_sizes(operand_shape(c, 1), (struct shape){NULL, windows.rank, windows.size}))
        return check_fail(c, "operand 1 must have an element for each window of operand 0");
    operand.type = stated_type(c, 0, operand.type);
    return yields(c, 0, operand);
}

bool check_sort(struct check *c)
{
    int count = c->instr->operand_count;
    if (count == 0)
        return check_fail(c, "it needs an operand");
    int rank = operand_shape(c, 0).rank;
    int64_t along = attr_int(c->instr, ATTR_DIMENSIONS, -1);
    if (along < 0 && attr_ints(c->instr, ATTR_DIMENSIONS).count <= 1)
        attr_set(c->arena, c->instr, ATTR_DIMENSIONS, &(int64_t){along + rank}, 1);
    uint64_t taken = 0;
    return needs_list(c, ATTR_DIMENSIONS, 1, 0) && needs_dimensions(c, ATTR_DIMENSIONS, rank, &taken) &&
           needs_same_sizes(c, 0, count) && needs_scalar_function(c, 0, 2 * count, 1) && check_identity(c);
}

bool check_topk(struct check *c)
{
    struct shape from = operand_shape(c, 0);
    if (!needs_results(c, 2) || !needs_list(c, ATTR_K, 1, 0))
        return false;
    int64_t k = attr_int(c->instr, ATTR_K, 0);
    if (from.rank == 0 || k > from.size[from.rank - 1])
        return check_fail(c, "k is more than the last dimension of its operand holds");
    struct draft draft = draft_of(from);
    draft.size[from.rank - 1] = k;
    return yields_draft(c, 0, from.type, &draft) &&
           yields_draft(c, 1, stated_type(c, 1, dtype_named("s32")), &draft);
}

/* Beside the array and a gradient of its shape, everything is a vector with an element for each feature. */
bool check_batch_norm(struct check *c)
{
    struct shape array = operand_shape(c, 0);
    uint64_t taken = 0;
    if (!needs_results(c, c->instr->op == OP_BATCH_NORM_INFERENCE ? 1 : 3) ||
        !needs_list(c, ATTR_FEATURE_INDEX, 1, 0) ||
        !needs_dimensions(c, ATTR_FEATURE_INDEX, array.rank, &taken))
        return false;
    struct shape features = {operand_shape(c, 1).type, 1,
                             &array.size[attr_int(c->instr, ATTR_FEATURE_INDEX, 0)]};
    for (int i = 1; i < c->instr->operand_count; i++) {
        struct shape wanted = c->instr->op == OP_BATCH_NORM_GRAD && i == 4 ? array : features;
        if (!shape_same_sizes(operand_shape(c, i), wanted))
            return check_fail(c, "operand %d must be %s", i, shape_text(c->arena, wanted));
    }
    bool ok = true;
    for (int i = 0; ok && i < c->instr->result_count; i++)
        ok = yields(c, i, i == 0 ? array : features);
    return ok;
}
