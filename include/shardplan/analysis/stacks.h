/* The arrays and ops that run along the trips of a scan of layers. */
#ifndef SHARDPLAN_ANALYSIS_STACKS_H
#define SHARDPLAN_ANALYSIS_STACKS_H

#include "shardplan/analysis/scan.h"
#include "shardplan/ops/rule.h"

/* Piece i of a scan has the entries from bounds[i] up to bounds[i + 1]. */
struct scan_cut {
    const struct scan *scan;
    int pieces;
    const int *bounds;
};

struct scan_cuts {
    struct scan_cut *at;
    int count, capacity;
};

/* The layers are the major part of the dimension. */
struct stack {
    const struct scan_cut *cut; /* NULL for an array that stays whole */
    int dimension;
};

/* An op that runs once for each piece. */
struct stacked_op {
    const struct scan_cut *cut; /* NULL for one that runs once */
    const struct scan *scan;    /* of a loop */
    const int *dimensions;      /* of any other op, as rule_array numbers them; -1 for none */
};

struct stacks {
    struct stack *values;   /* by value id */
    struct stacked_op *ops; /* by instruction id */
};

struct stacks stacks_analyse(struct arena *arena, const struct graph *graph, struct scan_cuts cuts);

/* How the pieces of an op's result without the layers become one; OP_COUNT if they cannot. */
enum op piece_combiner(const struct instr *instr);

#endif
