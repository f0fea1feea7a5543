/* Where XLA does not do what a rule says. shardplan-xla(7) lists each case. */
#ifndef SHARDPLAN_TARGET_XLA_FAULTS_H
#define SHARDPLAN_TARGET_XLA_FAULTS_H

#include "shardplan/sharding/target.h"

void xla_restrict_rule(struct rule *rule);
const char *xla_split_fault(const struct splitter *splitter, const struct split *split);
/* The parts of those two that are about convolutions. */
void xla_restrict_convolution(struct rule *rule);
const char *xla_convolution_fault(const struct splitter *splitter, const struct split *split);

/* Whether the op must be written inside a shard_map, mostly because XLA would gather its operands. */
bool xla_runs_per_shard(const struct mesh *mesh, const struct instr *instr, const struct strategy *strategy);
/* Whether a step from one spec to another must read its value through a barrier. */
bool xla_step_needs_barrier(const struct value *value, spec from, spec to);
/* Whether XLA would join the step with the value's all-reduce over these axes, as a reduce-scatter. */
bool xla_would_scatter(const struct value *value, unsigned summed, spec from, spec to);
/* So many of the op's first operands must be read through a barrier. */
int xla_operands_needing_barrier(const struct mesh *mesh, const struct instr *instr, const struct rule *rule,
                                 const spec *operands);

#endif
