/* Gives each op of a step its chunk and its pass, from the chunks of the forward ops. */
#ifndef SHARDPLAN_ANALYSIS_CHUNKS_H
#define SHARDPLAN_ANALYSIS_CHUNKS_H

#include "shardplan/analysis/sources.h"
#include "shardplan/ir/pipeline.h"

/* An op that reads no activation, such as a mask or a weight's cast, is repeated wherever it is needed. */
enum { NO_CHUNK = -1 };

struct chunk_request {
    const struct graph *graph;
    const struct instr *loop; /* over micro-batches, in the entry; its slot 0 counts them */
    const enum role *roles;   /* by parameter */
    const int *forward;       /* by instruction id: a forward op's chunk, else NO_CHUNK */
    int chunks, stages;
    bool trains, puts_off_weights;
};

/* By instruction id, for the ops of the entry and of the loop's body. */
struct chunk_map {
    struct chunk_request request;
    const enum sources *sources;
    struct value_list *reads;
    int *chunk;
    enum stage_pass *pass;
    int *round;     /* outside the loop: how many transfers in a row the op waits for */
    int *first_use; /* of a weight, or what is made of weights alone: the first chunk to compute with it */
};

struct chunk_map chunks_analyse(struct arena *arena, struct chunk_request request);

/* The op of the entry or the body that makes a value; for a result of the loop, the op that fills its slot.
 */
const struct instr *chunk_maker(const struct chunk_map *map, const struct value *value);

#endif
