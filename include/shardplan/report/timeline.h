/* A step on its two queues, of compute and of communication, in equal slices of its time. */
#ifndef SHARDPLAN_REPORT_TIMELINE_H
#define SHARDPLAN_REPORT_TIMELINE_H

#include "shardplan/report/report.h"

struct timeline_slice {
    double compute, hidden, exposed; /* seconds; the first and the last add up to the slice */
    int work, collective;            /* the schedule's times of those that take most of it; -1 for none */
};

/* A loop's body is laid out once, and each of its entries lasts for all the trips. */
const struct timeline_slice *timeline_slices(struct arena *arena, const struct outcome *outcome, int count);

#endif
