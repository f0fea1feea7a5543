/* How often a loop runs. */
#ifndef SHARDPLAN_ANALYSIS_TRIPS_H
#define SHARDPLAN_ANALYSIS_TRIPS_H

#include "shardplan/ir/graph.h"

/* Counts of collectives over all trips must fit in 64 bits. */
#define MOST_TRIPS 1e12

enum trips_kind {
    TRIPS_EXACT,
    TRIPS_AT_MOST, /* the exit also depends on data */
    TRIPS_UNKNOWN,
};

struct trips {
    enum trips_kind kind;
    int64_t count; /* 1 where it is unknown */
};

struct trips loop_trips(const struct instr *loop);

#endif
