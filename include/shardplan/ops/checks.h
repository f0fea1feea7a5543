/* What the shape checks of ops are written with. */
#ifndef SHARDPLAN_OPS_CHECKS_H
#define SHARDPLAN_OPS_CHECKS_H

#include "shardplan/ops/op.h"

/* Runs the op's check. The instruction's operands and regions have passed theirs. */
bool instr_check(struct arena *arena, struct instr *instr, struct diag *diag);

struct check {
    struct arena *arena;
    struct instr *instr;
    struct diag *diag;
};

/* A shape being inferred. It counts dimensions past the limit, but does not keep them. */
struct draft {
    int rank;
    int64_t size[MAX_RANK];
};

void draft_push(struct draft *draft, int64_t size);
struct draft draft_of(struct shape shape);
struct shape operand_shape(const struct check *c, int operand);
/* The result's element type where the program states it, else `usual`. */
const struct dtype *stated_type(const struct check *c, int result, const struct dtype *usual);
bool is_integer(const struct dtype *type);

/* These return false after an error that names the instruction. */
bool check_fail(struct check *c, const char *format, ...) PRINTF(2, 3);
/* The result has this shape: it is filled in if absent, and compared if not. */
bool yields(struct check *c, int result, struct shape shape);
bool yields_draft(struct check *c, int result, const struct dtype *type, const struct draft *draft);
bool needs_results(struct check *c, int count);
bool needs_scalar(struct check *c, int operand);
/* Operands `first` to `first + count - 1` have the same sizes, or element type. */
bool needs_same_sizes(struct check *c, int first, int count);
bool needs_same_type(struct check *c, int first, int count);
/* The attribute has this many entries, none under `least`. */
bool needs_list(struct check *c, enum attr_key key, int count, int64_t least);
/* The attribute names dimensions under `rank` that are not yet in the bit mask `taken`, and adds them. */
bool needs_dimensions(struct check *c, enum attr_key key, int rank, uint64_t *taken);
/* applied[index] takes and returns this many scalars. */
bool needs_scalar_function(struct check *c, int index, int parameters, int results);
/* Fills in the defaults of a window over these sizes, and replaces each by its number of windows. */
bool needs_window(struct check *c, struct draft *sizes);

/* Checks that several families use: every result's shape is stated; is its operand's; is all operands'. */
bool check_given(struct check *c);
bool check_identity(struct check *c);
bool check_elementwise(struct check *c);

#endif
