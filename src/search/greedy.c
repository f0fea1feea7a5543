/* The greedy solver. */
#include <math.h>

#include "shardplan/search/heuristics.h"
#include "shardplan/search/pick.h"

/* The part of a device's memory that an op's shard and its producer's may fill. It halves while the whole
 * plan is over. */
#define FIRST_SHARE 0.8
enum { MOST_TRIES = 16 };

struct greedy {
    struct arena *arena;
    struct picker picker;
    double room; /* bytes */
};

static double rank_of(void *context, const struct instr *instr, const struct strategy *strategy)
{
    const struct greedy *greedy = context;
    const struct setup *setup = greedy->picker.setup;
    if (!setup->target->greedy_rank)
        return -mesh_group_size(setup->mesh, strategy->axes);
    spec *held = NEW(greedy->arena, spec, instr->operand_count);
    for (int i = 0; i < instr->operand_count; i++)
        picked_spec(&greedy->picker, instr->operands[i], &held[i]);
    return setup->target->greedy_rank(&(struct greedy_choice){setup->mesh, instr, held, greedy->room},
                                      strategy);
}

/* A value that is only handed on takes the spec of its source if it has one, and else what a user wants. */
static spec wanted_of(const struct picker *picker, const struct group *group)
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
        const struct spec_choice *wanted = picker->groups.members[use->instr->id].operands;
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
            pick_strategy(picker, group, rank_of, greedy);
    for (int group = FIXED_GROUP + 1; group < count; group++)
        if (!groups[group].leader)
            pick_nearest(picker, group,
                         picker->setup->target->boundary_whole ? SPEC_WHOLE
                                                               : wanted_of(picker, &groups[group]));
}

bool search_greedy(struct best *best, struct diag *diag)
{
    const struct setup *setup = best->setup;
    struct arena *arena = arena_new();
    struct greedy greedy = {.arena = arena,
                            .room = setup->options->budget == NO_BUDGET
                                        ? INFINITY
                                        : FIRST_SHARE * (double)setup->options->budget};
    bool going = picker_open(arena, setup, &greedy.picker, diag);
    for (int tries = setup->target->has_own_picker ? MOST_TRIES : 1; going && tries > 0; tries--) {
        pick_all(&greedy);
        going = picker_offer(arena, &greedy.picker, best, diag);
        if (best_fits(best))
            break;
        greedy.room /= 2;
    }
    arena_free(arena);
    return going;
}
