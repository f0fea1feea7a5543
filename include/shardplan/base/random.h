/* Seeded random numbers that are the same on every machine (SplitMix64). */
#ifndef SHARDPLAN_BASE_RANDOM_H
#define SHARDPLAN_BASE_RANDOM_H

#include <stdint.h>

/* The state starts as the seed. */
struct random {
    uint64_t state;
};

int random_below(struct random *random, int limit);
double random_unit(struct random *random); /* in [0, 1) */

#endif
