/* The marks that make XLA run a plan as it was priced. */
#ifndef SHARDPLAN_PLAN_SPELL_H
#define SHARDPLAN_PLAN_SPELL_H

#include "shardplan/plan/plan.h"

/* The plan as a program writer prints it: every value is marked with its spec, and every OP_RESHARD is a
 * marked copy or a constraint. It is for printing only, and need not pass the evaluator. */
const struct plan *plan_spell(struct arena *arena, const struct plan *plan);

/* Turns an op with these specs into an OP_MANUAL whose body is its parameters, the op and a return. */
void wrap_in_shard_map(struct arena *arena, const struct mesh *mesh, struct instr *instr,
                       const spec *operands, const spec *results);

#endif
