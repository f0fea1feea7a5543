/* The two things from outside that may end a search early. */
#ifndef SHARDPLAN_BASE_CLOCK_H
#define SHARDPLAN_BASE_CLOCK_H

#include <stdbool.h>

/* Monotonic, from an arbitrary start. */
double clock_seconds(void);

/* Safe in a signal handler. */
void interrupt_set(bool requested);
bool interrupted(void);

#endif
