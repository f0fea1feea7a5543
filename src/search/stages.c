/* Plans the stages of one cut, first to last. A transfer keeps the spec that the first of its ends has
 * chosen, and later transfers of the same kind take it too, so that equal stages pose equal problems. */
#include <inttypes.h>
#include <string.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/cost/mfu.h"
#include "shardplan/search/fit.h"
#include "shardplan/search/pipeline.h"
#include "shardplan/transform/finish.h"

/* The solver counts the micro-batches in flight a little more simply than the schedule does. */
enum { MOST_TIGHTENINGS = 2 };

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash + 1, text ? text : "", text ? strlen(text) : 0);
}

/* The fingerprint, and all that it leaves out but planning reads. */
static const char *stage_key(struct arena *arena, const struct graph *graph)
{
    uint64_t hash = 0;
    EACH (value, graph->values)
        hash = hash_text(hash_text(hash_text(hash, (*value)->annotation.text), (*value)->axes),
                         (*value)->instr->rule_text);
    for (int i = 0; i < graph->entry->parameter_count; i++)
        hash = hash_bytes(hash, (const bool[]){graph->inputs[i].donated, graph->inputs[i].has_batch}, 2);
    for (int i = 0; i < region_return(graph->entry)->operand_count; i++)
        hash = hash_bytes(hash_text(hash, graph->outputs[i].annotation.text), &graph->outputs[i].tied,
                          sizeof(int));
    return arena_printf(arena, "%s/%" PRIx64, graph_fingerprint(arena, arena, graph), hash);
}

const char **mark_in_flight(struct arena *arena, const struct pipeline *pipeline)
{
    const struct stage_graph *stages = pipeline->graphs.stages;
    const char **keys = NEW(arena, const char *, pipeline->shape.stages);
    struct map most = {.arena = arena};
    for (int stage = 0; stage < pipeline->shape.stages; stage++) {
        keys[stage] = stage_key(arena, stages[stage].graph);
        if (!map_find(&most, keys[stage]))
            map_put(&most, keys[stage], NEW(arena, int64_t, stages[stage].functions.count));
        int64_t *counts = map_find(&most, keys[stage]);
        for (int i = 0; i < stages[stage].functions.count; i++)
            counts[i] = MAX(counts[i], pipeline->in_flight[stages[stage].functions.at[i]]);
    }
    for (int stage = 0; stage < pipeline->shape.stages; stage++) {
        const int64_t *count = map_find(&most, keys[stage]);
        struct text key = {.arena = arena};
        text_put(&key, keys[stage]);
        EACH (instr, stages[stage].graph->instrs) {
            if ((*instr)->op == OP_YIELD) {
                text_printf(&key, "/%" PRId64, *count);
                attr_set(arena, *instr, ATTR_K, count++, 1);
            }
        }
        keys[stage] = text_string(&key);
    }
    return keys;
}

struct planner {
    struct arena *arena;
    const struct pipeline *pipeline;
    const struct mesh *mesh;
    const char **specs; /* by transfer; NULL until one end is planned */
    struct map usual;   /* the first spec of each kind of transfer */
};

static void **usual_spec(struct planner *planner, int number)
{
    struct transfer transfer = planner->pipeline->graphs.transfers.at[number];
    struct text key = {.arena = planner->arena};
    shape_key(&key, transfer.value->shape);
    text_put(&key, stage_pass_names[planner->pipeline->graphs.functions.at[transfer.from].pass]);
    return map_slot(&planner->usual, key.bytes, key.length);
}

/* Returns the key with the pins added. */
static const char *pin_ports(struct planner *planner, const struct stage_graph *stage, const char *key)
{
    struct value_list ports = stage_ports(planner->arena, stage->graph);
    struct text pinned = {.arena = planner->arena};
    text_put(&pinned, key);
    for (int i = 0; i < ports.count; i++) {
        const char **text = &ports.at[i]->annotation.text, *chosen = planner->specs[stage->transfers.at[i]];
        if (is_scalar(ports.at[i]))
            continue;
        *text = chosen ? chosen : *text ? *text : *usual_spec(planner, stage->transfers.at[i]);
        text_printf(&pinned, "/%s", *text ? *text : "");
    }
    return text_string(&pinned);
}

static void note_ports(struct planner *planner, const struct stage_graph *stage, const struct plan *plan)
{
    struct value_list ports = stage_ports(planner->arena, plan->graph);
    for (int i = 0; i < ports.count; i++) {
        const char *text =
            spec_text(planner->arena, planner->mesh, plan->specs[ports.at[i]->id], ports.at[i]->shape.rank);
        void **usual = usual_spec(planner, stage->transfers.at[i]);
        *usual = *usual ? *usual : (void *)text;
        planner->specs[stage->transfers.at[i]] = text;
    }
}

static int64_t peak_of(const struct planner *planner, int stage, const struct outcome *outcome)
{
    struct arena *scratch = arena_new();
    int64_t peak = stage_peak_bytes(scratch, planner->pipeline, stage,
                                    (struct evaluated_stage){outcome->plan, &outcome->evaluation});
    arena_free(scratch);
    return peak;
}

