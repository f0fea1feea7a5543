/* A task starts once its stage is free and its messages have arrived. A stage sends one message at a time,
 * as soon as the task that makes it ends. */
#include "shardplan/cost/pipeline_timeline.h"

#include <math.h>

/* What a task waits for. */
struct inbox {
    int arrived;
    double last_arrival;
};

struct progress {
    int done; /* tasks */
    double free, link_free;
};

struct simulation {
    struct arena *arena;
    struct stage_functions functions;
    struct pipeline_times times;
    /* By function. */
    struct messages *outgoing;
    int *expected;
    struct inbox **inboxes; /* then by micro-batch */
    struct pipeline_timeline *timeline;
};

static void send_messages(struct simulation *simulation, struct stage_task task, double end,
                          struct progress *progress)
{
    progress->free = end;
    EACH (message, simulation->outgoing[task.function]) {
        progress->link_free = fmax(progress->link_free, end) + message->seconds;
        struct inbox *inbox = &simulation->inboxes[message->to][task.micro_batch];
        inbox->arrived++;
        inbox->last_arrival = fmax(inbox->last_arrival, progress->link_free);
        if (!simulation->times.sends_overlap)
            progress->free = progress->link_free;
    }
}

/* Runs the stage's next task, if it can. */
static bool advance(struct simulation *simulation, int stage, struct tasks tasks, struct progress *progress)
{
    if (progress->done == tasks.count)
        return false;
    struct stage_task task = tasks.at[progress->done];
    struct inbox inbox = simulation->inboxes[task.function][task.micro_batch];
    if (inbox.arrived < simulation->expected[task.function])
        return false;
    struct pipeline_timeline *timeline = simulation->timeline;
    double start = fmax(progress->free, inbox.last_arrival);
    double end = start + simulation->times.seconds[task.function];
    send_messages(simulation, task, end, progress);
    timeline->times[stage][progress->done++] = (struct task_time){start, end, progress->free};
    timeline->seconds = fmax(timeline->seconds, progress->free);
    PUSH(simulation->arena, timeline->sequence, task);
    return true;
}

bool pipeline_simulate(struct arena *arena, struct pipeline_shape shape, struct stage_functions functions,
                       const struct tasks *tasks, struct pipeline_times times,
                       struct pipeline_timeline *timeline)
{
    struct simulation simulation = {arena,
                                    functions,
                                    times,
                                    NEW(arena, struct messages, functions.count),
                                    NEW(arena, int, functions.count),
                                    NEW(arena, struct inbox *, functions.count),
                                    timeline};
    for (int i = 0; i < functions.count; i++)
        simulation.inboxes[i] =
            NEW(arena, struct inbox, pass_repeats(functions.at[i].pass) ? shape.micro_batches : 1);
    EACH (message, times.messages) {
        PUSH(arena, simulation.outgoing[message->from], *message);
        simulation.expected[message->to]++;
    }
    *timeline = (struct pipeline_timeline){.times = NEW(arena, struct task_time *, shape.stages)};
    int count = 0;
    for (int stage = 0; stage < shape.stages; stage++) {
        timeline->times[stage] = NEW(arena, struct task_time, tasks[stage].count);
        count += tasks[stage].count;
    }
    struct progress *progress = NEW(arena, struct progress, shape.stages);
    for (bool moved = true; moved;) {
        moved = false;
        for (int stage = 0; stage < shape.stages; stage++)
            moved |= advance(&simulation, stage, tasks[stage], &progress[stage]);
    }
    return timeline->sequence.count == count;
}
