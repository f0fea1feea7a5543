/* A forecast of which values a compiler writes to memory, and which it fuses into their readers. */
#ifndef SHARDPLAN_ANALYSIS_FUSION_H
#define SHARDPLAN_ANALYSIS_FUSION_H

#include "shardplan/analysis/making.h"

enum storage {
    STORAGE_FUSED,
    STORAGE_BUFFER,
    STORAGE_VIEW, /* of the operand with the result's index, which may itself be fused */
};

/* By value id. It serves the input graph and a plan alike: `making` is by the id of an instruction's origin,
 * and `communicates` (by instruction id, NULL for the input graph) tells collectives from slices. Where the
 * compiler `fuses` nothing, only what is made for each user has no buffer. */
const enum storage *fusion_analyse(struct arena *arena, const struct graph *graph, const enum making *making,
                                   const bool *communicates, bool fuses);

#endif
