/* The marks that make XLA run a plan as it was priced. */
#ifndef SHARDPLAN_PLAN_SPELL_H
#define SHARDPLAN_PLAN_SPELL_H

#include "shardplan/plan/plan.h"

/* The plan as a program writer prints it: every value is marked with its spec, and every OP_RESHARD is a
 * marked copy or a constraint. It is for printing only, and need not pass the evaluator. */
const struct plan *plan_spell(struct arena *arena, const struct plan *plan);

#endif
