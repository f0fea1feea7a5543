/* How long one device takes over a kernel, at the rates that the profile says kernels reach. */
#ifndef SHARDPLAN_COST_RATE_H
#define SHARDPLAN_COST_RATE_H

#include "shardplan/mesh/profile.h"
#include "shardplan/ops/rule.h"

/* One device's part of an op. */
struct arithmetic {
    double flops;
    double operand_elements, result_elements; /* of all its arrays, before any collective of its own */
};

/* The published FLOP/s for an op that has FLOPs. */
double peak_flops(const struct profile *profile, const struct instr *instr);
double arithmetic_seconds(const struct profile *profile, const struct rule *rule, struct arithmetic local);
/* The bytes a second that kernels move; 0 if traffic is free. */
double memory_rate(const struct profile *profile);

#endif
