/* Runs independent tasks on several threads. */
#ifndef SHARDPLAN_SOLVE_PARALLEL_H
#define SHARDPLAN_SOLVE_PARALLEL_H

enum { MOST_TASKS = 4 };

/* Calls `task` once for each index below `count`, and returns when all are done. If one ran out of memory, so
 * does the caller. */
void run_parallel(int threads, int count, void (*task)(void *context, int index), void *context);

#endif
