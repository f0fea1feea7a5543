/* Figures for a deep model from shallow copies of it, by the same evaluator. */
#include <math.h>
#include <string.h>

#include "shardplan/mesh/build.h"
#include "shardplan/search/fit.h"
#include "shardplan/search/layouts.h"

enum { SHALLOWEST = 1 };

/* The last two layers stand for all, in turn. */
static int period_of(const struct model_config *config)
{
    const struct layer_kind *last = &config->kinds[config->layers - 1];
    return config->layers > 1 && memcmp(last - 1, last, sizeof *last) != 0 ? 2 : 1;
}

static const struct graph *shallow_graph(struct estimator *e, const struct options *options, int layers)
{
    const int key[] = {layers, options->model.pad_for, (int)options->remat, options->model.batch};
    const struct graph *graph = map_get(&e->graphs, key, sizeof key);
    if (!graph) {
        const struct model_config *whole = e->request->config;
        struct model_config *config = COPY(e->arena, struct model_config, whole, 1);
        struct layer_kind *kinds = NEW(e->arena, struct layer_kind, layers);
        for (int i = 0; i < layers; i++)
            kinds[i] = whole->kinds[whole->layers - 1 - i % period_of(whole)];
        config->layers = layers;
        config->kinds = kinds;
        graph = model_graph(e->arena, config, options, &(struct diag){.arena = e->arena});
        *map_slot(&e->graphs, key, sizeof key) = (void *)graph;
    }
    return graph;
}

/* On the devices of one stage, with no budget. */
static struct estimate price_shallow(struct estimator *e, struct options options, int layers)
{
    const struct graph *graph = shallow_graph(e, &options, layers);
    struct arena *arena = arena_new();
    struct diag ignored = {.arena = arena};
    struct mesh mesh = {0};
    struct estimate estimate = {INFINITY, INFINITY, 0};
    struct outcome outcome;
    options.model.layout.degree[DEGREE_PP] = 1;
    options.budget = NO_BUDGET;
    options.pins.count = options.chunks = 0;
    options.schedule = SCHEDULE_1F1B;
    options.equal_layers = false;
    bool has_mesh = graph && layout_add_axes(options.model.layout, &mesh, NOWHERE, &ignored) &&
                    mesh_connect(&mesh, e->request->profile, NOWHERE, &ignored);
    const struct setup *setup = has_mesh ? setup_new(arena, graph, &mesh, &options, &ignored) : NULL;
    if (setup && search_fit(arena, setup, &(struct search_settings){.threads = 1}, &outcome, &ignored)) {
        struct cost_figures cost = outcome_cost(&outcome);
        estimate = (struct estimate){cost.total_seconds, (double)cost.peak_bytes, 0};
        for (int i = 0; i < graph->entry->parameter_count; i++)
            estimate.fixed_bytes +=
                (double)value_bytes(outcome.plan, region_parameter(outcome.plan->graph->entry, i));
    }
    arena_free(arena);
    return estimate;
}

struct line {
    struct estimate ends, layer;
};

static const struct line *line_for(struct estimator *e, struct options options, int micro_batches)
{
    const int *degree = options.model.layout.degree;
    const int key[] = {degree[DEGREE_DP],  degree[DEGREE_FSDP], degree[DEGREE_EP],
                       degree[DEGREE_CP],  degree[DEGREE_TP],   options.zero,
                       (int)options.remat, micro_batches,       options.model.batch};
    void **slot = map_slot(&e->lines, key, sizeof key);
    if (*slot)
        return *slot;
    struct line *line = *slot = NEW(e->arena, struct line, 1);
    int period = period_of(e->request->config);
    options.accumulate = micro_batches;
    struct estimate low = price_shallow(e, options, SHALLOWEST),
                    high = price_shallow(e, options, SHALLOWEST + period);
    line->ends = high;
    if (isinf(low.seconds) || isinf(high.seconds))
        return line;
    line->layer =
        (struct estimate){(high.seconds - low.seconds) / period, (high.peak_bytes - low.peak_bytes) / period,
                          (high.fixed_bytes - low.fixed_bytes) / period};
    line->ends = (struct estimate){low.seconds - SHALLOWEST * line->layer.seconds,
                                   low.peak_bytes - SHALLOWEST * line->layer.peak_bytes,
                                   low.fixed_bytes - SHALLOWEST * line->layer.fixed_bytes};
    return line;
}

static double bubble_factor(const struct options *options)
{
    double stages = options->model.layout.degree[DEGREE_PP];
    double idle = options->schedule == SCHEDULE_ZERO_BUBBLE ? (stages - 1) / 3 : stages - 1;
    return 1 + idle / (MAX(options->chunks, 1) * options->accumulate);
}

static double micro_batches_in_flight(const struct options *options)
{
    double stages = options->model.layout.degree[DEGREE_PP];
    if (options->model.task != TASK_TRAIN || stages == 1)
        return 1;
    if (options->schedule == SCHEDULE_GPIPE)
        return options->accumulate;
    return MIN(options->accumulate, stages + (options->chunks > 1 ? (stages - 1) / options->chunks : 0));
}

/* The busiest stage has the most layers and the head. The first has a micro-batch in flight for each stage,
 * which take the room of one that is so many times as large. */
