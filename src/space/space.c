/* Builds the problem. */
#include "shardplan/space/space.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/plan/manual.h"
#include "shardplan/plan/price.h"
#include "shardplan/space/reshards.h"

/* By label. */
struct op_charges {
    struct charge *compute, *communication;
    int64_t *scratch; /* NULL if it is always 0 */
};

static struct op_charges *op_charges_new(struct arena *arena, const struct setup *setup,
                                         const struct instr *instr, const struct strategy_list *list)
{
    struct op_charges *charges = NEW(arena, struct op_charges, 1);
    charges->compute = NEW(arena, struct charge, list->count);
    charges->communication = NEW(arena, struct charge, list->count);
    int64_t *scratch = NEW(arena, int64_t, list->count);
    for (int label = 0; label < list->count; label++) {
        const struct strategy *strategy = list->at[label];
        charges->compute[label].seconds = compute_seconds(setup, instr, strategy);
        charges->communication[label] = (struct charge){strategy->seconds, strategy->steps.count};
        scratch[label] = scratch_bytes(strategy);
        if (scratch[label] > 0)
            charges->scratch = scratch;
    }
    return charges;
}

static void price_op(struct ledger *ledger, struct map *cache, const struct space *space,
                     const struct instr *instr)
{
    const struct setup *setup = space->setup;
    const struct member *member = &space->groups.members[instr->id];
    uint64_t key[] = {(uintptr_t)member->strategies, traffic_pattern(setup, instr)};
    void **slot = map_slot(cache, key, sizeof key);
    if (!*slot)
        *slot = op_charges_new(ledger->arena, setup, instr, member->strategies);
    const struct op_charges *charges = *slot;
    double weight = setup->weight[instr->region->id];
    ledger_charge(ledger, member->group, charges->compute, weight);
    ledger_charge(ledger, member->group, charges->communication,
                  instr->result_count ? weight * communication_share(setup, instr->results) : weight);
    if (space->with_memory && charges->scratch)
        PUSH(ledger->arena, ledger->problem->usages,
             (struct usage){member->group, instr->id, instr->id + 1, charges->scratch});
}

static void price_manual(struct ledger *ledger, const struct setup *setup, const struct instr *instr)
{
    struct instr_cost cost = manual_cost(ledger->arena, setup->mesh, instr);
    ledger_charge(ledger, FIXED_GROUP, &(struct charge){.seconds = instr_seconds(&cost)},
                  setup->weight[instr->region->id]);
}

/* Gathering a weight after its update and gathering it before its use take the same time. The first keeps the
 * gather out of the model's way, so a weight that is trained stays whole until the budget says otherwise. */
static void prefer_whole_weights(struct ledger *ledger, const struct space *space)
{
    const struct graph *graph = space->setup->graph;
    for (int i = 0; i < region_return(graph->entry)->operand_count; i++) {
        const struct value *tied = tied_input(graph, i);
        if (!tied || space->setup->roles[tied->id] != ROLE_WEIGHT)
            continue;
        struct stance weight = space->groups.values[tied->id];
        struct charge *charges = NEW(ledger->arena, struct charge, weight.list->count);
        for (int label = 0; label < weight.list->count; label++)
            charges[label].moves = spec_at(weight.list, label) == SPEC_WHOLE ? 0 : 2;
        ledger_charge(ledger, weight.group, charges, 1);
    }
}

static void price_ops(struct ledger *ledger, const struct space *space)
{
    struct map cache = {.arena = ledger->arena};
    EACH (group, space->groups.list)
        ledger_add_node(ledger, group->label_count);
    EACH (instr, space->setup->graph->instrs) {
        if (space->groups.members[(*instr)->id].strategies)
            price_op(ledger, &cache, space, *instr);
        else if ((*instr)->op == OP_MANUAL)
            price_manual(ledger, space->setup, *instr);
    }
}

/* A value that is made for each user is charged to one of them. */
static void charge_buffer(struct reshard_pricer *pricer, const struct value *value,
                          const struct demands *demands, struct lifetime lifetime)
{
    struct stance stance = pricer->space->groups.values[value->id];
    spec whole = SPEC_WHOLE;
    if (!stance.list && demands->list.count > 0)
        stance = demands->list.at[0].stance;
    if (is_scalar(value) || !stance.list)
        stance = (struct stance){FIXED_GROUP, spec_list_of(pricer->lists, value->shape, &whole, 1)};
    if (lifetime.start < lifetime.end)
        PUSH(pricer->arena, pricer->ledger->problem->usages,
             (struct usage){stance.group, lifetime.start, lifetime.end, stance.list->bytes});
}

static void price_values(struct ledger *ledger, struct space *space, struct menus *menus)
{
    struct arena *arena = ledger->arena;
    const struct setup *setup = space->setup;
    struct liveness liveness = space->with_memory
                                   ? liveness_analyse(arena, setup->graph, setup->fusion.storage)
                                   : (struct liveness){0};
    const struct demands *demands =
        demands_collect(arena, menus, &space->groups, space->with_memory ? &liveness : NULL);
    struct reshard_pricer pricer = {
        arena, space, menus->lists, ledger, {.arena = arena}, {.arena = arena}, {.arena = arena}};
    EACH (at, setup->graph->values) {
        const struct value *value = *at;
        if (setup->making[value->instr->id] == MADE_ONCE)
            price_reshards(&pricer, value, &demands[value->id]);
        if (liveness.owner && liveness.owner[value->id] == value)
            charge_buffer(&pricer, value, &demands[value->id], liveness.lifetime[value->id]);
    }
}

struct space *space_build(struct arena *arena, const struct setup *setup, bool with_memory, struct diag *diag)
{
    struct space *space = NEW(arena, struct space, 1);
    *space = (struct space){.setup = setup, .with_memory = with_memory};
    struct lists lists = lists_new(arena, setup->mesh, setup->router);
    struct menus menus = menus_new(arena, setup, &lists);
    /* An op has few strategies on a grid, and each may change the layout. */
    if (!groups_form(&menus, !mesh_is_grid(setup->mesh), &space->groups, diag))
        return NULL;
    bool limited = with_memory && setup->options->budget != NO_BUDGET;
    space->problem =
        (struct problem){.name = setup->graph->name, .limit = limited ? setup->options->budget : NO_LIMIT};
    space->ledger = (struct ledger){.arena = arena, .problem = &space->problem};
    price_ops(&space->ledger, space);
    price_values(&space->ledger, space, &menus);
    if (limited)
        prefer_whole_weights(&space->ledger, space);
    ledger_close(&space->ledger);
    return space;
}
