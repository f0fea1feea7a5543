/* An op's sharding rule: its factors, as in an einsum. A rule knows nothing of meshes or costs. */
#ifndef SHARDPLAN_IR_RULE_H
#define SHARDPLAN_IR_RULE_H

#include "shardplan/ir/graph.h"

enum factor_kind {
    FACTOR_PARALLEL,
    FACTOR_REDUCTION, /* splitting it leaves partial results, which a collective finishes */
    FACTOR_HALO,      /* splitting it needs an exchange between neighbours */
    FACTOR_WHOLE,
};

struct factor {
    int64_t size;
    enum factor_kind kind;
};

/* The factors whose product is one dimension, major first. A dimension with none stays whole. */
struct dimension_map {
    VEC(int) factors;
};

struct rule {
    struct arena *arena;
    bool known; /* false for an op without a rule, which has no factors */
    VEC(struct factor) factors;
    struct dimension_map **operands, **results; /* [array][dimension] */
};

/* For any instruction but control flow and returns. */
struct rule rule_of(struct arena *arena, const struct instr *instr);

/* Whether the custom call's rule_text is well formed and suits its shapes. A text that is not is no rule. */
bool rule_text_check(struct arena *arena, const struct instr *instr, struct place place, struct diag *diag);

#endif
