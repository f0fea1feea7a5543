/* The schedules of a pipeline against their closed forms. */
#include "shardplan/cost/pipeline_timeline.h"

#include "shardplan/test/suite.h"

struct equal_stages {
    struct stage_functions functions;
    const struct tasks *tasks;
    struct pipeline_timeline timeline;
};

/* A stage takes 1 s forwards and 2 s backwards, half of it for the weights. Chunk c's forward is function c.
 */
static struct equal_stages simulate(struct pipeline_shape shape, double transfer, bool overlap)
{
    struct equal_stages run = {0};
    VEC(double) seconds = {0};
    struct messages messages = {0};
    int chunks = shape.stages * shape.chunks;
    bool is_split = shape.schedule == SCHEDULE_ZERO_BUBBLE;
    for (int i = 0; i < (is_split ? 3 : 2) * chunks; i++) {
        enum stage_pass pass = (enum stage_pass)(STAGE_FORWARD + i / chunks);
        int chunk = pass == STAGE_FORWARD ? i : chunks - 1 - i % chunks;
        PUSH(test_arena, run.functions, (struct stage_function){chunk % shape.stages, pass, chunk});
        PUSH(test_arena, seconds, (pass == STAGE_BACKWARD && !is_split ? 2.0 : 1.0) / shape.chunks);
        if (i % chunks && pass != STAGE_WEIGHTS)
            PUSH(test_arena, messages, (struct message){i - 1, i, transfer});
    }
    run.tasks = pipeline_tasks(test_arena, shape, run.functions);
    ck_assert(pipeline_simulate(test_arena, shape, run.functions, run.tasks,
                                (struct pipeline_times){seconds.at, messages, overlap}, &run.timeline));
    ck_assert_int_eq(run.timeline.sequence.count, run.functions.count * shape.micro_batches);
    return run;
}

static double bubble(struct pipeline_shape shape)
{
    return 1 - 3.0 * shape.micro_batches / simulate(shape, 0, false).timeline.seconds;
}

static int live_on(struct pipeline_shape shape, int stage)
{
    struct equal_stages run = simulate(shape, 0, false);
    const int *in_flight = tasks_in_flight(test_arena, shape, run.functions, run.tasks);
    int live = 0;
    for (int turn = 0; turn < shape.chunks; turn++)
        live += in_flight[turn * shape.stages + stage];
    return live;
}

START_TEST(bubbles_equal_the_closed_forms)
{
    for (int p = 1; p <= 8; p++) {
        for (int m = 1; m <= 24; m++) {
            double plain = (p - 1.0) / (m + p - 1);
            ck_assert_double_eq_tol(bubble((struct pipeline_shape){SCHEDULE_GPIPE, p, 1, m}), plain, 1e-12);
            ck_assert_double_eq_tol(bubble((struct pipeline_shape){SCHEDULE_1F1B, p, 1, m}), plain, 1e-12);
            if (m < p)
                continue;
            ck_assert_double_eq_tol(bubble((struct pipeline_shape){SCHEDULE_ZERO_BUBBLE, p, 1, m}),
                                    (p - 1.0) / (3 * m + p - 1), 1e-12);
            for (int v = 2; v <= 4; v++)
                ck_assert_double_eq_tol(bubble((struct pipeline_shape){SCHEDULE_INTERLEAVED, p, v, m}),
                                        (p - 1.0) / (v * m + p - 1), 1e-12);
        }
    }
}
END_TEST

START_TEST(live_micro_batches_equal_the_closed_forms)
{
    for (int p = 2; p <= 8; p++) {
        for (int stage = 0, m = 4 * p; stage < p; stage++) {
            ck_assert_int_eq(live_on((struct pipeline_shape){SCHEDULE_GPIPE, p, 1, m}, stage), m);
            ck_assert_int_eq(live_on((struct pipeline_shape){SCHEDULE_1F1B, p, 1, m}, stage), p - stage);
            ck_assert_int_eq(live_on((struct pipeline_shape){SCHEDULE_ZERO_BUBBLE, p, 1, m}, stage), p);
            /* In chunks: on the first stage, p * (1 + (p - 1) / (p * v)) whole micro-batches. */
            ck_assert_int_eq(live_on((struct pipeline_shape){SCHEDULE_INTERLEAVED, p, 3, m}, stage),
                             3 * p + p - 1 - 2 * stage);
        }
        ck_assert_int_eq(live_on((struct pipeline_shape){SCHEDULE_1F1B, p, 1, 2}, 0), 2);
    }
}
END_TEST

START_TEST(few_micro_batches_do_not_deadlock)
{
    for (int p = 2; p <= 8; p++) {
        for (int m = 1; m < p; m++) {
            ck_assert_double_gt(bubble((struct pipeline_shape){SCHEDULE_INTERLEAVED, p, 3, m}), 0);
            ck_assert_double_gt(bubble((struct pipeline_shape){SCHEDULE_ZERO_BUBBLE, p, 1, m}), 0);
        }
    }
}
END_TEST

START_TEST(transfers_hide_only_under_overlap)
{
    struct pipeline_shape shape = {SCHEDULE_GPIPE, 4, 1, 8};
    /* Either way the first micro-batch waits for three transfers, in each direction. */
    double filled = 3 * (8 + 3) + 2 * 3 * 0.25;
    ck_assert_double_eq_tol(simulate(shape, 0.25, true).timeline.seconds, filled, 1e-12);
    ck_assert_double_eq_tol(simulate(shape, 0.25, false).timeline.seconds, filled + 2 * 7 * 0.25, 1e-12);
    /* A link that is slower than the stages sets the pace. */
    ck_assert_double_ge(simulate(shape, 5, true).timeline.seconds, 2 * 8 * 5);
}
END_TEST

SUITE(pipeline_timeline)
{
    tcase_add_test(tc, bubbles_equal_the_closed_forms);
    tcase_add_test(tc, live_micro_batches_equal_the_closed_forms);
    tcase_add_test(tc, few_micro_batches_do_not_deadlock);
    tcase_add_test(tc, transfers_hide_only_under_overlap);
}
