#include "shardplan/plan/forced.h"

#include <math.h>
#include <string.h>

#include "shardplan/analysis/sums.h"
#include "shardplan/sharding/runs.h"

const struct strategy *strategy_to_make(const struct setup *setup, const struct instr *instr, spec wanted)
{
    if (spec_partial(wanted) && is_zeros(instr->results))
        return catalog_partial_zeros(
            setup->catalog, strategy_to_make(setup, instr, spec_without(wanted, spec_partial(wanted))),
            spec_partial(wanted));
    unsigned extras = spec_in_mesh_order(wanted) ? 0 : WITH_ANY_ORDER;
    if (runs_are_limited(setup->mesh, setup->options)) {
        const struct strategy *exact =
            catalog_strategy_with(setup->catalog, instr, instr->operand_count, wanted, 0);
        if (exact && exact->steps.count == 0)
            return exact;
        extras = FEW_RUNS;
    }
    const struct strategies *all = catalog_strategies(setup->catalog, instr, extras);
    EACH (strategy, *all)
        if (strategy->results[0] == wanted && strategy->steps.count == 0)
            return strategy;
    const struct strategy *best = all->at;
    EACH (strategy, *all)
        if (strategy->steps.count == 0 &&
            is_slice(setup->mesh, instr->results[0].shape, strategy->results[0], wanted) &&
            mesh_group_size(setup->mesh, strategy->axes) > mesh_group_size(setup->mesh, best->axes))
            best = strategy;
    return best;
}

static bool meets_pins(const struct setup *setup, const struct instr *instr, const struct strategy *strategy)
{
    for (int i = 0; i < instr->result_count; i++)
        if (!pin_allows(setup->pins.values[instr->results[i].id], strategy->results[i]))
            return false;
    return true;
}

static bool force(struct arena *arena, const struct setup *setup, const struct instr *instr,
                  struct strategy *strategy)
{
    spec *results = COPY(arena, spec, strategy->results, instr->result_count);
    VEC(struct step) steps = {0};
    EACH (step, strategy->steps)
        PUSH(arena, steps, *step);
    for (int i = 0; i < instr->result_count; i++) {
        const struct pin *pin = setup->pins.values[instr->results[i].id];
        if (pin_allows(pin, results[i]))
            continue;
        strategy->seconds += route_seconds(setup->router, instr->results[i].shape, results[i], pin->spec);
        if (isinf(strategy->seconds))
            return false;
        struct steps route = route_steps(setup->router, instr->results[i].shape, results[i], pin->spec);
        EACH (step, route)
            PUSH(arena, steps, *step);
        results[i] = pin->spec;
    }
    strategy->results = results;
    strategy->steps = (struct steps){steps.at, steps.count};
    return true;
}

int forced_strategies(struct arena *arena, const struct setup *setup, const struct instr *instr,
                      struct forced_strategy **forced)
{
    const struct strategies *all = catalog_strategies(setup->catalog, instr, WITH_ANY_ORDER | WITH_SCATTER);
    EACH (strategy, *all)
        if (meets_pins(setup, instr, strategy))
            return 0;
    int count = 0;
    *forced = NEW(arena, struct forced_strategy, all->count);
    EACH (strategy, *all) {
        (*forced)[count] = (struct forced_strategy){*strategy, strategy};
        count += !strategy->scattered && force(arena, setup, instr, &(*forced)[count].whole);
    }
    return count;
}

static bool same_specs(const spec *a, const spec *b, int count)
{
    return count == 0 || memcmp(a, b, (size_t)count * sizeof *a) == 0;
}

const struct forced_strategy *forced_match(struct arena *arena, const struct setup *setup,
                                           const struct instr *instr, const spec *operands,
                                           const spec *results)
{
    struct forced_strategy *forced = NULL;
    const struct forced_strategy *best = NULL;
    int count = forced_strategies(arena, setup, instr, &forced);
    for (int i = 0; i < count; i++) {
        const struct strategy *strategy = &forced[i].whole;
        if (same_specs(strategy->operands, operands, instr->operand_count) &&
            same_specs(strategy->results, results, instr->result_count) &&
            (!best || strategy->seconds < best->whole.seconds))
            best = &forced[i];
    }
    return best;
}
