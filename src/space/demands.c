#include "shardplan/space/demands.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/plan/frequency.h"
#include "shardplan/space/follow.h"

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

static void add_demand(struct collector *collector, struct use use, struct stance stance)
{
    const struct value *value = use.instr->operands[use.operand];
    const struct region *region = use.instr->region;
    struct demand demand = {
        stance,
        collector->liveness ? region : rarest_region(collector->setup, region, value->instr->region),
        use.instr,
        needed_until(collector, use.instr),
        is_update(collector, use.instr),
        destination_of(collector->setup->graph, use) != NULL};
    struct demands *demands = &collector->demands[value->id];
    for (int i = MAX(0, demands->list.count - LOOK_BACK); i < demands->list.count; i++) {
        struct demand *same = &demands->list.at[i];
        if (same->stance.group == stance.group && same->stance.list == stance.list &&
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
static void pass_on(struct collector *collector, struct menus *menus, struct instr *instr)
{
    const struct demands *demands = &collector->demands[instr->results[0].id];
    bool anew = collector->setup->making[instr->id] == MADE_ANEW;
    if (anew && !collector->liveness)
        return;
    for (int d = 0; d < (anew ? MIN(demands->list.count, 1) : demands->list.count); d++) {
        struct stance wanted = demands->list.at[d].stance;
        const struct strategy_list *strategies = follow_user(menus, instr, wanted.list);
        for (int i = 0; i < instr->operand_count; i++)
            if (!is_scalar(instr->operands[i]))
                add_demand(collector, (struct use){instr, i},
                           (struct stance){wanted.group, strategies->operands[i]});
    }
}

const struct demands *demands_collect(struct arena *arena, struct menus *menus, const struct groups *groups,
                                      const struct liveness *liveness)
{
    const struct graph *graph = menus->setup->graph;
    struct collector collector = {arena, menus->setup, liveness,
                                  NEW(arena, struct demands, graph->values.count)};
    for (int id = graph->instrs.count - 1; id >= 0; id--) {
        struct instr *instr = graph->instrs.at[id];
        if (menus->setup->making[id] != MADE_ONCE) {
            pass_on(&collector, menus, instr);
            continue;
        }
        for (int i = 0; i < instr->operand_count; i++)
            if (!is_scalar(instr->operands[i]))
                add_demand(&collector, (struct use){instr, i}, groups->members[id].operands[i]);
    }
    return collector.demands;
}
