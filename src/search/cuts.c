#include "shardplan/search/cuts.h"

#include <math.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/passes.h"
#include "shardplan/mesh/build.h"
#include "shardplan/plan/lower.h"
#include "shardplan/search/balance.h"

static int chunk_count(const struct pipeline_source *source)
{
    return source->setup->mesh->stages.size * source->chunks;
}

/* With no axes, every array is whole and there is nothing to choose. */
static const struct plan *plan_on_one_device(struct arena *arena, const struct setup *whole,
                                             const struct graph *graph, struct diag *diag)
{
    struct diag own = {.arena = diag->arena};
    struct mesh *mesh = NEW(arena, struct mesh, 1);
    struct options *options = NEW(arena, struct options, 1);
    *mesh = *whole->mesh;
    for (int axis = 0; axis < mesh->rank; axis++)
        mesh->axes[axis].size = 1;
    *options = options_default();
    options->trips = whole->options->trips;
    options->ignore_shardings = true;
    const struct setup *setup = mesh_connect(mesh, mesh->profile, NOWHERE, &own)
                                    ? setup_new(arena, graph, mesh, options, &own)
                                    : NULL;
    if (!setup) {
        diag_take_error(diag, &own);
        return NULL;
    }
    struct assignment assignment = assignment_new(arena, setup->graph);
    return plan_lower(arena, setup, &assignment);
}

static void add_seconds(const struct chunk_map *map, const struct plan *plan,
                        const struct evaluation *evaluation, struct layer_estimates *estimates)
{
    const struct pipeline_source *source = estimates->source;
    const struct region *body = map->request.loop->regions[WHILE_BODY];
    EACH (at, plan->graph->instrs) {
        const struct instr *op = instr_within(body, map->request.graph->instrs.at[(*at)->origin->id]);
        if (!op || map->chunk[op->id] == NO_CHUNK || !evaluation->instrs[(*at)->id].counted)
            continue;
        struct block block = source->chain.blocks.at[map->chunk[op->id]];
        double seconds = (double)plan->setup->trips[plan->region_origin[(*at)->region->id]->id] *
                         instr_seconds(&evaluation->instrs[(*at)->id]) / mesh_devices(source->setup->mesh);
        for (int i = 0, layers = MAX(block.layers, 1); i < layers; i++)
            estimates->seconds[block.first_layer + i] += seconds / layers;
    }
}

static void add_transfers(struct layer_estimates *estimates)
{
    const struct mesh *mesh = estimates->source->setup->mesh;
    EACH (block, estimates->source->chain.blocks) {
        int64_t bytes = block->passing_bytes / mesh_devices(mesh);
        double seconds =
            block->layers && mesh->stages.size > 1 ? fmax(0, transfer_seconds(mesh, 0, 1, bytes)) : 0;
        for (int i = block->first_layer == 0; i < block->layers; i++)
            estimates->transfer_seconds[block->first_layer + i] = seconds;
    }
}

bool estimate_layers(struct arena *arena, const struct pipeline_source *source,
                     struct layer_estimates *estimates, struct diag *diag)
{
    *estimates = (struct layer_estimates){source, NEW(arena, double, source->chain.layers),
                                          NEW(arena, double, source->chain.layers + 1),
                                          NEW(arena, int, chunk_count(source))};
    for (int chunk = 0; chunk < chunk_count(source); chunk++)
        estimates->room[chunk] = source->chain.layers;
    add_transfers(estimates);
    struct arena *scratch = arena_new();
    struct chunked_step step;
    struct evaluation evaluation;
    const struct plan *plan = pipeline_chunks(scratch, source, NULL, 1, &step, diag)
                                  ? plan_on_one_device(scratch, source->setup, step.map.request.graph, diag)
                                  : NULL;
    bool priced = plan && plan_evaluate(scratch, plan, &evaluation, diag);
    if (priced)
        add_seconds(&step.map, plan, &evaluation, estimates);
    arena_free(scratch);
    return priced;
}

static double layers_seconds(const struct layer_estimates *estimates, int first, int end)
{
    double seconds = 0;
    for (int layer = first; layer < end; layer++)
        seconds += estimates->seconds[layer];
    return seconds;
}

void correct_estimates(struct layer_estimates *estimates, const struct pipeline *pipeline,
                       const struct pipeline_cost *cost)
{
    const struct stage_functions *functions = &pipeline->graphs.functions;
    for (int chunk = 0; chunk < chunk_count(estimates->source); chunk++) {
        double planned = 0,
               foreseen = layers_seconds(estimates, pipeline->cuts[chunk], pipeline->cuts[chunk + 1]);
        for (int i = 0; i < functions->count; i++)
            if (pass_repeats(functions->at[i].pass) && functions->at[i].index == chunk)
                planned += cost->seconds[i] * pipeline->shape.micro_batches;
        for (int layer = pipeline->cuts[chunk]; foreseen > 0 && layer < pipeline->cuts[chunk + 1]; layer++)
            estimates->seconds[layer] *= planned / foreseen;
    }
}

struct sums {
    const struct layer_estimates *estimates;
    const double *before; /* by layer: the time of all that come before it */
};

/* A chunk sends its results on, and in training the cotangents of its arguments back. */
static double sending_seconds(const struct layer_estimates *estimates, int first, int end)
{
    return estimates->transfer_seconds[end] +
           (estimates->source->trains ? estimates->transfer_seconds[first] : 0);
}

static double chunk_seconds(const void *context, int chunk, int first, int end)
{
    const struct sums *sums = context;
    return end - first > sums->estimates->room[chunk]
               ? INFINITY
               : sums->before[end] - sums->before[first] + sending_seconds(sums->estimates, first, end);
}

static double repeats_of(const struct layer_estimates *estimates, int micro_batches)
{
    return (micro_batches - 1.0) * estimates->source->chunks;
}

const int *balanced_cuts(struct arena *arena, const struct layer_estimates *estimates, int micro_batches)
{
    int layers = estimates->source->chain.layers;
    double *before = NEW(arena, double, layers + 1);
    for (int layer = 0; layer < layers; layer++)
        before[layer + 1] = before[layer] + estimates->seconds[layer];
    struct sums sums = {estimates, before};
    return balance_chain(arena, (struct chain){layers, chunk_count(estimates->source), chunk_seconds, &sums},
                         repeats_of(estimates, micro_batches));
}

double estimated_step(const struct layer_estimates *estimates, const int *cuts, int micro_batches)
{
    double sum = 0, largest = 0;
    for (int chunk = 0; chunk < chunk_count(estimates->source); chunk++) {
        double seconds = layers_seconds(estimates, cuts[chunk], cuts[chunk + 1]) +
                         sending_seconds(estimates, cuts[chunk], cuts[chunk + 1]);
        sum += seconds;
        largest = fmax(largest, seconds);
    }
    return (sum + repeats_of(estimates, micro_batches) * largest) / micro_batches;
}

const int *given_cuts(struct arena *arena, const struct pipeline_source *source)
{
    const struct options *options = source->setup->options;
    int chunks = chunk_count(source), layers = source->chain.layers;
    if (!options->cuts.count && chunks > 1 && (!options->equal_layers || layers % chunks))
        return NULL;
    int *cuts = NEW(arena, int, chunks + 1);
    for (int chunk = 1; chunk <= chunks; chunk++)
        cuts[chunk] =
            chunk <= options->cuts.count ? (int)options->cuts.at[chunk - 1] : layers / chunks * chunk;
    cuts[chunks] = layers;
    return cuts;
}
