/* An op is one row, which has all that planning, readers and writers know of it. The rows are in ops/family.
 */
#ifndef SHARDPLAN_OPS_OP_H
#define SHARDPLAN_OPS_OP_H

#include "shardplan/ops/attr.h"

enum op_trait {
    /* Each element of the result depends on the same element of each operand, or on a scalar operand. */
    TRAIT_ELEMENTWISE = 1 << 0,
    /* Elementwise and cheap enough to repeat for each reader: add or select, but not divide, exp or tanh. */
    TRAIT_CHEAP = 1 << 1,
    /* Only picks or moves elements: broadcast, slices, transpose, reverse, pad, reshape. */
    TRAIT_MOVES = 1 << 2,
    /* Result i is operand i's buffer: reshape, bitcast, barrier, constraint. */
    TRAIT_VIEW = 1 << 3,
    /* Never fused into a reader, so its results are buffers: dot, reduce, gather, sort, custom call. */
    TRAIT_STORES = 1 << 4,
    /* Fuses no producer, so its operands are buffers: dot, scatter, sort, loop, barrier, return. */
    TRAIT_LOADS = 1 << 5,
    /* Has a choice of its own rather than following a neighbour: dots, convolution, gather, scatter. */
    TRAIT_LEADS = 1 << 6,
    /* Must run exactly once: rng, custom calls, collectives, unknown ops. */
    TRAIT_ONCE = 1 << 7,
    /* Its rule has FLOPs: dots and convolution. */
    TRAIT_MULTIPLIES = 1 << 8,
    /* Of a sum, it gives the sum of its results on the terms: add, subtract, negate, reshape, transpose. */
    TRAIT_LINEAR = 1 << 9,
    /* May have other than one result, which its own check then counts. */
    TRAIT_TUPLE = 1 << 10,
    /* Runs one computation over several arrays in step, and has a result for each: sort, reduce, scatter. */
    TRAIT_VARIADIC = 1 << 11,
    /* Result i is operand i with a part rewritten, in place where it can be: dynamic-update-slice, scatter.
     */
    TRAIT_UPDATES = 1 << 12,
    /* Reads only the elements that it returns: slices, gather. */
    TRAIT_PICKS = 1 << 13,
    /* May leave a split sum unfinished, for a later op to finish: dot, reduce. */
    TRAIT_SUMS = 1 << 14,
};

enum { ANY_ARITY = -1 };

struct check;
struct rule;

struct op_info {
    enum op op;
    const char *name; /* HLO's */
    int arity;        /* how many operands it takes, or ANY_ARITY */
    unsigned traits;
    /* Checks operands and attributes, then infers each result shape that is absent and checks the others. */
    bool (*check)(struct check *c);
    /* Its factors and FLOPs. NULL for control flow, and for an op that has no rule. */
    void (*rule)(struct rule *rule, const struct instr *instr);
    struct {
        const struct op_attr *at;
        int count;
    } attrs; /* in the order in which HLO is written */
    /* Its names in StableHLO, MHLO and CHLO, between spaces. If NULL, HLO's with underscores. */
    const char *stablehlo;
};

const struct op_info *op_info(enum op op);
bool op_has(enum op op, enum op_trait trait);
/* The op with this HLO opcode, or OP_UNKNOWN. Ops that are ours alone, such as OP_RETURN, are not found. */
enum op op_find(const char *name, size_t length);

/* As op_has, but a custom call has the traits of its kernel or of its rule. */
bool instr_has(const struct instr *instr, enum op_trait trait);
/* Whether result i is operand i's buffer, unchanged. */
bool instr_is_view(const struct instr *instr);
/* Whether the result of the same number is this operand with a part rewritten. */
bool instr_updates(const struct instr *instr, int operand);
/* Whether the operand must be in memory, rather than fused into the op. */
bool instr_loads(const struct instr *instr, int operand);
/* Whether it can work on the terms of a sum one by one. A conversion can only between floats. */
bool instr_is_linear(const struct instr *instr);

/* The element type whose rate its FLOPs run at. */
const struct dtype *instr_flops_type(const struct instr *instr);

/* The opcode, or the target where that says more. */
const char *instr_op_name(const struct instr *instr);

#endif
