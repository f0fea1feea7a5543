/* PyTorch as a target: eager kernels on even tiles, with the collectives of scripts/shardplan_torch. */
#include "shardplan/target/targets.h"

/* DTensor cuts an uneven dimension otherwise than we do, and no halo is exchanged. Tiles draw their random
 * numbers from one seed, so only that scalar needs to be shared. */
static void restrict_rule(struct rule *rule)
{
    EACH (factor, rule->factors) {
        factor->even = true;
        if (factor->kind == FACTOR_HALO)
            factor->kind = FACTOR_WHOLE;
    }
    rule->shares_draw = rule->shares_draw && rule->instr->results[0].shape.rank == 0;
}

static struct steps even_steps_from(struct arena *arena, const struct mesh *mesh, struct shape shape,
                                    spec from, uint32_t dimensions)
{
    struct steps all = steps_from(arena, mesh, shape, from, dimensions);
    struct step *even = NEW(arena, struct step, all.count);
    int count = 0;
    EACH (step, all)
        if (spec_is_even(mesh, shape, step->to))
            even[count++] = *step;
    return (struct steps){even, count};
}

const struct target torch_target = {
    .name = "torch",
    .fuses = FUSES_VIEWS,
    .ops_follow = true,
    .slices_locally = true,
    .state_like_weight = true,
    .restrict_rule = restrict_rule,
    .strategies = splitter_list,
    .match = splitter_match,
    .steps_from = even_steps_from,
    .holds = spec_is_even,
    .holds_where = "under --target torch",
    .holds_hint = "each dimension must divide evenly among its axes",
};
