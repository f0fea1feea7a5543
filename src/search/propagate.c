/* The solvers that propagate: their seeds, and the strategies that carry out what has spread. */
#include "shardplan/search/heuristics.h"
#include "shardplan/search/pick.h"
#include "shardplan/search/spread.h"

struct propagation {
    const struct setup *setup;
    const spec *specs; /* by value id */
};

/* The dimension that has `longer` dimensions before it, by falling size. */
static int by_length(struct shape shape, int longer)
{
    for (int d = 0;; d++) {
        int count = 0;
        for (int other = 0; other < shape.rank; other++)
            count += shape.size[other] > shape.size[d] || (shape.size[other] == shape.size[d] && other < d);
        if (count == longer)
            return d;
    }
}

/* Alpa's patterns. Under shard-largest the last axis takes the longest dimension, the one before it the next,
 * and any axes left over the longest too. What does not divide is left whole. */
static spec pattern_spec(const struct mesh *mesh, enum solver solver, struct shape shape)
{
    spec s = SPEC_WHOLE;
    unsigned axes = mesh_split_axes(mesh);
    for (int axis = 0; axis < mesh->rank && shape.rank > 0; axis++) {
        int later = __builtin_popcount(axes >> axis) - 1;
        if (axes >> axis & 1)
            s = spec_append(s,
                            solver == SOLVER_SHARD_FIRST  ? 0
                            : solver == SOLVER_SHARD_LAST ? shape.rank - 1
                                                          : by_length(shape, later < shape.rank ? later : 0),
                            axis);
    }
    return spec_is_even(mesh, shape, s) ? s : SPEC_WHOLE;
}

static const struct pin *pattern_pin(struct arena *arena, const struct setup *setup,
                                     const struct value *value)
{
    enum solver solver = setup->options->solver;
    if (solver == SOLVER_PROPAGATE)
        return NULL;
    return COPY(arena, struct pin, &(struct pin){.spec = pattern_spec(setup->mesh, solver, value->shape)}, 1);
}

/* A pin on an output, or on what a shard_map takes, is a start for a value that has none of its own. */
static const struct pin **find_seeds(struct arena *arena, const struct setup *setup)
{
    const struct graph *graph = setup->graph;
    const struct pin **seeds = COPY(arena, const struct pin *, setup->pins.values, graph->values.count);
    const struct instr *end = region_return(graph->entry);
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        const struct value *input = region_parameter(graph->entry, i);
        seeds[input->id] = seeds[input->id] ? seeds[input->id] : pattern_pin(arena, setup, input);
    }
    for (int i = 0; i < end->operand_count; i++) {
        const struct pin **seed = &seeds[end->operands[i]->id];
        *seed = *seed                    ? *seed
                : setup->pins.outputs[i] ? setup->pins.outputs[i]
                                         : pattern_pin(arena, setup, end->operands[i]);
    }
    EACH (instr, graph->instrs)
        for (int i = 0; (*instr)->op == OP_MANUAL && i < (*instr)->operand_count; i++)
            if (!seeds[(*instr)->operands[i]->id])
                seeds[(*instr)->operands[i]->id] = setup->pins.operands[(*instr)->id][i];
    return seeds;
}

/* Results that are not as they spread count by the time it takes to make them so. */
static double nearest_to_spread(void *context, const struct instr *instr, const struct strategy *strategy)
{
    const struct propagation *propagation = context;
    double distance = 0;
    for (int i = 0; i < instr->result_count; i++) {
        const struct value *result = &instr->results[i];
        spec wanted = propagation->specs[result->id];
        if (strategy->results[i] != wanted)
            distance +=
                1 + route_seconds(propagation->setup->router, result->shape, strategy->results[i], wanted) +
                route_seconds(propagation->setup->router, result->shape, wanted, strategy->results[i]);
    }
    return distance;
}

bool search_propagate(struct best *best, struct diag *diag)
{
    const struct setup *setup = best->setup;
    struct arena *arena = arena_new();
    struct picker picker;
    bool going = picker_open(arena, setup, &picker, diag);
    if (going) {
        struct propagation propagation = {setup, spread_specs(arena, setup, find_seeds(arena, setup))};
        for (int group = FIXED_GROUP + 1; group < picker.groups.list.count; group++) {
            if (picker.groups.list.at[group].leader)
                pick_strategy(&picker, group, nearest_to_spread, &propagation);
            else
                pick_nearest(&picker, group, propagation.specs[picker.groups.list.at[group].value->id]);
        }
        going = picker_offer(arena, &picker, best, diag);
    }
    arena_free(arena);
    return going;
}
