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
    int d = 0;
    while (shape_place_by_size(shape, d) != longer)
        d++;
    return d;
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

/* As near to the pattern as the options allow. Without a pattern, what they demand is a start that may grow.
 */
static const struct pin *input_seed(struct arena *arena, struct picker *picker, const struct value *input)
{
    const struct pin *pattern = pattern_pin(arena, picker->setup, input);
    struct pin seed = {.open = pattern ? 0 : ~0U};
    int group = picker->groups.values[input->id].group;
    if (group != FIXED_GROUP)
        pick_nearest(picker, group, pattern ? pattern->spec : SPEC_WHOLE);
    picked_spec(picker, input, &seed.spec);
    return pattern || seed.spec != SPEC_WHOLE ? COPY(arena, struct pin, &seed, 1) : NULL;
}

/* A pin on an output, or on what a shard_map takes, is a start for a value that has none of its own. */
static const struct pin **find_seeds(struct arena *arena, struct picker *picker)
{
    const struct setup *setup = picker->setup;
    const struct graph *graph = setup->graph;
    const struct pin **seeds = COPY(arena, const struct pin *, setup->pins.values, graph->values.count);
    const struct instr *end = region_return(graph->entry);
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        const struct value *input = region_parameter(graph->entry, i);
        seeds[input->id] = seeds[input->id] ? seeds[input->id] : input_seed(arena, picker, input);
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

/* An axis that reached none of an op's arrays stays idle, as in XLA, even where using it would pay. */
static double nearest_to_spread(void *context, const struct instr *instr, const struct strategy *strategy)
{
    const struct propagation *propagation = context;
    unsigned reached = 0;
    double distance = 0;
    for (int i = 0; i < instr->operand_count; i++)
        reached |= spec_used(propagation->specs[instr->operands[i]->id]);
    for (int i = 0; i < instr->result_count; i++) {
        spec wanted = propagation->specs[instr->results[i].id];
        reached |= spec_used(wanted);
        distance += spec_distance(propagation->setup, instr->results[i].shape, strategy->results[i], wanted);
    }
    return distance + __builtin_popcount(strategy->axes & ~reached);
}

bool search_propagate(struct best *best, struct diag *diag)
{
    const struct setup *setup = best->setup;
    struct arena *arena = arena_new();
    struct picker picker;
    bool going = picker_open(arena, setup, &picker, diag);
    if (going) {
        struct propagation propagation = {setup, spread_specs(arena, setup, find_seeds(arena, &picker))};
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
