#include "shardplan/formulate/demands.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/formulate/follow.h"

/* A group's uses of a value lie close together, and a repeated demand costs only a needless edge. */
enum { LOOK_BACK = 32 };

struct collector {
    struct arena *arena;
    const struct groups *groups;
    const enum cloning *cloning;
    struct demands *demands;
};

static bool same_choice(struct spec_choice a, struct spec_choice b)
{
    return a.group == b.group && a.list == b.list;
}

static void add_demand(struct collector *collector, struct use use, struct spec_choice choice)
{
    const struct value *value = use.instr->operands[use.operand];
    /* A roll's slice passes its demands on, even if it has one element. */
    bool is_always_whole = is_scalar(value) && collector->cloning[value->instr->id] != CLONED_FROM_SMALL;
    if (is_always_whole || same_choice(choice, collector->groups->values[value->id]))
        return;
    struct demands *demands = &collector->demands[value->id];
    int at = MAX(0, demands->list.count - LOOK_BACK);
    while (at < demands->list.count && !(same_choice(demands->list.at[at].choice, choice) &&
                                         demand_user(&demands->list.at[at])->region == use.instr->region))
        at++;
    if (at == demands->list.count)
        PUSH(collector->arena, demands->list, (struct demand){.choice = choice});
    PUSH(collector->arena, demands->list.at[at].uses, use);
}

static void pass_on(struct collector *collector, struct candidate_cache *cache, struct instr *instr)
{
    EACH (demand, collector->demands[instr->results[0].id].list) {
        const struct strategy_list *strategies = follow_user(cache, instr, demand->choice.list);
        for (int i = 0; i < instr->operand_count; i++)
            add_demand(collector, (struct use){instr, i},
                       (struct spec_choice){demand->choice.group, strategies->operands[i]});
    }
}

const struct demands *demands_collect(struct arena *arena, struct candidate_cache *cache,
                                      const struct groups *groups)
{
    const struct setup *setup = cache->setup;
    struct collector collector = {arena, groups, setup->cloning,
                                  NEW(arena, struct demands, setup->graph->values.count)};
    for (int id = setup->graph->instrs.count - 1; id >= 0; id--) {
        struct instr *instr = setup->graph->instrs.at[id];
        /* What is made from scalars costs nothing in any spec. */
        if (setup->cloning[id] == CLONED_FROM_SMALL)
            pass_on(&collector, cache, instr);
        for (int i = 0; i < instr->operand_count && setup->cloning[id] == NOT_CLONED; i++)
            add_demand(&collector, (struct use){instr, i}, groups->members[id].operands[i]);
    }
    return collector.demands;
}
