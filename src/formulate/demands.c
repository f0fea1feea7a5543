#include "shardplan/formulate/demands.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/formulate/follow.h"
#include "shardplan/plan/frequency.h"

/* A group's uses of a value lie close together, and a repeated demand costs only a needless edge. */
enum { LOOK_BACK = 32 };

struct collector {
    struct arena *arena;
    const struct setup *setup;
    const struct liveness *liveness;
    struct demands *demands;
};

static int needed_until(const struct collector *collector, const struct instr *user)
{
    bool passes_on =
        user->result_count == 1 && (collector->setup->fusion.storage[user->results[0].id] != STORAGE_BUFFER);
    return collector->liveness && passes_on ? collector->liveness->last_read[user->results[0].id] : user->id;
}

static bool is_update(const struct collector *collector, const struct instr *user)
{
    return collector->liveness && user->result_count > 0 && !is_flow(user) &&
           collector->setup->roles[user->results[0].id] == ROLE_UPDATE;
}

static void add_demand(struct collector *collector, struct use use, struct spec_choice choice)
{
    const struct value *value = use.instr->operands[use.operand];
    const struct region *region = use.instr->region;
    struct demand demand = {
        choice,
        collector->liveness ? region : rarest_region(collector->setup, region, value->instr->region),
        use.instr,
        needed_until(collector, use.instr),
        is_update(collector, use.instr),
        destination_of(collector->setup->graph, use) != NULL};
    struct demands *demands = &collector->demands[value->id];
    for (int i = MAX(0, demands->list.count - LOOK_BACK); i < demands->list.count; i++) {
        struct demand *same = &demands->list.at[i];
        if (same->choice.group == choice.group && same->choice.list == choice.list &&
            same->place == demand.place) {
            same->first = demand.first;
            same->until = MAX(same->until, demand.until);
            same->is_update &= demand.is_update;
            same->has_destination &= demand.has_destination;
            return;
        }
    }
    PUSH(collector->arena, demands->list, demand);
}

/* What is made anew costs nothing in any spec, so only its memory counts, and one user stands for all. */
static void pass_on(struct collector *collector, struct candidate_cache *cache, struct instr *instr)
{
    const struct demands *demands = &collector->demands[instr->results[0].id];
    bool anew = collector->setup->cloning[instr->id] == CLONED_FROM_SCALARS;
    if (anew && !collector->liveness)
        return;
    for (int d = 0; d < (anew ? MIN(demands->list.count, 1) : demands->list.count); d++) {
        struct spec_choice wanted = demands->list.at[d].choice;
        const struct strategy_list *strategies = follow_user(cache, instr, wanted.list);
        for (int i = 0; i < instr->operand_count; i++)
            if (!is_scalar(instr->operands[i]))
                add_demand(collector, (struct use){instr, i},
                           (struct spec_choice){wanted.group, strategies->operands[i]});
    }
}

const struct demands *demands_collect(struct arena *arena, struct candidate_cache *cache,
                                      const struct groups *groups, const struct liveness *liveness)
{
    const struct graph *graph = cache->setup->graph;
    struct collector collector = {arena, cache->setup, liveness,
                                  NEW(arena, struct demands, graph->values.count)};
    for (int id = graph->instrs.count - 1; id >= 0; id--) {
        struct instr *instr = graph->instrs.at[id];
        if (cache->setup->cloning[id] != NOT_CLONED) {
            pass_on(&collector, cache, instr);
            continue;
        }
        for (int i = 0; i < instr->operand_count; i++)
            if (!is_scalar(instr->operands[i]))
                add_demand(&collector, (struct use){instr, i}, groups->members[id].operands[i]);
    }
    return collector.demands;
}
