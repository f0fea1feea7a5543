/* A grid of cores on one chip, as tt-mlir programs it. */
#include "shardplan/target/grid/layout.h"
#include "shardplan/target/grid/strategy.h"
#include "shardplan/target/targets.h"
#include "shardplan/target/xla/faults.h"

static bool is_layout(const struct mesh *mesh, struct shape shape, spec s)
{
    return layout_of(mesh, shape, s) != LAYOUT_NONE;
}

static struct placement placement_of(const struct mesh *mesh, struct shape shape, spec s)
{
    struct core_grid grid = layout_grid(mesh, shape, s);
    return (struct placement){layout_name(layout_of(mesh, shape, s)), grid.rows, grid.columns};
}

/* Whether the strategy reads each sharded producer where it lies, and all their shards fit together. */
static bool continues_chain(const struct greedy_choice *choice, const struct strategy *strategy)
{
    const struct instr *instr = choice->instr;
    double bytes = (double)shard_bytes(choice->mesh, instr->results[0].shape, strategy->results[0]);
    for (int i = 0; i < instr->operand_count; i++) {
        if (strategy->operands[i] != choice->held[i])
            return false;
        bytes += (double)shard_bytes(choice->mesh, instr->operands[i]->shape, choice->held[i]);
    }
    return bytes < choice->room;
}

/* Only chains of ops with one use are sharded. Height and width beat a block of as many cores. */
static double most_cores(const struct greedy_choice *choice, const struct strategy *strategy)
{
    if (choice->instr->result_count == 0 || strategy->results[0] == SPEC_WHOLE)
        return 0;
    const struct value *result = choice->instr->results;
    if (result->uses.count != 1 || !continues_chain(choice, strategy))
        return 1;
    struct core_grid grid = layout_grid(choice->mesh, result->shape, strategy->results[0]);
    enum layout layout = layout_of(choice->mesh, result->shape, strategy->results[0]);
    return -grid.rows * grid.columns + (layout == LAYOUT_BLOCK ? 0.5 : 0);
}

static void restrict_rule(struct rule *rule)
{
    /* Cores slice, pad and update only along what is whole. */
    EACH (factor, rule->factors)
        if (factor->kind == FACTOR_HALO && !factor->window)
            factor->kind = FACTOR_WHOLE;
    /* What a grid's convolution kernels can split is not published, so it is taken to be no more than XLA
     * can. */
    if (rule->instr->op == OP_CONVOLUTION)
        xla_restrict_convolution(rule);
}

/* An op has few strategies here, and each may change the layout, so none follows another. */
const struct target grid_target = {
    .name = "grid",
    .boundary_whole = true,
    .has_own_picker = true,
    .restrict_rule = restrict_rule,
    .strategies = layout_strategies,
    .match = layout_match,
    .steps_from = layout_steps_from,
    .holds = is_layout,
    .holds_where = "on a grid of cores",
    .holds_hint = "the layouts are height [x*y,-], width [-,x*y], block [x,y] and interleaved [-,-]",
    .placement = placement_of,
    .greedy_rank = most_cores,
};
