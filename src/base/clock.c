#include "shardplan/base/clock.h"

#include <stdatomic.h>
#include <time.h>

/* A signal handler can reach nothing but a global. */
static atomic_bool interrupt_requested;

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void interrupt_set(bool requested)
{
    atomic_store(&interrupt_requested, requested);
}

bool interrupted(void)
{
    return atomic_load(&interrupt_requested);
}
