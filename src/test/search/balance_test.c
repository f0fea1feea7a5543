/* The cut of a chain against brute force. */
#include "shardplan/search/balance.h"

#include <math.h>

#include "shardplan/base/random.h"
#include "shardplan/test/suite.h"

enum { MOST_LAYERS = 12 };

struct layers {
    double seconds[MOST_LAYERS], transfer[MOST_LAYERS + 1];
    int room[MOST_LAYERS]; /* by chunk, in layers */
};

static double range_seconds(const void *context, int chunk, int first, int end)
{
    const struct layers *layers = context;
    double seconds = layers->transfer[first] + layers->transfer[end];
    for (int i = first; i < end; i++)
        seconds += layers->seconds[i];
    return end - first > layers->room[chunk] ? INFINITY : seconds;
}

static double step_of(struct chain chain, const int *cuts, double repeats)
{
    double sum = 0, largest = 0;
    for (int chunk = 0; chunk < chain.chunks; chunk++) {
        ck_assert(cuts[chunk] < cuts[chunk + 1]);
        double seconds = chain.seconds(chain.context, chunk, cuts[chunk], cuts[chunk + 1]);
        sum += seconds;
        largest = fmax(largest, seconds);
    }
    return isfinite(sum) ? sum + repeats * largest : INFINITY;
}

static double brute_force_step(struct chain chain, double repeats)
{
    double best = INFINITY;
    for (unsigned mask = 0; mask < 1U << (chain.layers - 1); mask++) {
        if (__builtin_popcount(mask) != chain.chunks - 1)
            continue;
        int cuts[MOST_LAYERS + 1] = {0}, count = 1;
        for (int layer = 1; layer <= chain.layers; layer++)
            if (layer == chain.layers || mask >> (layer - 1) & 1)
                cuts[count++] = layer;
        best = fmin(best, step_of(chain, cuts, repeats));
    }
    return best;
}

START_TEST(cut_equals_brute_force)
{
    struct random random = {15};
    for (int trial = 0; trial < 300; trial++) {
        struct layers layers = {0};
        struct chain chain = {1 + (int)random_below(&random, MOST_LAYERS), 0, range_seconds, &layers};
        chain.chunks = 1 + (int)random_below(&random, chain.layers);
        for (int i = 0; i < chain.layers; i++) {
            layers.seconds[i] = 1 + (double)random_below(&random, 100) / 7;
            layers.transfer[i] = (double)random_below(&random, 30) / 7;
            layers.room[i] = trial % 2 ? MOST_LAYERS : 1 + (int)random_below(&random, 6);
        }
        double repeats = (double)random_below(&random, 9), best = brute_force_step(chain, repeats);
        const int *cuts = balance_chain(test_arena, chain, repeats);
        ck_assert((cuts != NULL) == (bool)isfinite(best));
        if (cuts)
            ck_assert_double_eq_tol(step_of(chain, cuts, repeats), best, 1e-9);
    }
}
END_TEST

START_TEST(equal_cuts_are_made_even)
{
    struct layers layers = {.seconds = {9, 1, 1, 1, 1, 1, 1}, .room = {9, 9, 9, 9}};
    const int *cuts = balance_chain(test_arena, (struct chain){7, 4, range_seconds, &layers}, 3);
    ck_assert_mem_eq(cuts, ((int[]){0, 1, 3, 5, 7}), 5 * sizeof(int));
    ck_assert_ptr_null(balance_chain(test_arena, (struct chain){3, 4, range_seconds, &layers}, 3));
}
END_TEST

SUITE(balance)
{
    tcase_add_test(tc, cut_equals_brute_force);
    tcase_add_test(tc, equal_cuts_are_made_even);
}
