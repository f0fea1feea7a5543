/* Fourier transforms and linear algebra, on a batch of arrays. */
#include "shardplan/ops/family.h"

static void share_leading(struct rule *rule, struct shape shape, int count)
{
    for (int d = 0; d < count; d++)
        rule_share_dimension(rule, d, shape.size[d]);
}

static bool check_fft(struct check *c)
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

static void rule_fft(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->operands[0]->shape;
    share_leading(rule, shape, shape.rank - attr_ints(instr, ATTR_FFT_LENGTH).count);
}

static bool needs_square(struct check *c)
{
    struct shape a = operand_shape(c, 0);
    return (a.rank >= 2 && a.size[a.rank - 1] == a.size[a.rank - 2]) ||
           check_fail(c, "the last two dimensions of operand 0 must be a square matrix");
}

static bool check_cholesky(struct check *c)
{
    return needs_square(c) && yields(c, 0, operand_shape(c, 0));
}

static bool check_triangular_solve(struct check *c)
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

/* A batch of matrices, which are the last two dimensions. */
static void rule_matrices(struct rule *rule, const struct instr *instr)
{
    struct shape shape = instr->operands[0]->shape;
    share_leading(rule, shape, shape.rank - 2);
    rule->is_unpriced = true;
}

static const char *const fft_types[] = {"FFT", "IFFT", "RFFT", "IRFFT", NULL};

static const struct op_attr fft_attrs[] = {
    {"fft_type", FORM_WORD, ATTR_FFT_TYPE, .words = fft_types},
    {"fft_length", FORM_LIST, ATTR_FFT_LENGTH, .generic = "fft_length", .pretty = "length"},
};

static const struct op_attr cholesky_attrs[] = {
    {"lower", .form = FORM_TEXT, .generic = "lower"},
};

static const struct op_attr triangular_solve_attrs[] = {
    {"left_side", FORM_BOOL, ATTR_LEFT_SIDE, .generic = "left_side"},
    {"lower", .form = FORM_TEXT, .generic = "lower"},
    {"unit_diagonal", .form = FORM_TEXT, .generic = "unit_diagonal"},
    {"transpose_a", .form = FORM_TEXT, .generic = "transpose_a"},
};

static const struct op_info ops[] = {
    {OP_FFT, "fft", 1, KERNEL, check_fft, .rule = rule_fft, .attrs = ROWS(fft_attrs)},
    {OP_CHOLESKY, "cholesky", 1, KERNEL, check_cholesky, .rule = rule_matrices,
     .attrs = ROWS(cholesky_attrs)},
    {OP_TRIANGULAR_SOLVE, "triangular-solve", 2, KERNEL, check_triangular_solve, .rule = rule_matrices,
     .attrs = ROWS(triangular_solve_attrs)},
};

const struct op_family algebra_ops = ROWS(ops);
