/* The timeline's second queue: which part of each collective runs beside which compute. */
#ifndef SHARDPLAN_COST_OVERLAP_H
#define SHARDPLAN_COST_OVERLAP_H

#include "shardplan/cost/evaluate.h"

/* Fills in the evaluation's `overlaps` and each instruction's `saved_seconds`, and adds to its memory what is
 * in flight. Overlap gives way where that would pass the budget. */
void overlap_collectives(struct arena *arena, const struct plan *plan, struct evaluation *evaluation,
                         struct instr_cost *costs);

#endif
