/* The evaluator's first half: whether one instruction of a plan keeps its op's rule and the user's wishes. */
#ifndef SHARDPLAN_PLAN_VALIDATE_H
#define SHARDPLAN_PLAN_VALIDATE_H

#include "shardplan/plan/plan.h"

/* These fail with STATUS_NO. */

/* Pins, ties, even inputs and outputs, and one spec for each slot of a loop or result of a conditional. */
bool validate_specs(struct arena *arena, const struct plan *plan, struct instr *instr, struct diag *diag);
/* For any op but control flow and reshards. */
const struct strategy *validate_strategy(struct arena *arena, const struct plan *plan,
                                         const struct instr *instr, struct diag *diag);
bool validate_step(struct arena *arena, const struct plan *plan, const struct instr *instr, struct step *step,
                   struct diag *diag);

/* The value of the input graph that a plan's value is, or is a resharded copy of. */
const struct value *value_origin(const struct value *value);

#endif
