#include "shardplan/solve/min_cut.h"

#include <math.h>

#include "shardplan/base/random.h"
#include "shardplan/test/suite.h"

enum { NODES = 9, ARCS = 24 };

static double cut_of(struct arcs arcs, unsigned with_source)
{
    double capacity = 0;
    EACH (arc, arcs)
        capacity += (with_source >> arc->from & 1) && !(with_source >> arc->to & 1) ? arc->capacity : 0;
    return capacity;
}

START_TEST(agrees_with_trying_every_cut)
{
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct random random = {seed};
        struct arcs arcs = {0};
        for (int i = 0; i < ARCS; i++) {
            struct flow_arc arc = {random_below(&random, NODES), random_below(&random, NODES),
                                   random_below(&random, 9)};
            arc.capacity = arc.to != CUT_SINK && arc.capacity == 8 ? INFINITY : arc.capacity;
            PUSH(test_arena, arcs, arc);
        }
        const bool *side = min_cut(test_arena, NODES, arcs);
        unsigned found = 0;
        double least = INFINITY;
        for (int node = 0; node < NODES; node++)
            found |= (unsigned)side[node] << node;
        for (unsigned others = 0; others < 1U << (NODES - CUT_FIRST_NODE); others++)
            least = fmin(least, cut_of(arcs, others << CUT_FIRST_NODE | 1U << CUT_SOURCE));
        ck_assert(side[CUT_SOURCE] && !side[CUT_SINK]);
        ck_assert_double_eq(cut_of(arcs, found), least);
    }
}
END_TEST

SUITE(min_cut)
{
    tcase_add_test(tc, agrees_with_trying_every_cut);
}
