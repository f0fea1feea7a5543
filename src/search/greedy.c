/* The greedy solver. */
#include <math.h>

#include "shardplan/search/heuristics.h"
#include "shardplan/search/pick.h"
#include "shardplan/sharding/layout.h"

/* The part of L1 that an op's shard and its producer's may fill. It halves while the whole plan is over. */
#define FIRST_SHARE 0.8
enum { MOST_TRIES = 16 };

struct greedy {
    struct picker picker;
    double room; /* bytes */
};

static double most_devices(void *context, const struct instr *instr, const struct strategy *strategy)
{
    const struct greedy *greedy = context;
    (void)instr;
    return -mesh_group_size(greedy->picker.setup->mesh, strategy->axes);
}

/* Whether the strategy reads each sharded producer where it lies, and all their shards fit together. */
static bool continues_chain(const struct greedy *greedy, const struct instr *instr,
                            const struct strategy *strategy)
{
    const struct mesh *mesh = greedy->picker.setup->mesh;
    double bytes = (double)shard_bytes(mesh, instr->results[0].shape, strategy->results[0]);
    for (int i = 0; i < instr->operand_count; i++) {
        spec held = SPEC_WHOLE;
        picked_spec(&greedy->picker, instr->operands[i], &held);
        if (strategy->operands[i] != held)
            return false;
        bytes += (double)shard_bytes(mesh, instr->operands[i]->shape, held);
    }
    return bytes < greedy->room;
}

/* Only chains of ops with one use are sharded. Height and width beat a block of as many cores. */
static double most_cores(void *context, const struct instr *instr, const struct strategy *strategy)
{
    const struct greedy *greedy = context;
    const struct mesh *mesh = greedy->picker.setup->mesh;
    if (instr->result_count == 0 || strategy->results[0] == SPEC_WHOLE)
        return 0;
    const struct value *result = instr->results;
    if (result->uses.count != 1 || !continues_chain(greedy, instr, strategy))
        return 1;
    struct core_grid grid = layout_grid(mesh, result->shape, strategy->results[0]);
    enum layout layout = layout_of(mesh, result->shape, strategy->results[0]);
    return -grid.rows * grid.columns + (layout == LAYOUT_BLOCK ? 0.5 : 0);
}

/* A value that is only handed on takes the spec of its source if it has one, and else what a user wants. */
static spec target_of(const struct picker *picker, const struct group *group)
{
    const struct value *value = group->value;
    const struct instr *instr = value->instr;
    spec s = SPEC_WHOLE;
    if (picked_spec(picker, value, &s))
        return s;
    const struct instr *source = instr->op == OP_CONDITIONAL ? region_return(instr->regions[0]) : instr;
    if (value->index < source->operand_count && picked_spec(picker, source->operands[value->index], &s))
        return s;
    EACH (use, value->uses) {
        const struct stance *wanted = picker->groups.members[use->instr->id].operands;
        if (wanted && picker->labels[wanted[use->operand].group] != NOT_PICKED)
            return spec_at(wanted[use->operand].list, picker->labels[wanted[use->operand].group]);
    }
    return SPEC_WHOLE;
}

static void pick_all(struct greedy *greedy)
{
    struct picker *picker = &greedy->picker;
    const struct group *groups = picker->groups.list.at;
    int count = picker->groups.list.count;
    for (int group = FIXED_GROUP + 1; group < count; group++)
        picker->labels[group] = NOT_PICKED;
    for (int group = FIXED_GROUP + 1; group < count; group++)
        if (groups[group].leader)
            pick_strategy(picker, group, mesh_is_grid(picker->setup->mesh) ? most_cores : most_devices,
                          greedy);
    for (int group = FIXED_GROUP + 1; group < count; group++)
        if (!groups[group].leader)
            pick_nearest(picker, group,
                         mesh_is_grid(picker->setup->mesh) ? SPEC_WHOLE : target_of(picker, &groups[group]));
}

bool search_greedy(struct best *best, struct diag *diag)
{
    const struct setup *setup = best->setup;
    struct arena *arena = arena_new();
    struct greedy greedy = {.room = setup->options->budget == NO_BUDGET
                                        ? INFINITY
                                        : FIRST_SHARE * (double)setup->options->budget};
    bool going = picker_open(arena, setup, &greedy.picker, diag);
    for (int tries = mesh_is_grid(setup->mesh) ? MOST_TRIES : 1; going && tries > 0; tries--) {
        pick_all(&greedy);
        going = picker_offer(arena, &greedy.picker, best, diag);
        if (best_fits(best))
            break;
        greedy.room /= 2;
    }
    arena_free(arena);
    return going;
}
