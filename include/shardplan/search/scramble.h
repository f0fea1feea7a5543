/* A problem whose optimum is a random one of another's solutions. */
#ifndef SHARDPLAN_SEARCH_SCRAMBLE_H
#define SHARDPLAN_SEARCH_SCRAMBLE_H

#include "shardplan/problem/problem.h"

/* It forbids the same labels and pairs, and has the same limit on memory. */
struct problem problem_scrambled(struct arena *arena, const struct problem *problem, uint64_t seed);

#endif
