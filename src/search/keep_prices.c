#include "shardplan/search/keep_prices.h"

#include <math.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/liveness.h"
#include "shardplan/base/map.h"

/* So that an op which takes no time is still not recomputed for nothing. */
#define LEAST_SECONDS 1e-15

/* A product's operands are resharded for its gradients in any case; another op's only for itself. */
static double seconds_in_plan(const struct outcome *outcome, const struct instr *instr)
{
    const struct plan *plan = outcome->plan;
    double seconds = instr_seconds(&outcome->evaluation.instrs[instr->id]);
    for (int i = 0; i < instr->operand_count && !instr_has(instr, TRAIT_LEADS); i++)
        for (const struct instr *step = instr->operands[i]->instr;
             step->op == OP_RESHARD && step->region == instr->region; step = step->operands[0]->instr)
            seconds += instr_seconds(&outcome->evaluation.instrs[step->id]) / step->results->uses.count;
    return seconds * (double)plan->setup->trips[plan->region_origin[instr->region->id]->id];
}

/* A rewrite keeps the names of the ops. */
static double *seconds_by_op(struct arena *arena, const struct passes *passes,
                             const struct outcome *reference)
{
    struct arena *scratch = arena_new();
    struct map by_name = {.arena = scratch};
    EACH (instr, reference->plan->graph->instrs)
        if ((*instr)->origin && (*instr)->clone == 0)
            map_put(&by_name, (*instr)->origin->name, *instr);
    double *seconds = NEW(arena, double, passes->graph->instrs.count);
    for (int id = 0; id < passes->turn; id++) {
        const struct instr *twin = map_find(&by_name, passes->graph->instrs.at[id]->name);
        seconds[id] = twin ? seconds_in_plan(reference, twin) : 0;
    }
    arena_free(scratch);
    return seconds;
}

static bool fills_kept_stack(const struct passes *passes, const struct instr *instr)
{
    const struct scan_pair *scan = passes->scans.of_body[instr->region->id];
    for (int i = 0; scan && instr->op == OP_DYNAMIC_UPDATE_SLICE && i < scan->stacks.count; i++)
        if (region_return(instr->region)->operands[scan->stacks.at[i].slot->index] == instr->results)
            return true;
    return false;
}

/* By instruction id: whether the forward pass needs it. One that only saves something for the backward pass
 * runs once wherever it stands. */
static const bool *find_forward_work(struct arena *arena, const struct passes *passes,
                                     const bool *is_checkpoint)
{
    bool *is_work = NEW(arena, bool, passes->graph->instrs.count);
    for (int id = passes->turn - 1; id >= 0; id--) {
        const struct instr *instr = passes->graph->instrs.at[id];
        is_work[id] = !passes->recomputable[id] || is_checkpoint[id];
        for (int i = 0; i < instr->result_count; i++)
            EACH (use, instr->results[i].uses)
                is_work[id] |= is_work[use->instr->id] || use->instr->op == OP_RETURN;
        is_work[id] &= !fills_kept_stack(passes, instr);
    }
    return is_work;
}

/* The reference plan stores what the backward pass reads, but a copy is fused into its readers if they allow.
 * In a scan, one that they do not allow takes the place of a slice. */
static bool copy_is_fused(const struct setup *base, const struct passes *passes, const struct instr *instr)
{
    bool fused = base->target->fuses == FUSES_CHEAP_OPS && !instr_has(instr, TRAIT_STORES);
    for (int i = 0; fused && i < instr->result_count && instr->region == passes->region; i++)
        EACH (use, instr->results[i].uses)
            fused &= !instr_loads(use->instr, use->operand);
    return fused;
}

static double slowest_bandwidth(const struct mesh *mesh)
{
    double least = INFINITY;
    for (int axis = 0; axis < mesh->rank; axis++)
        if (mesh->axes[axis].size > 1)
            least = fmin(least, mesh->axes[axis].bandwidth);
    return least;
}

