/* GPipe (Huang et al., 2019), 1F1B and its interleaved form (Narayanan et al., 2021) and ZB-H1 (Qi et al.,
 * 2024) are one pattern: some forward passes, then a forward and a backward pass in turn, then the rest. */
#include "shardplan/plan/tasks.h"

enum { NO_FUNCTION = -1 };

struct lister {
    struct arena *arena;
    struct pipeline_shape shape;
    int (*function_of)[STAGE_PASS_COUNT]; /* by chunk */
    /* The passes of one direction in their order: a group of micro-batches goes through each of the stage's
     * chunks in turn. */
    int *micro_batch_at, *turn_at;
    int largest_group;
    int stage;
    struct tasks tasks;
};

/* A group needs a micro-batch for each stage to keep them busy, so those left over join the other groups. */
static void form_groups(struct lister *lister)
{
    struct pipeline_shape shape = lister->shape;
    int groups = MAX(1, shape.micro_batches / shape.stages), at = 0;
    lister->micro_batch_at = NEW(lister->arena, int, shape.micro_batches *shape.chunks);
    lister->turn_at = NEW(lister->arena, int, shape.micro_batches *shape.chunks);
    lister->largest_group = (shape.micro_batches + groups - 1) / groups;
    for (int group = 0, first = 0; group < groups; group++) {
        int size = shape.micro_batches / groups + (group < shape.micro_batches % groups);
        for (int i = 0; i < size * shape.chunks; i++, at++) {
            lister->micro_batch_at[at] = first + i % size;
            lister->turn_at[at] = i / size;
        }
        first += size;
    }
}

static void add_pass(struct lister *lister, enum stage_pass pass, int at)
{
    struct pipeline_shape shape = lister->shape;
    if (at < 0 || at >= shape.micro_batches * shape.chunks)
        return;
    int turn = pass == STAGE_FORWARD ? lister->turn_at[at] : shape.chunks - 1 - lister->turn_at[at];
    int function = lister->function_of[turn * shape.stages + lister->stage][pass];
    if (function != NO_FUNCTION)
        PUSH(lister->arena, lister->tasks, (struct stage_task){function, lister->micro_batch_at[at]});
}

/* How many forward passes the stage is ahead of its backward passes. */
static int warm_up(const struct lister *lister)
{
    struct pipeline_shape shape = lister->shape;
    int later_stages = shape.stages - 1 - lister->stage;
    if (shape.schedule == SCHEDULE_GPIPE)
        return shape.micro_batches * shape.chunks;
    return shape.chunks == 1 ? later_stages : 2 * later_stages + (shape.chunks - 1) * lister->largest_group;
}

static void add_micro_batches(struct lister *lister)
{
    /* Later stages have fewer micro-batches in flight, and so the room to put off weight gradients. */
    int ahead = warm_up(lister), behind = lister->stage;
    for (int at = -ahead; at < lister->shape.micro_batches * lister->shape.chunks + behind; at++) {
        add_pass(lister, STAGE_FORWARD, at + ahead);
        add_pass(lister, STAGE_BACKWARD, at);
        add_pass(lister, STAGE_WEIGHTS, at - behind);
    }
}

static void add_single(struct lister *lister, struct stage_functions functions, enum stage_pass pass)
{
    for (int i = 0; i < functions.count; i++)
        if (functions.at[i].stage == lister->stage && functions.at[i].pass == pass)
            PUSH(lister->arena, lister->tasks, (struct stage_task){i, 0});
}

const struct tasks *pipeline_tasks(struct arena *arena, struct pipeline_shape shape,
                                   struct stage_functions functions)
{
    struct lister lister = {.arena = arena, .shape = shape};
    int chunks = shape.stages * shape.chunks;
    lister.function_of = arena_array(arena, (size_t)chunks, sizeof *lister.function_of);
    for (int chunk = 0; chunk < chunks; chunk++)
        for (int pass = 0; pass < STAGE_PASS_COUNT; pass++)
            lister.function_of[chunk][pass] = NO_FUNCTION;
    for (int i = 0; i < functions.count; i++)
        if (pass_repeats(functions.at[i].pass))
            lister.function_of[functions.at[i].index][functions.at[i].pass] = i;
    form_groups(&lister);

    struct tasks *tasks = NEW(arena, struct tasks, shape.stages);
    for (lister.stage = 0; lister.stage < shape.stages; lister.stage++) {
        lister.tasks = (struct tasks){0};
        add_single(&lister, functions, STAGE_PREPARE);
        add_micro_batches(&lister);
        add_single(&lister, functions, STAGE_UPDATE);
        tasks[lister.stage] = lister.tasks;
    }
    return tasks;
}

const int *last_functions(struct arena *arena, struct pipeline_shape shape, struct stage_functions functions)
{
    int *last = NEW(arena, int, shape.stages *shape.chunks);
    for (int i = 0; i < functions.count; i++)
        if (pass_repeats(functions.at[i].pass))
            last[functions.at[i].index] = i;
    return last;
}

/* How many of the stage's tasks have run when it has the most micro-batches under way; the latest such
 * moment, since weight gradients pile up after the forward passes have. */
static int fullest_moment(struct stage_functions functions, const int *last, struct tasks tasks)
{
    int moment = 0;
    for (int i = 0, under_way = 0, most = 0; i < tasks.count; i++) {
        struct stage_function function = functions.at[tasks.at[i].function];
        if (!pass_repeats(function.pass))
            continue;
        under_way += function.pass == STAGE_FORWARD;
        if (under_way >= most) {
            most = under_way;
            moment = i + 1;
        }
        under_way -= last[function.index] == tasks.at[i].function;
    }
    return moment;
}

const int *tasks_in_flight(struct arena *arena, struct pipeline_shape shape, struct stage_functions functions,
                           const struct tasks *tasks)
{
    const int *last = last_functions(arena, shape, functions);
    int *runs = NEW(arena, int, functions.count), *in_flight = NEW(arena, int, functions.count);
    for (int stage = 0; stage < shape.stages; stage++) {
        int moment = fullest_moment(functions, last, tasks[stage]);
        for (int i = 0; i < moment; i++) {
            int function = tasks[stage].at[i].function;
            /* The task of that moment has not let go of its micro-batch yet. */
            runs[function] += i < moment - 1 || function != last[functions.at[function].index];
        }
    }
    for (int i = 0; i < functions.count; i++)
        in_flight[i] =
            pass_repeats(functions.at[i].pass) ? MAX(1, runs[i] - runs[last[functions.at[i].index]]) : 1;
    return in_flight;
}
