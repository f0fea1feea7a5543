/* The strategies of an op that follows one of its neighbours. */
#ifndef SHARDPLAN_FORMULATE_FOLLOW_H
#define SHARDPLAN_FORMULATE_FOLLOW_H

#include "shardplan/formulate/candidates.h"

/* Under each label, the strategy that accepts the operand's spec, or else the one cheapest to reach. */
const struct strategy_list *follow_operand(struct candidate_cache *cache, const struct instr *instr,
                                           const struct strategy_list *candidates, int operand,
                                           const struct spec_list *specs);
/* For an op that is not made once: under each label, the strategy that gives what a user wants. */
const struct strategy_list *follow_user(struct candidate_cache *cache, const struct instr *instr,
                                        const struct spec_list *wanted);

#endif
