#include "shardplan/cost/pipeline.h"

#include <math.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/yields.h"
#include "shardplan/base/map.h"

/* By function of a stage. */
struct holding {
    int64_t change; /* what a call leaves behind for later functions, less what it frees of earlier ones' */
    int64_t peak;   /* of a call, without what other calls have left behind */
};

/* The evaluator counts a buffer that waits at a yield several times over. Here it counts once, in the
 * function that makes it, and is taken off again in the one that frees it. */
static const struct holding *find_holdings(struct arena *arena, struct evaluated_stage stage)
{
    const struct graph *graph = stage.plan->graph;
    const struct evaluation *evaluation = stage.evaluation;
    const struct schedule *schedule = &evaluation->schedule;
    struct yields yields = yields_of(arena, graph);
    const int *functions = functions_of_ops(arena, graph);
    int *function_at = NEW(arena, int, schedule->duration), count = 0;
    int *end_of = NEW(arena, int, graph->instrs.count);
    for (int time = 0; time < schedule->duration; time++) {
        count = MAX(count, functions[schedule->entries[time].instr->id] + 1);
        function_at[time] = count - 1;
        end_of[count - 1] = time + 1;
    }
    struct holding *holdings = NEW(arena, struct holding, count);
    int64_t *change = NEW(arena, int64_t, schedule->duration + 1), surplus = 0;
    int first = schedule->starts[yields.loop->regions[WHILE_BODY]->instrs.at[0]->id];
    int last = schedule->starts[last_id_within(yields.loop)];
    EACH (value, graph->values) {
        struct lifetime life = evaluation->liveness.lifetime[(*value)->id];
        if (evaluation->liveness.owner[(*value)->id] != *value || life.start < first || life.end > last ||
            life.end <= life.start || function_at[life.start] == function_at[life.end - 1])
            continue;
        int maker = function_at[life.start], freer = function_at[life.end - 1];
        int64_t bytes = value_bytes(stage.plan, *value), counted = bytes * evaluation->copies[(*value)->id];
        holdings[maker].change += bytes;
        holdings[freer].change -= bytes;
        change[life.start] += bytes - counted;
        change[end_of[maker]] -= bytes;
        change[life.end] += counted - bytes;
        change[end_of[freer]] += bytes;
    }
    for (int time = 0; time < schedule->duration; time++) {
        surplus += change[time];
        int64_t *peak = &holdings[function_at[time]].peak;
        *peak = MAX(*peak, evaluation->memory[time] + surplus);
    }
    return holdings;
}

int64_t stage_peak_bytes(struct arena *arena, const struct pipeline *pipeline, int stage,
                         struct evaluated_stage evaluated)
{
    const struct stage_graph *graph = &pipeline->graphs.stages[stage];
    const struct holding *holdings = find_holdings(arena, evaluated);
    int *numbers = NEW(arena, int, pipeline->graphs.functions.count);
    for (int i = 0; i < graph->functions.count; i++)
        numbers[graph->functions.at[i]] = i;
    int64_t held = 0, peak = 0;
    EACH (task, pipeline->tasks[stage]) {
        peak = MAX(peak, held + holdings[numbers[task->function]].peak);
        held += holdings[numbers[task->function]].change;
    }
    return peak;
}

static int calls_of(const struct pipeline *pipeline, int function)
{
    return pass_repeats(pipeline->graphs.functions.at[function].pass) ? pipeline->shape.micro_batches : 1;
}

static void time_functions(struct arena *arena, const struct pipeline *pipeline, int stage,
                           struct evaluated_stage evaluated, struct pipeline_cost *cost)
{
    const struct plan *plan = evaluated.plan;
    const int *functions = functions_of_ops(arena, plan->graph);
    EACH (instr, plan->graph->instrs) {
        const struct instr_cost *own = &evaluated.evaluation->instrs[(*instr)->id];
        int64_t trips = own->counted ? plan->setup->trips[plan->region_origin[(*instr)->region->id]->id] : 0;
        int function = pipeline->graphs.stages[stage].functions.at[functions[(*instr)->id]];
        cost->seconds[function] += (double)trips * instr_seconds(own) / calls_of(pipeline, function);
        cost->stages[stage].seconds += (double)trips * instr_seconds(own);
    }
    EACH (function, pipeline->graphs.stages[stage].functions)
        if (pipeline->graphs.functions.at[*function].pass == STAGE_FORWARD)
            cost->stages[stage].live_micro_batches +=
                (double)pipeline->in_flight[*function] / pipeline->shape.chunks;
}

static bool find_specs(struct arena *arena, const struct pipeline *pipeline,
                       const struct evaluated_stage *stages, spec *specs, struct diag *diag)
{
    const struct mesh *mesh = pipeline->source->setup->mesh;
    bool *seen = NEW(arena, bool, pipeline->graphs.transfers.count);
    for (int stage = 0; stage < pipeline->shape.stages; stage++) {
        struct value_list ports = stage_ports(arena, stages[stage].plan->graph);
        for (int i = 0; i < ports.count; i++) {
            int transfer = pipeline->graphs.stages[stage].transfers.at[i], rank = ports.at[i]->shape.rank;
            spec here = stages[stage].plan->specs[ports.at[i]->id];
            if (seen[transfer] && specs[transfer] != here)
                return diag_fail(diag, STATUS_NO, NOWHERE,
                                 "'%s' is %s on stage %d, but %s at the other end of its transfer",
                                 pipeline->graphs.transfers.at[transfer].value->name,
                                 spec_text(arena, mesh, here, rank), stage,
                                 spec_text(arena, mesh, specs[transfer], rank));
            seen[transfer] = true;
            specs[transfer] = here;
        }
    }
    return true;
}

