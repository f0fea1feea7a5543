/* A minimum cut, by Dinic's algorithm. */
#ifndef SHARDPLAN_SOLVE_MIN_CUT_H
#define SHARDPLAN_SOLVE_MIN_CUT_H

#include "shardplan/base/vec.h"

enum { CUT_SOURCE, CUT_SINK, CUT_FIRST_NODE };

struct flow_arc {
    int from, to;
    double capacity; /* may be INFINITY, but not along a whole path */
};

struct arcs {
    struct flow_arc *at;
    int count, capacity;
};

/* By node: whether it is on the source's side, which is the smallest that any minimum cut has. */
bool *min_cut(struct arena *arena, int node_count, struct arcs arcs);

#endif
