/* Shape checks of dots, convolution, Fourier transforms and linear algebra. */
#include <inttypes.h>

#include "shardplan/ops/checks.h"
#include "shardplan/ops/hlo.h"

/* Two attributes pair dimensions of the two operands. `taken` has a mask for each operand. */
static bool needs_pairs(struct check *c, enum attr_key left_key, enum attr_key right_key, uint64_t taken[2])
{
    struct shape lhs = operand_shape(c, 0), rhs = operand_shape(c, 1);
    struct ints left = attr_ints(c->instr, left_key), right = attr_ints(c->instr, right_key);
    if (left.count != right.count)
        return check_fail(c, "%s and %s differ in length", attr_name(c->instr->op, left_key),
                          attr_name(c->instr->op, right_key));
    if (!needs_dimensions(c, left_key, lhs.rank, &taken[0]) ||
        !needs_dimensions(c, right_key, rhs.rank, &taken[1]))
        return false;
    for (int i = 0; i < left.count; i++)
        if (lhs.size[left.at[i]] != rhs.size[right.at[i]])
            return check_fail(c,
                              "it pairs dimension %" PRId64 " of operand 0 with dimension %" PRId64
                              " of operand 1, but their sizes are %" PRId64 " and %" PRId64,
                              left.at[i], right.at[i], lhs.size[left.at[i]], rhs.size[right.at[i]]);
    return true;
}

/* The result is `draft`, then the batch dimensions, then what is left of each operand. */
static bool yields_product(struct check *c, struct draft draft)
{
    uint64_t taken[2] = {0};
    if (!needs_pairs(c, ATTR_LHS_BATCH_DIMS, ATTR_RHS_BATCH_DIMS, taken) ||
        !needs_pairs(c, ATTR_LHS_CONTRACTING_DIMS, ATTR_RHS_CONTRACTING_DIMS, taken) ||
        !needs_dimensions(c, ATTR_RHS_GROUP_DIMS, operand_shape(c, 1).rank, &taken[1]))
        return false;
    struct ints batch = attr_ints(c->instr, ATTR_LHS_BATCH_DIMS);
    EACH (d, batch)
        draft_push(&draft, operand_shape(c, 0).size[*d]);
    for (int side = 0; side < 2; side++)
        for (int d = 0; d < operand_shape(c, side).rank; d++)
            if (!(taken[side] >> d & 1))
                draft_push(&draft, operand_shape(c, side).size[d]);
    const struct dtype *left = operand_shape(c, 0).type, *right = operand_shape(c, 1).type;
    return yields_draft(c, 0, stated_type(c, 0, right->bits > left->bits ? right : left), &draft);
}

bool check_dot(struct check *c)
{
    return yields_product(c, (struct draft){0});
}

bool check_ragged_dot(struct check *c)
{
    struct shape groups = operand_shape(c, 2);
    uint64_t taken = 0;
    if (!needs_list(c, ATTR_LHS_RAGGED_DIMS, 1, 0) ||
        !needs_dimensions(c, ATTR_LHS_RAGGED_DIMS, operand_shape(c, 0).rank, &taken))
        return false;
    if (groups.rank == 0)
        return check_fail(c, "operand 2 must list the sizes of the groups");
    int64_t ragged = attr_int(c->instr, ATTR_LHS_RAGGED_DIMS, 0);
    bool is_contracted = ints_find(attr_ints(c->instr, ATTR_LHS_CONTRACTING_DIMS), ragged) >= 0;
    bool is_batch = ints_find(attr_ints(c->instr, ATTR_LHS_BATCH_DIMS), ragged) >= 0;
    struct draft draft = {0};
    if (is_contracted)
        draft_push(&draft, groups.size[groups.rank - 1]);
    return needs_list(c, ATTR_RHS_GROUP_DIMS, is_contracted || is_batch ? 0 : 1, 0) &&
           yields_product(c, draft);
}

static bool needs_labels(struct check *c, enum attr_key key, int rank)
{
    uint64_t taken = 0;
    return needs_list(c, key, rank, 0) && needs_dimensions(c, key, rank, &taken);
}

static bool needs_groups(struct check *c, int64_t batch, int64_t features, int64_t inputs, int64_t outputs)
{
    int64_t feature_groups = attr_int(c->instr, ATTR_FEATURE_GROUP_COUNT, 1);
    int64_t batch_groups = attr_int(c->instr, ATTR_BATCH_GROUP_COUNT, 1);
    if (feature_groups < 1 || batch_groups < 1 || (feature_groups > 1 && batch_groups > 1))
        return check_fail(c, "feature_group_count and batch_group_count must be positive, and one of them 1");
    if (features % feature_groups != 0 || features / feature_groups != inputs)
        return check_fail(c,
                          "the input has %" PRId64 " features, but the kernel takes %" PRId64
                          " in each of %" PRId64 " groups",
                          features, inputs, feature_groups);
    if (outputs % feature_groups != 0 || outputs % batch_groups != 0 || batch % batch_groups != 0)
        return check_fail(c, "its groups do not divide its batch or its output features");
    return true;
}

