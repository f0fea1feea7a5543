/* The op table: what planning needs to know of each op. */
#ifndef SHARDPLAN_OPS_OP_H
#define SHARDPLAN_OPS_OP_H

#include "shardplan/ir/graph.h"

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
    /* Does two FLOPs for each combination of its rule's factors: dots and convolution. */
    TRAIT_MULTIPLIES = 1 << 8,
    /* Of a sum, it gives the sum of its results on the terms: add, subtract, negate, reshape, transpose. */
    TRAIT_LINEAR = 1 << 9,
    /* May have other than one result, which its own check then counts. */
    TRAIT_TUPLE = 1 << 10,
    /* Runs one computation over several arrays in step, and has a result for each: sort, reduce, scatter. */
    TRAIT_VARIADIC = 1 << 11,
};

enum { ANY_ARITY = -1 };

struct check;
struct rule;

struct op_info {
    const char *name;
    int arity; /* how many operands it takes, or ANY_ARITY */
    unsigned traits;
    /* Checks operands and attributes, then infers each result shape that is absent and checks the others. */
    bool (*check)(struct check *c);
    /* NULL for control flow, and for an op that has no rule. */
    void (*rule)(struct rule *rule, const struct instr *instr);
};

const struct op_info *op_info(enum op op);
bool op_has(enum op op, enum op_trait trait);
/* The op with this HLO opcode, or OP_UNKNOWN. Ops that are ours alone, such as OP_RETURN, are not found. */
enum op op_find(const char *name, size_t length);

/* Whether it can work on the terms of a sum one by one. A conversion can only between floats. */
bool instr_is_linear(const struct instr *instr);

/* The opcode, or the target where that says more. */
const char *instr_op_name(const struct instr *instr);

#endif