/* Devices that hold the same tile each send a part of it, and the receivers gather those, where that is
 * faster. This is Megatron-LM's scatter and gather. */
static void spread_transfer(const struct pipeline *pipeline, int number, struct pipeline_cost *cost)
{
    const struct setup *setup = pipeline->source->setup;
    const struct mesh *mesh = setup->mesh;
    struct transfer transfer = pipeline->graphs.transfers.at[number];
    struct shape shape = transfer.value->shape;
    spec held = cost->specs[number], spread = held;
    for (int axis = 0; axis < mesh->rank; axis++)
        for (int d = shape.rank - 1; d >= 0 && (mesh_split_axes(mesh) & ~spec_used(spread)) >> axis & 1; d--)
            if (spec_is_even(mesh, shape, spec_append(spread, d, axis)))
                spread = spec_append(spread, d, axis);
    if (spread == held)
        return;
    int from = pipeline->graphs.functions.at[transfer.from].stage,
        to = pipeline->graphs.functions.at[transfer.to].stage;
    double gather = route_seconds(setup->router, shape, spread, held);
    if (gather + transfer_seconds(mesh, from, to, shard_bytes(mesh, shape, spread)) >=
        transfer_seconds(mesh, from, to, shard_bytes(mesh, shape, held)))
        return;
    int calls = calls_of(pipeline, transfer.to);
    struct collective_total *gathered = &cost->stages[to].gathered;
    *gathered = (struct collective_total){
        gathered->count + calls, gathered->payload_bytes + calls * (double)shard_bytes(mesh, shape, held),
        gathered->seconds + calls * gather};
    cost->specs[number] = spread;
    cost->seconds[transfer.to] += gather;
}

struct parcel {
    int from, to;
    int64_t bytes;
};

/* All that goes from one function to another travels together. */
static bool list_messages(struct arena *arena, const struct pipeline *pipeline, struct pipeline_cost *cost,
                          struct pipeline_times *times, struct diag *diag)
{
    const struct stage_graphs *graphs = &pipeline->graphs;
    const struct mesh *mesh = pipeline->source->setup->mesh;
    struct map known = {.arena = arena};
    VEC(struct parcel *) parcels = {0};
    for (int i = 0; i < graphs->transfers.count; i++) {
        struct transfer transfer = graphs->transfers.at[i];
        spread_transfer(pipeline, i, cost);
        void **slot = map_slot(&known, (const int[]){transfer.from, transfer.to}, 2 * sizeof(int));
        if (!*slot)
            PUSH(arena, parcels,
                 *slot = COPY(arena, struct parcel, &((struct parcel){transfer.from, transfer.to, 0}), 1));
        ((struct parcel *)*slot)->bytes += shard_bytes(mesh, transfer.value->shape, cost->specs[i]);
    }
    EACH (at, parcels) {
        struct parcel parcel = **at;
        int from = graphs->functions.at[parcel.from].stage, to = graphs->functions.at[parcel.to].stage;
        int calls = calls_of(pipeline, parcel.from);
        double seconds = transfer_seconds(mesh, from, to, parcel.bytes);
        if (seconds < 0)
            return diag_error(diag, (struct place){.file = "--mesh"},
                              "profile '%s' has no link between stages %d and %d", mesh->profile->name, from,
                              to) ||
                   diag_hint(diag,
                             "use a smaller mesh, or end the profile's links with one that has no 'devices'");
        PUSH(arena, times->messages, (struct message){parcel.from, parcel.to, seconds});
        cost->stages[from].sent.count += calls;
        cost->stages[from].sent.payload_bytes += (double)calls * (double)parcel.bytes;
        cost->stages[from].sent.seconds += calls * seconds;
    }
    return true;
}

bool pipeline_evaluate(struct arena *arena, const struct pipeline *pipeline,
                       const struct evaluated_stage *stages, struct pipeline_cost *cost, struct diag *diag)
{
    const struct setup *setup = pipeline->source->setup;
    *cost = (struct pipeline_cost){.stages = NEW(arena, struct stage_cost, pipeline->shape.stages),
                                   .seconds = NEW(arena, double, pipeline->graphs.functions.count),
                                   .specs = NEW(arena, spec, pipeline->graphs.transfers.count)};
    struct pipeline_times times = {
        cost->seconds, .sends_overlap = options_overlap(setup->options, setup->mesh) != OVERLAP_NONE};
    if (!find_specs(arena, pipeline, stages, cost->specs, diag) ||
        !list_messages(arena, pipeline, cost, &times, diag))
        return false;
    for (int stage = 0; stage < pipeline->shape.stages; stage++) {
        struct arena *scratch = arena_new();
        struct stage_cost *own = &cost->stages[stage];
        time_functions(scratch, pipeline, stage, stages[stage], cost);
        own->peak_bytes = stage_peak_bytes(scratch, pipeline, stage, stages[stage]);
        own->blocked_seconds = times.sends_overlap ? 0 : own->sent.seconds;
        own->seconds += own->blocked_seconds + own->gathered.seconds;
        cost->busiest = own->seconds > cost->stages[cost->busiest].seconds ? stage : cost->busiest;
        cost->fullest = own->peak_bytes > cost->stages[cost->fullest].peak_bytes ? stage : cost->fullest;
        arena_free(scratch);
    }
    cost->fits = setup->options->budget == NO_BUDGET ||
                 cost->stages[cost->fullest].peak_bytes <= setup->options->budget;
    return pipeline_simulate(arena, pipeline->shape, pipeline->graphs.functions, pipeline->tasks, times,
                             &cost->timeline) ||
           diag_fail(diag, STATUS_FAULT, NOWHERE,
                     "a bug in shardplan: the stages would wait for each other for ever");
}
