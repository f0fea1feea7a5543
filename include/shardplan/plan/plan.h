/* A plan is the program lowered: each value has a spec, each op reads its operands in the specs that they
 * have, and each step of a reshard is an OP_RESHARD instruction. */
#ifndef SHARDPLAN_PLAN_PLAN_H
#define SHARDPLAN_PLAN_PLAN_H

#include "shardplan/plan/setup.h"

struct plan {
    const struct setup *setup;
    const struct graph *graph;
    const spec *specs;                   /* by value id of this graph */
    const struct region **region_origin; /* by region id: its twin in the input graph */
};

/* The value that a chain of reshard steps starts from; any other value itself. */
const struct value *reshard_source(const struct value *value);
/* The value of the input graph that a plan's value is, or is a resharded copy of. */
const struct value *value_origin(const struct value *value);
/* What its shard takes of a device's memory. */
int64_t value_bytes(const struct plan *plan, const struct value *value);

/* Builds a plan in schedule order. Clones of an op stand together where the op stood, named `name~1`,
 * `name~2`... after the first; a step stands just before the first instruction that needs it. */
struct plan_builder;
struct plan_builder *builder_new(struct arena *arena, const struct setup *setup);

/* A copy of an instruction of the input graph, not yet placed. The caller fills in its operands, and builds
 * its regions between builder_enter and builder_leave, before builder_place. */
struct instr *builder_copy(struct plan_builder *builder, const struct instr *origin, int clone,
                           const spec *results);
void builder_enter(struct plan_builder *builder, struct instr *owner, int region);
void builder_leave(struct plan_builder *builder);
void builder_place(struct plan_builder *builder, struct instr *instr);

/* Places one step in the twin of `where`: a region of the input graph that is being built, or is around the
 * one that is. In the second case the step lands just before the loop or conditional. */
struct value *builder_step(struct plan_builder *builder, struct value *from, spec to,
                           const struct region *where);

spec builder_spec(const struct plan_builder *builder, const struct value *value);
struct plan *builder_finish(struct plan_builder *builder);

#endif
