/* Seeded programs for property tests. */
#ifndef SHARDPLAN_TEST_RANDOM_GRAPH_H
#define SHARDPLAN_TEST_RANDOM_GRAPH_H

#include "shardplan/ir/graph.h"

enum graph_flavour {
    GRAPH_ARITHMETIC, /* dots, sums, reductions, broadcasts, transposes and reshapes */
    GRAPH_ALIASES,    /* dots, transposes, views and custom calls without a rule */
    GRAPH_FUSIONS,    /* cheap ops with several readers, between dots */
};

/* HLO text with `op_count` ops on two matrices. Some donate a parameter. */
const char *random_graph_text(uint64_t seed, enum graph_flavour flavour, int op_count);

#endif
