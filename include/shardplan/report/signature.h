/* How the arguments of two versions of a program differ, in the words that check and diff share. */
#ifndef SHARDPLAN_REPORT_SIGNATURE_H
#define SHARDPLAN_REPORT_SIGNATURE_H

#include "shardplan/report/report.h"

/* From the entries' names, labels and shapes. NULL if those show no change. */
const char *signature_change(struct arena *arena, struct report_values old, struct report_values new);

#endif
