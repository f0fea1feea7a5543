/* Model FLOPs utilisation. */
#ifndef SHARDPLAN_COST_MFU_H
#define SHARDPLAN_COST_MFU_H

#include "shardplan/plan/setup.h"

/* The time of the graph's own FLOPs, shared evenly by the mesh's devices, each op at the peak rate of its
 * type. Over the step time, it is the MFU. Work that a plan repeats, on several devices or later, counts
 * once. */
double peak_rate_seconds(const struct setup *setup);

#endif