bool check_convolution(struct check *c)
{
    struct shape input = operand_shape(c, 0), kernel = operand_shape(c, 1);
    int rank = input.rank;
    if (rank < 2 || kernel.rank != rank)
        return check_fail(c, "its operands must have one rank, of 2 or more");
    if (!needs_labels(c, ATTR_CONV_INPUT_DIMS, rank) || !needs_labels(c, ATTR_CONV_KERNEL_DIMS, rank) ||
        !needs_labels(c, ATTR_CONV_OUTPUT_DIMS, rank))
        return false;
    const int64_t *in = attr_ints(c->instr, ATTR_CONV_INPUT_DIMS).at,
                  *by = attr_ints(c->instr, ATTR_CONV_KERNEL_DIMS).at;
    const int64_t *out = attr_ints(c->instr, ATTR_CONV_OUTPUT_DIMS).at;
    struct draft spatial = {0}, window = {0};
    for (int d = 2; d < rank; d++) {
        draft_push(&spatial, input.size[in[d]]);
        draft_push(&window, kernel.size[by[d]]);
    }
    struct ints stated = attr_ints(c->instr, ATTR_WINDOW_SIZE);
    if (stated.count == 0)
        attr_set(c->arena, c->instr, ATTR_WINDOW_SIZE, window.size, window.rank);
    else if (!shape_same_sizes((struct shape){NULL, stated.count, stated.at},
                               (struct shape){NULL, window.rank, window.size}))
        return check_fail(c, "the size of its window is not that of its kernel");
    if (!needs_window(c, &spatial) ||
        !needs_groups(c, input.size[in[0]], input.size[in[1]], kernel.size[by[0]], kernel.size[by[1]]))
        return false;
    struct draft draft = {.rank = rank};
    draft.size[out[0]] = input.size[in[0]] / attr_int(c->instr, ATTR_BATCH_GROUP_COUNT, 1);
    draft.size[out[1]] = kernel.size[by[1]];
    for (int d = 2; d < rank; d++)
        draft.size[out[d]] = spatial.size[d - 2];
    return yields_draft(c, 0, stated_type(c, 0, input.type), &draft);
}

bool check_fft(struct check *c)
{
    struct shape from = operand_shape(c, 0);
    struct ints length = attr_ints(c->instr, ATTR_FFT_LENGTH);
    if (!needs_list(c, ATTR_FFT_TYPE, 1, 0) ||
        !needs_list(c, ATTR_FFT_LENGTH, MAX(1, MIN(length.count, from.rank)), 0))
        return false;
    if (from.rank == 0)
        return check_fail(c, "its operand must not be a scalar");
    struct draft draft = draft_of(from);
    int64_t *last = &draft.size[from.rank - 1];
    const struct dtype *type = from.type;
    if (attr_int(c->instr, ATTR_FFT_TYPE, 0) == FFT_REAL) {
        *last = *last == 0 ? 0 : length.at[length.count - 1] / 2 + 1;
        type = dtype_named(type->bits == 64 ? "c128" : "c64");
    } else if (attr_int(c->instr, ATTR_FFT_TYPE, 0) == FFT_INVERSE_REAL) {
        *last = length.at[length.count - 1];
        type = dtype_named(type->bits == 128 ? "f64" : "f32");
    }
    return yields_draft(c, 0, type, &draft);
}

static bool needs_square(struct check *c)
{
    struct shape a = operand_shape(c, 0);
    return (a.rank >= 2 && a.size[a.rank - 1] == a.size[a.rank - 2]) ||
           check_fail(c, "the last two dimensions of operand 0 must be a square matrix");
}

bool check_cholesky(struct check *c)
{
    return needs_square(c) && yields(c, 0, operand_shape(c, 0));
}

bool check_triangular_solve(struct check *c)
{
    if (!needs_square(c))
        return false;
    struct shape a = operand_shape(c, 0), b = operand_shape(c, 1);
    int free = a.rank - (attr_int(c->instr, ATTR_LEFT_SIDE, 0) ? 1 : 2);
    bool suits = a.rank == b.rank;
    for (int d = 0; suits && d < a.rank; d++)
        suits = d == free || a.size[d] == b.size[d];
    if (!suits)
        return check_fail(c, "its operands may differ only in dimension %d", free);
    return yields(c, 0, b);
}
