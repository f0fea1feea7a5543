/* The strategies that pins and options leave to an op or a value. */
#ifndef SHARDPLAN_FORMULATE_CANDIDATES_H
#define SHARDPLAN_FORMULATE_CANDIDATES_H

#include "shardplan/formulate/lists.h"
#include "shardplan/plan/setup.h"

struct candidate_cache {
    struct arena *arena;
    const struct setup *setup;
    struct lists *lists;
    struct map by_requirements, followers;
    const int *first_tied,
        *next_tied; /* the outputs tied to each parameter, as linked lists that end in -1 */
    bool few_runs;
    struct axis_list by_speed;
};

struct candidate_cache candidate_cache_new(struct arena *arena, const struct setup *setup,
                                           struct lists *lists);

/* Each of these is NULL if the pins leave nothing. */

/* A leader may finish by reduce-scatter; a follower accepts axes in any order. */
const struct strategy_list *op_candidates(struct candidate_cache *cache, const struct instr *instr,
                                          bool leads);
/* The strategy that takes an operand as it lies, if it needs no halo and meets the options as well as the
 * op's `candidates` do; else NULL. Under `few_runs` it may be none of them. */
const struct strategy *op_accepting(struct candidate_cache *cache, const struct instr *instr,
                                    const struct strategy_list *candidates, int operand, spec s);
/* For a value that is only handed on: a parameter, a slot, a conditional's result. */
const struct spec_list *value_candidates(struct candidate_cache *cache, const struct value *value);
/* For an output that is tied to nothing. */
const struct spec_list *output_candidates(struct candidate_cache *cache, int output);

/* For an input or a gradient: the option that some other spec would meet better than this one, or NULL. */
const char *broken_option(struct candidate_cache *cache, const struct value *value, spec s);

#endif
