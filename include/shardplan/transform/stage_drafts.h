/* The state of graph_cut_stages: the ops of each function, before they are put in their stage's graph. */
#ifndef SHARDPLAN_TRANSFORM_STAGE_DRAFTS_H
#define SHARDPLAN_TRANSFORM_STAGE_DRAFTS_H

#include "shardplan/base/map.h"
#include "shardplan/transform/copy.h"
#include "shardplan/transform/stages.h"

struct function_draft {
    struct stage_function is;
    int number; /* among those that are not empty */
    VEC(const struct instr *) own;
    VEC(int) outputs;
    struct region receives, ops, sends;
    VEC(int) received, sent; /* transfers */
};

struct stage_draft {
    struct region *entry;
    struct instr *loop;
    struct region counting; /* the ops of the body that advance its counter */
    struct value **returned;
    struct value_list outputs;
};

struct cutter {
    struct arena *arena;
    const struct chunk_map *map;
    const int *batch_dimension;
    const struct graph *graph;
    const struct instr *loop;
    struct copier copier;
    int stage_count, rounds;
    struct stage_draft *stages;
    struct function_draft *functions;
    int function_count;
    int *homes, *copies; /* by parameter: its stage, and how many stages are given it */
    int *slots;          /* by slot of the whole: its number in its stage's loop */
    struct value **made; /* by value id, for the ops that have a chunk */
    struct map repeated; /* by value and stage or function, for all other values */
    struct stage_graphs out;
};

/* Fills in the stages and their functions. The ends of `out.transfers` are then places in `functions`. */
void draft_stages(struct cutter *c);
/* Each stage has a place for every round, and each chunk one for every pass. */
struct function_draft *function_at(const struct cutter *c, int stage, enum stage_pass pass, int index);
/* The stage's copy of a parameter of the whole, which it gets if it has none. */
struct value *parameter_on(struct cutter *c, int stage, const struct value *input);

#endif