/* The setup of the whole has given the warnings already, and it is the pipeline that fits or does not. */
static const struct outcome *solve_stage(struct planner *planner, int stage,
                                         const struct search_settings *settings, struct diag *diag)
{
    struct arena *arena = planner->arena;
    const struct options *asked = planner->pipeline->source->setup->options;
    struct outcome *outcome = NEW(arena, struct outcome, 1);
    int64_t budget = asked->budget;
    for (int i = 0; i <= MOST_TIGHTENINGS; i++) {
        struct options *options = stage_options(arena, asked);
        struct diag own = {.arena = diag->arena};
        options->budget = budget;
        const struct setup *setup = stage_setup(arena, planner->pipeline, stage, options, &own);
        if (!setup || !search_fit(arena, setup, settings, outcome, &own)) {
            diag_take_error(diag, &own);
            return NULL;
        }
        int64_t peak = peak_of(planner, stage, outcome);
        if (budget == NO_BUDGET || peak <= asked->budget || !outcome->evaluation.fits)
            break;
        budget = MAX(0, outcome->evaluation.peak_bytes - (peak - asked->budget));
    }
    return outcome;
}

bool plan_stages(struct arena *arena, const struct search_settings *settings, struct map *solved,
                 bool gives_up, struct pipeline_outcome *planned, struct diag *diag)
{
    const struct pipeline *pipeline = &planned->pipeline;
    int64_t budget = pipeline->source->setup->options->budget;
    struct planner planner = {arena,
                              pipeline,
                              pipeline->source->setup->mesh,
                              NEW(arena, const char *, pipeline->graphs.transfers.count),
                              {.arena = arena}};
    const char **keys = mark_in_flight(arena, pipeline);
    planned->stages = NEW(arena, const struct outcome *, pipeline->shape.stages);
    planned->has_own_names = NEW(arena, bool, pipeline->shape.stages);
    for (int stage = 0; stage < pipeline->shape.stages; stage++) {
        const char *key = pin_ports(&planner, &pipeline->graphs.stages[stage], keys[stage]);
        const struct outcome *known = map_find(solved, key);
        const struct outcome *outcome = known ? known : solve_stage(&planner, stage, settings, diag);
        if (!outcome)
            return false;
        map_put(solved, key, (void *)outcome);
        planned->stages[stage] = outcome;
        planned->has_own_names[stage] = !known;
        note_ports(&planner, &pipeline->graphs.stages[stage], outcome->plan);
        int64_t peak =
            gives_up && !known && budget != NO_BUDGET ? peak_of(&planner, stage, outcome) : NO_BUDGET;
        if (peak > budget) {
            planned->cost = (struct pipeline_cost){
                .stages = NEW(arena, struct stage_cost, pipeline->shape.stages), .fullest = stage};
            planned->cost.stages[stage].peak_bytes = peak;
            return true;
        }
    }
    return pipeline_price(arena, planned, diag);
}

bool pipeline_price(struct arena *arena, struct pipeline_outcome *planned, struct diag *diag)
{
    struct evaluated_stage *stages = NEW(arena, struct evaluated_stage, planned->pipeline.shape.stages);
    for (int stage = 0; stage < planned->pipeline.shape.stages; stage++)
        stages[stage] =
            (struct evaluated_stage){planned->stages[stage]->plan, &planned->stages[stage]->evaluation};
    return pipeline_evaluate(arena, &planned->pipeline, stages, &planned->cost, diag);
}

struct outcome outcome_of_pipeline(const struct pipeline_outcome *planned)
{
    const struct outcome *busiest = planned->stages[planned->cost.busiest];
    struct outcome outcome = {.plan = busiest->plan, .evaluation = busiest->evaluation, .pipeline = planned};
    for (int stage = 0; stage < planned->pipeline.shape.stages; stage++)
        outcome.interrupted |= planned->stages[stage]->interrupted;
    return outcome;
}

static void add_collectives(struct cost_figures *figures, enum collective kind, struct collective_total more)
{
    figures->collectives[kind].count += more.count;
    figures->collectives[kind].payload_bytes += more.payload_bytes;
    figures->collectives[kind].seconds += more.seconds;
    figures->communication_seconds += more.seconds;
}

/* The parts of the step are the busiest stage's, and the bubble is the rest. */
struct cost_figures pipeline_figures(const struct pipeline_outcome *planned)
{
    const struct pipeline_cost *cost = &planned->cost;
    const struct stage_cost *busiest = &cost->stages[cost->busiest];
    struct cost_figures figures = outcome_cost(planned->stages[cost->busiest]);
    add_collectives(&figures, COLLECTIVE_PERMUTE, busiest->sent);
    add_collectives(&figures, COLLECTIVE_ALL_GATHER, busiest->gathered);
    figures.tokens_per_second *= figures.total_seconds / cost->timeline.seconds;
    figures.total_seconds = cost->timeline.seconds;
    figures.exposed_seconds = MAX(0, busiest->seconds - figures.compute_seconds);
    figures.bubble_seconds = MAX(0, figures.total_seconds - busiest->seconds);
    figures.peak_bytes = cost->stages[cost->fullest].peak_bytes;
    figures.fits = cost->fits;
    double ideal = peak_rate_seconds(planned->pipeline.source->user) / planned->pipeline.shape.stages;
    figures.mfu = figures.total_seconds > 0 ? ideal / figures.total_seconds : 0;
    return figures;
}
