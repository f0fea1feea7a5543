/* Window arithmetic, against counting every position. */
#include "shardplan/ops/window.h"

#include "shardplan/base/random.h"
#include "shardplan/test/suite.h"

/* The input element under a tap, which may lie outside the input; INT64_MIN for a hole. */
static int64_t element_under(const struct window *window, int64_t output, int64_t tap)
{
    int64_t place = output * window->stride + tap * window->spread - window->low;
    return place % window->holes == 0 ? place / window->holes : INT64_MIN;
}

static struct window random_window(struct random *random)
{
    struct window window = {0};
    window.input = 4 + 4 * random_below(random, 4);
    window.output = 4 + 4 * random_below(random, 4);
    window.size = 1 + random_below(random, 9);
    window.stride = 1 + random_below(random, 3);
    window.low = random_below(random, 8) - 2;
    window.holes = 1 + random_below(random, 3);
    window.spread = 1 + random_below(random, 3);
    return window;
}

START_TEST(taps_are_those_that_meet_data)
{
    struct random random = {1};
    for (int round = 0; round < 2000; round++) {
        struct window window = random_window(&random);
        double taps = 0;
        for (int64_t output = 0; output < window.output; output++) {
            for (int64_t tap = 0; tap < window.size; tap++) {
                int64_t element = element_under(&window, output, tap);
                taps += element >= 0 && element < window.input;
            }
        }
        ck_assert_double_eq(window_taps(&window), taps);
    }
}
END_TEST

START_TEST(halos_hold_all_that_a_shard_reads)
{
    enum { TILES = 4 };
    struct random random = {2};
    int splits = 0;
    for (int round = 0; round < 2000; round++) {
        struct window window = random_window(&random);
        struct window_shard shard;
        if (!window_split(&window, TILES, &shard))
            continue;
        splits++;
        int64_t own = window.input / TILES;
        for (int64_t output = 0; output < window.output; output++) {
            int64_t first = output / (window.output / TILES) * own;
            for (int64_t tap = 0; tap < window.size; tap++) {
                int64_t element = element_under(&window, output, tap);
                ck_assert(element == INT64_MIN ||
                          (element >= first - shard.left && element < first + own + shard.right));
            }
        }
    }
    ck_assert_int_gt(splits, 30);
}
END_TEST

START_TEST(huge_windows_are_estimated)
{
    int64_t length = (int64_t)1 << 40;
    struct window window = {2 * length, length, length, 1, 0, 1, 1};
    ck_assert_double_eq(window_taps(&window), (double)length * (double)length);
}
END_TEST

SUITE(window)
{
    tcase_add_test(tc, taps_are_those_that_meet_data);
    tcase_add_test(tc, halos_hold_all_that_a_shard_reads);
    tcase_add_test(tc, huge_windows_are_estimated);
}
