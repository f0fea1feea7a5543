#include "shardplan/cost/rate.h"

#include <math.h>

double peak_flops(const struct profile *profile, const struct instr *instr)
{
    double peak = profile_flops(profile, instr_flops_type(instr)->name);
    /* A dot of two types widens the narrower. A profile of peaks alone keeps to the first operand's rate. */
    if (instr->op == OP_DOT && profile->efficiency.products > 0)
        peak = fmin(peak, profile_flops(profile, instr->operands[1]->shape.type->name));
    return peak;
}

static double efficiency_of(const struct profile *profile, enum work work)
{
    if (work == WORK_ATTENTION && profile->efficiency.attention > 0)
        return profile->efficiency.attention;
    return profile->efficiency.products > 0 ? profile->efficiency.products : 1;
}

/* An m x k by k x n product takes 1 + side/m + side/n + depth/k times as long as its FLOPs alone would. That
 * is a fixed cost for each element of its operands and result, in which form it suits any kernel. */
double arithmetic_seconds(const struct profile *profile, const struct rule *rule, struct arithmetic local)
{
    double idle = 2 * (profile->half_rate_side * local.operand_elements +
                       profile->half_rate_depth * local.result_elements);
    return (local.flops + idle) / (peak_flops(profile, rule->instr) * efficiency_of(profile, rule->work));
}

double memory_rate(const struct profile *profile)
{
    return profile->memory_bandwidth * (profile->efficiency.memory > 0 ? profile->efficiency.memory : 1);
}
