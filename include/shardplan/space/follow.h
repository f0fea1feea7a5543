/* The strategies of an op that follows one of its neighbours. */
#ifndef SHARDPLAN_SPACE_FOLLOW_H
#define SHARDPLAN_SPACE_FOLLOW_H

#include "shardplan/space/menu.h"

/* Under each label, the strategy that accepts the operand's spec, or else the one cheapest to reach. */
const struct strategy_list *follow_operand(struct menus *menus, const struct instr *instr,
                                           const struct strategy_list *menu, int operand,
                                           const struct spec_list *specs);
/* For an op that is not made once: under each label, the strategy that gives what a user wants. */
const struct strategy_list *follow_user(struct menus *menus, const struct instr *instr,
                                        const struct spec_list *wanted);

#endif
