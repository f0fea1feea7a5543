/* The body of a shard_map is a program for one device, so it has a plan of its own, with every spec whole. */
#ifndef SHARDPLAN_PLAN_BODY_H
#define SHARDPLAN_PLAN_BODY_H

#include "shardplan/plan/plan.h"

/* Fills in the setup's `bodies`, and passes on what their setups warn of. */
bool plan_bodies(struct arena *arena, struct setup *setup, struct diag *diag);

/* Whether the instruction is a collective that the user wrote, and if so the step that it is, if any. */
bool written_collective(struct arena *arena, const struct mesh *mesh, const struct instr *instr,
                        struct steps *steps);

#endif