/* How many of a value's arrays are alive at the turn: one a trip of a scan, and on a stage of a pipeline one
 * for each micro-batch in flight. */
static double *count_alive(struct arena *arena, const struct passes *passes)
{
    double *alive = NEW(arena, double, passes->graph->instrs.count), in_flight = 1;
    for (int id = passes->turn; id >= 0; id--) {
        const struct instr *instr = passes->graph->instrs.at[id];
        const struct scan_pair *scan = passes->scans.of_body[instr->region->id];
        in_flight = instr->op == OP_YIELD ? (double)attr_int(instr, ATTR_K, 1) : in_flight;
        alive[id] = in_flight * (scan ? (double)scan->trips : 1);
    }
    return alive;
}

static bool costs_memory(const struct passes *passes, const struct value *value)
{
    int64_t first, stride;
    if (value->instr->region == passes->region)
        return value->instr->op != OP_PARAMETER && !is_made_from_scalars(passes, value);
    return passes->scans.of_body[value->instr->region->id] && !is_counter(value, &first, &stride);
}

struct keep_prices keep_prices_new(struct arena *arena, const struct setup *base, const struct passes *passes,
                                   const struct checkpoints *checkpoints, const struct outcome *reference,
                                   int micro_batches)
{
    const struct graph *graph = passes->graph;
    double *seconds = seconds_by_op(arena, passes, reference),
           bandwidth = base->mesh->profile->memory_bandwidth;
    double *bytes = NEW(arena, double, graph->values.count),
           *keep_seconds = NEW(arena, double, graph->values.count);
    const double *alive = count_alive(arena, passes);
    const bool *is_work = find_forward_work(arena, passes, checkpoints->is_checkpoint);
    for (int id = 0; id < passes->turn; id++) {
        const struct instr *instr = graph->instrs.at[id];
        bool may = passes->recomputable[id] && !checkpoints->is_checkpoint[id] &&
                   costs_memory(passes, instr->results);
        seconds[id] =
            may ? LEAST_SECONDS + (is_work[id] && !copy_is_fused(base, passes, instr) ? seconds[id] : 0)
                : INFINITY;
        for (int i = 0; i < instr->result_count; i++) {
            const struct value *value = &instr->results[i];
            if (!costs_memory(passes, value))
                continue;
            double shard = (double)shape_bytes(value->shape) / mesh_devices(base->mesh);
            bool is_cut = checkpoints->from_data[value->id];
            bytes[value->id] = shard * alive[id] / (is_cut ? micro_batches : 1);
            /* A stack is written and read; another value only if it was not in memory anyway. */
            bool is_stored = instr->region != passes->region || !base->fusion.in_memory[value->id];
            if (is_stored && bandwidth > 0)
                keep_seconds[value->id] = 2 * shard * (double)base->trips[instr->region->id] / bandwidth;
            /* A weight that is cast again must also be gathered again. */
            if (!is_cut && instr->op == OP_CONVERT && instr->region == passes->region)
                seconds[id] += shard / slowest_bandwidth(base->mesh);
        }
    }
    return (struct keep_prices){passes, bytes, keep_seconds, seconds};
}

double evenly_split_peak(const struct setup *setup)
{
    struct arena *scratch = arena_new();
    struct liveness liveness =
        liveness_analyse(scratch, setup->graph, setup->fusion.storage, setup->target->fuses, NULL);
    double *change = NEW(scratch, double, liveness.duration + 1), live = 0, peak = 0;
    EACH (value, setup->graph->values) {
        if (liveness.owner[(*value)->id] != *value)
            continue;
        change[liveness.lifetime[(*value)->id].start] += (double)shape_bytes((*value)->shape);
        change[liveness.lifetime[(*value)->id].end] -= (double)shape_bytes((*value)->shape);
    }
    for (int time = 0; time < liveness.duration; time++) {
        live += change[time];
        peak = fmax(peak, live);
    }
    arena_free(scratch);
    return peak / mesh_devices(setup->mesh);
}
