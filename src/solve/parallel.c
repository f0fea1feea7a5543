/* Threads take the next task until none is left. */
#include "shardplan/solve/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "shardplan/base/arena.h"

struct batch {
    void (*task)(void *context, int index);
    void *context;
    int count;
    atomic_int next;
    atomic_bool failed;
};

static void take_tasks(void *context)
{
    struct batch *batch = context;
    for (int index; (index = atomic_fetch_add(&batch->next, 1)) < batch->count;)
        batch->task(batch->context, index);
}

static void *run_guarded(void *context)
{
    struct batch *batch = context;
    if (!memory_guard(take_tasks, batch))
        batch->failed = true;
    return NULL;
}

void run_parallel(int threads, int count, void (*task)(void *context, int index), void *context)
{
    struct batch batch = {.task = task, .context = context, .count = count};
    pthread_t helpers[MOST_TASKS];
    int started = 0;
    /* A thread that cannot be had only leaves more to the others. */
    while (started + 1 < MIN(threads, MIN(count, MOST_TASKS)) &&
           !pthread_create(&helpers[started], NULL, run_guarded, &batch))
        started++;
    run_guarded(&batch);
    while (started)
        pthread_join(helpers[--started], NULL);
    if (batch.failed)
        out_of_memory();
}
