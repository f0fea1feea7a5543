/* Plans one graph many times, on several threads. */
#include "shardplan/search/trial.h"

#include <pthread.h>
#include <stdatomic.h>

#include "shardplan/base/clock.h"
#include "shardplan/search/fit.h"
#include "shardplan/solve/parallel.h"

struct batch {
    const struct graph *graph;
    struct trials trials;
    struct describer describer;
    const struct trial_settings *settings;
    pthread_t caller;
    atomic_int done;
};

static void plan_trial(struct arena *arena, const struct batch *batch, struct trial *trial)
{
    int side_by_side = MIN(batch->trials.count, MOST_TASKS);
    struct search_settings settings = {.threads = MAX(batch->settings->threads / side_by_side, 1),
                                       .started = clock_seconds()};
    const struct setup *setup = setup_new(arena, batch->graph, trial->mesh, &trial->options, &trial->diag);
    struct outcome outcome;
    if (!setup || !search_fit(arena, setup, &settings, &outcome, &trial->diag))
        return;
    trial->cost = outcome_cost(&outcome);
    trial->solver = outcome_solver(&outcome, trial->options.solver);
    if (batch->describer.describe)
        trial->description = arena_printf(
            trial->diag.arena, "%s", batch->describer.describe(arena, &outcome, batch->describer.subject));
}

static void run_trial(void *context, int index)
{
    struct batch *batch = context;
    struct trial *trial = &batch->trials.at[index];
    const struct trial_settings *settings = batch->settings;
    if (interrupted()) {
        diag_fail(&trial->diag, STATUS_INTERRUPTED, NOWHERE, "interrupted before its turn");
        return;
    }
    if (settings->progress && pthread_equal(pthread_self(), batch->caller))
        settings->progress(settings->context, batch->done, batch->trials.count);
    struct arena *arena = arena_new();
    plan_trial(arena, batch, trial);
    arena_free(arena);
    batch->done++;
}

bool trials_run(struct arena *arena, const struct graph *graph, struct trials trials,
                struct describer describer, const struct trial_settings *settings, struct diag *diag)
{
    EACH (trial, trials)
        trial->diag = (struct diag){.arena = arena_new()};
    struct batch batch = {graph, trials, describer, settings, pthread_self(), 0};
    run_parallel(settings->threads, trials.count, run_trial, &batch);
    EACH (trial, trials) {
        arena_adopt(arena, trial->diag.arena);
        trial->diag.arena = arena;
        if (trial->diag.status == STATUS_FAULT)
            diag_take_error(diag, &trial->diag);
    }
    return diag->status == STATUS_DONE;
}

bool trial_has_plan(const struct trial *trial)
{
    return trial->diag.status == STATUS_DONE;
}

bool trial_is_better(const struct trial *a, const struct trial *b)
{
    if (!trial_has_plan(a) || !trial_has_plan(b))
        return trial_has_plan(a);
    if (a->cost.fits != b->cost.fits)
        return a->cost.fits;
    if (a->cost.fits && !same_figure(a->cost.total_seconds, b->cost.total_seconds))
        return a->cost.total_seconds < b->cost.total_seconds;
    return a->cost.peak_bytes < b->cost.peak_bytes;
}
