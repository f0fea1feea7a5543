/* Seeded problems for testing solvers and problem files. */
#ifndef SHARDPLAN_TEST_RANDOM_PROBLEM_H
#define SHARDPLAN_TEST_RANDOM_PROBLEM_H

#include "shardplan/problem/problem.h"

/* Small enough for brute force. Between them the seeds have ties, forbidden entries, loops, parallel edges,
 * maps, several usages a node, costs that differ in their last digits, and limits that nothing meets. */
struct problem random_small_problem(struct arena *arena, uint64_t seed);

/* A frustrated grid with a limit that binds, too hard for the first bound. */
struct problem random_grid_problem(struct arena *arena, uint64_t seed, int side, int label_count);

#endif
