/* Each core computes its shard of the result. It streams what it needs of an interleaved operand from DRAM,
 * and of a sharded one from the cores that hold it. */
#include "shardplan/target/grid/strategy.h"

#include <string.h>

#include "shardplan/target/grid/layout.h"

/* Later operands go with the last of these, or a long concatenation would have 2^n strategies. */
enum { FREE_OPERANDS = 3 };

struct lister {
    struct arena *arena;
    const struct mesh *mesh;
    const struct options *options;
    const struct rule *rule;
    double flops;
    VEC(struct strategy) strategies;
};

static int major_factor(const struct dimension_map *map)
{
    return map->factors.count ? map->factors.at[0] : -1;
}

/* A dimension of one element is never cut, whatever its axes. */
static bool can_split(const struct lister *lister, int result, spec s)
{
    struct shape shape = lister->rule->instr->results[result].shape;
    for (int d = 0; d < shape.rank; d++) {
        int factor = major_factor(&lister->rule->results[result][d]);
        if (spec_axes(s, d).count && shape.size[d] > 1 &&
            (factor < 0 || lister->rule->factors.at[factor].kind == FACTOR_WHOLE))
            return false;
    }
    return true;
}

/* NULL if the op cannot give this layout. */
static const spec *result_specs(const struct lister *lister, enum layout layout)
{
    const struct instr *instr = lister->rule->instr;
    spec *results = NEW(lister->arena, spec, instr->result_count);
    for (int i = 0; i < instr->result_count; i++) {
        results[i] = layout_spec(lister->mesh, instr->results[i].shape, layout);
        if (!lister->rule->known || !can_split(lister, i, results[i]))
            return NULL;
    }
    return instr->result_count > 0 && results[0] != SPEC_WHOLE ? results : NULL;
}

static double busiest_core_flops(const struct lister *lister, spec result)
{
    struct shape shape = lister->rule->instr->results[0].shape;
    double flops = lister->flops;
    for (int d = 0; d < shape.rank && flops > 0; d++)
        flops *= (double)shard_size(lister->mesh, shape, result, d) / (double)shape.size[d];
    return flops;
}

/* The axes along which a core needs other cores' shards of an operand. */
static unsigned axes_to_fetch_over(const struct lister *lister, int operand, spec s, spec result)
{
    const struct rule *rule = lister->rule;
    struct shape from = rule->instr->operands[operand]->shape, to = rule->instr->results[0].shape;
    unsigned axes = 0;
    for (int axis = 0; axis < lister->mesh->rank; axis++) {
        int source = spec_dimension_of(s, axis), target = spec_dimension_of(result, axis);
        if (source < 0 || (from.size[source] == 1 && to.size[target] == 1))
            continue;
        int factor = major_factor(&rule->operands[operand][source]);
        bool in_line =
            factor >= 0 && factor == major_factor(&rule->results[0][target]) &&
            rule->factors.at[factor].kind == FACTOR_PARALLEL && from.size[source] == to.size[target] &&
            shard_size(lister->mesh, from, s, source) == shard_size(lister->mesh, to, result, target);
        axes |= (unsigned)!in_line << axis;
    }
    return axes;
}

/* Bit i of `sharded` says that operand i has the layout. */
static void add_sharded(struct lister *lister, enum layout layout, const spec *results, unsigned sharded)
{
    const struct instr *instr = lister->rule->instr;
    const struct mesh *mesh = lister->mesh;
    spec *operands = NEW(lister->arena, spec, instr->operand_count);
    struct step *steps = NEW(lister->arena, struct step, instr->operand_count);
    struct strategy strategy = {operands,
                                results,
                                {steps, 0},
                                .flops = busiest_core_flops(lister, results[0]),
                                .axes = spec_used(results[0])};
    for (int i = 0; i < instr->operand_count; i++) {
        if (!(sharded >> MIN(i, FREE_OPERANDS - 1) & 1))
            continue;
        struct shape shape = instr->operands[i]->shape;
        operands[i] = layout_spec(mesh, shape, layout);
        unsigned axes = axes_to_fetch_over(lister, i, operands[i], results[0]);
        if ((operands[i] == SPEC_WHOLE && i < FREE_OPERANDS) ||
            axes & lister->options->forbidden[COLLECTIVE_ALL_GATHER])
            return;
        if (!axes)
            continue;
        int64_t payload = tiled_bytes(mesh, shape, spec_without(operands[i], axes));
        double seconds = collective_seconds(mesh, COLLECTIVE_ALL_GATHER, axes, payload);
        steps[strategy.steps.count++] =
            (struct step){COLLECTIVE_ALL_GATHER, axes, results[0], payload, seconds};
        strategy.seconds += seconds;
    }
    PUSH(lister->arena, lister->strategies, strategy);
}

struct strategies layout_strategies(const struct splitter *splitter, unsigned extras)
{
    (void)extras;
    struct arena *arena = splitter->arena;
    const struct instr *instr = splitter->rule->instr;
    const char *why = NULL;
    const struct strategy *whole =
        splitter_match(splitter, NEW(arena, spec, rule_array_count(splitter->rule)), &why);
    double flops = whole ? whole->flops : 0;
    struct lister lister = {arena, splitter->mesh, splitter->options, splitter->rule, .flops = flops};
    const spec *interleaved = NEW(arena, spec, MAX(instr->operand_count, instr->result_count));
    PUSH(arena, lister.strategies, (struct strategy){interleaved, interleaved, .flops = flops});
    for (enum layout layout = LAYOUT_HEIGHT; layout < LAYOUT_NONE; layout++) {
        const spec *results = result_specs(&lister, layout);
        if (!results)
            continue;
        /* An op that works in DRAM alone still spreads its work as widely as it can. */
        lister.strategies.at[0].flops =
            MIN(lister.strategies.at[0].flops, busiest_core_flops(&lister, results[0]));
        for (unsigned sharded = 0; sharded < 1U << MIN(instr->operand_count, FREE_OPERANDS); sharded++)
            add_sharded(&lister, layout, results, sharded);
    }
    return (struct strategies){lister.strategies.at, lister.strategies.count};
}

const struct strategy *layout_match(const struct splitter *splitter, const spec *specs, const char **why)
{
    const struct instr *instr = splitter->rule->instr;
    if (splitter->rule->arrays_are_apart)
        return splitter_match(splitter, specs, why);
    struct strategies strategies = layout_strategies(splitter, 0);
    EACH (strategy, strategies)
        if (!memcmp(strategy->operands, specs, (size_t)instr->operand_count * sizeof *specs) &&
            !memcmp(strategy->results, specs + instr->operand_count,
                    (size_t)instr->result_count * sizeof *specs))
            return strategy;
    *why = "on a grid of cores, its result needs a layout that it can give, and each operand that layout or "
           "the interleaved one";
    return NULL;
}