struct estimate estimate_layout(struct estimator *estimator, const struct options *options)
{
    int stages = options->model.layout.degree[DEGREE_PP], count = options->accumulate;
    double layers = ceil((double)estimator->request->config->layers / stages);
    const struct line *line = line_for(estimator, *options, count);
    double in_flight = micro_batches_in_flight(options);
    double fixed = line->ends.fixed_bytes / MIN(stages, 2) + layers * line->layer.fixed_bytes;
    double peak = line->ends.peak_bytes - line->ends.fixed_bytes + fixed;
    /* Gradients are a third of a layer's weights and moments, and are there only once. */
    double gradients = count > 1 && options->model.task == TASK_TRAIN ? line->layer.fixed_bytes / 3 : 0;
    double kept = MAX(line->layer.peak_bytes - line->layer.fixed_bytes, 0);
    if (options->zero == 1)
        gradients = MIN(3 * gradients, kept);
    peak += layers * (kept + MAX(kept - gradients, 0) * (in_flight - 1));
    return (struct estimate){(line->ends.seconds + layers * line->layer.seconds) * bubble_factor(options),
                             peak, fixed};
}

static double least_state_bytes(struct estimator *estimator, const struct options *options)
{
    enum { WEIGHT_BYTES = 4, MOMENT_BYTES = 8, SERVED_BYTES = 2 };
    const struct model_config *config = estimator->request->config;
    const int *degree = options->model.layout.degree;
    struct options plain = *estimator->request->options;
    int period = period_of(config);
    const struct graph *low = shallow_graph(estimator, &plain, SHALLOWEST),
                       *high = shallow_graph(estimator, &plain, SHALLOWEST + period);
    if (!low || !high)
        return 0;
    int like_last = 0;
    for (int i = 0; i < config->layers; i++)
        like_last +=
            period > 1 || config->kinds[i].has_experts == config->kinds[config->layers - 1].has_experts;
    double parameters = (double)(high->model->parameters - low->model->parameters) / period * like_last;
    double all = layout_devices(options->model.layout);
    double shards = all / layout_axis_size(options->model.layout, DEGREE_DP) /
                    (degree[DEGREE_FSDP] > 1 ? 1 : degree[DEGREE_CP]);
    if (options->model.task != TASK_TRAIN)
        return parameters * SERVED_BYTES / shards;
    return parameters * (WEIGHT_BYTES / (options->zero >= 3 ? all : shards) +
                         MOMENT_BYTES / (options->zero ? all : shards));
}

/* Tensor parallelism gathers and scatters a layer's activations twice in each pass, at the least. */
static double least_tensor_seconds(struct estimator *e, const struct options *options, double tokens)
{
    enum { ACTIVATION_BYTES = 2 };
    int tp = options->model.layout.degree[DEGREE_TP], count = options->accumulate;
    struct mesh mesh = {0};
    struct diag ignored = {.arena = e->arena};
    if (tp == 1 || !mesh_add_axis(&mesh, NULL, tp, NOWHERE, &ignored) ||
        !mesh_connect(&mesh, e->request->profile, NOWHERE, &ignored))
        return 0;
    int64_t bytes = (int64_t)(tokens * tp / count) * e->request->config->hidden * ACTIVATION_BYTES;
    double once = collective_seconds(&mesh, COLLECTIVE_ALL_REDUCE, 1, bytes);
    return once * count * (options->model.task == TASK_TRAIN ? 4 : 2);
}

/* One device with many sequences has the best rates, and no communication. The difference between two batches
 * leaves out the update, which a layout shares out in its own way. */
struct estimate bound_layout(struct estimator *estimator, const struct options *options)
{
    enum { PROBE_TOKENS = 1 << 17 };
    const int *degree = options->model.layout.degree;
    struct options alone = *options;
    alone.model.layout = (struct model_layout){{1, 1, 1, 1, 1, 1}};
    alone.model.pad_for = alone.zero = 0;
    int probe = alone.model.batch = MAX(PROBE_TOKENS / options->model.sequence, 1);
    const struct line *low = line_for(estimator, alone, 1);
    alone.model.batch *= 2;
    const struct line *high = line_for(estimator, alone, 1);
    double state = least_state_bytes(estimator, options);
    if (isinf(low->ends.seconds) || isinf(high->ends.seconds))
        return (struct estimate){0, state, state};
    double sequences =
        (double)options->model.batch * degree[DEGREE_PP] / layout_devices(options->model.layout);
    double layers = ceil((double)estimator->request->config->layers / degree[DEGREE_PP]),
           share = sequences / probe;
    double compute = share * (high->ends.seconds - low->ends.seconds +
                              layers * (high->layer.seconds - low->layer.seconds));
    double tokens = sequences * (options->model.task == TASK_DECODE ? 1 : options->model.sequence);
    double talk = layers * least_tensor_seconds(estimator, options, tokens);
    double kept = layers * share / options->accumulate * micro_batches_in_flight(options) *
                  MAX(high->layer.peak_bytes - low->layer.peak_bytes, 0);
    bool may_hide =
        options_overlap(options, &(struct mesh){.profile = estimator->request->profile}) == OVERLAP_ALL;
    return (struct estimate){(may_hide ? MAX(compute, talk) : compute + talk) * bubble_factor(options),
                             state + kept, state};
}
