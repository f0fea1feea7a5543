/* Pins and even splits are musts. The other wishes keep the strategies that come nearest to them, so that
 * they hold wherever an op's rule allows and never leave it without a strategy. */
#include "shardplan/space/menu.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/plan/forced.h"

enum wish_kind {
    WISH_PIN,
    WISH_EVEN,
    WISH_BATCH, /* the batch axis splits `dimension`; counted over all the arrays of an op */
    WISH_SPLIT, /* by the batch axis if there is one, else into as many tiles as can be */
    WISH_NOT_WHOLE,
    WISH_WHOLE,
    WISH_KIND_COUNT
};

/* Part of a cache key, so it has no padding. */
struct wish {
    int32_t kind;
    int32_t array; /* an operand, or the operand count plus a result */
    int32_t dimension;
    spec spec;
    uint32_t open, replicated;
};

struct order {
    struct menus *menus;
    int operand_count;
    const struct value *results; /* an op's, or the lone value */
    VEC(struct wish) wishes;
};

struct menus menus_new(struct arena *arena, const struct setup *setup, struct lists *lists)
{
    const struct graph *graph = setup->graph;
    int inputs = graph->entry->parameter_count, outputs = region_return(graph->entry)->operand_count;
    int *first = NEW(arena, int, inputs), *next = NEW(arena, int, outputs);
    for (int i = 0; i < inputs; i++)
        first[i] = -1;
    for (int i = 0; i < outputs; i++) {
        if (graph->outputs[i].tied >= 0) {
            next[i] = first[graph->outputs[i].tied];
            first[graph->outputs[i].tied] = i;
        }
    }
    return (struct menus){arena, setup, lists, {.arena = arena}, {.arena = arena}, first, next};
}

static void wish(struct order *order, enum wish_kind kind, int array, int dimension)
{
    PUSH(order->menus->arena, order->wishes,
         (struct wish){.kind = (int32_t)kind, .array = array, .dimension = dimension});
}

static void wish_pin(struct order *order, int array, const struct pin *pin)
{
    if (pin)
        PUSH(order->menus->arena, order->wishes,
             (struct wish){WISH_PIN, array, 0, pin->spec, pin->open, pin->replicated});
}

static void wish_batch(struct order *order, int array, const struct value *value)
{
    const struct setup *setup = order->menus->setup;
    if (setup->options->batch_axes & mesh_split_axes(setup->mesh) && setup->batch_dimension[value->id] >= 0)
        wish(order, WISH_BATCH, array, setup->batch_dimension[value->id]);
}

static bool becomes_optimizer_state(const struct setup *setup, const struct value *value)
{
    const struct graph *graph = setup->graph;
    EACH (use, value->uses) {
        const struct value *tied =
            use->instr == region_return(graph->entry) ? tied_input(graph, use->operand) : NULL;
        if (tied && setup->roles[tied->id] == ROLE_OPTIMIZER_STATE)
            return true;
    }
    return false;
}

/* The new optimizer state is split like the old, or its update would follow a whole gradient and gather the
 * old. A loop holds gradients in the slots that stack or accumulate them. */
static bool zero_splits(const struct setup *setup, const struct value *value)
{
    enum role role = setup->roles[value->id];
    int stage = setup->options->zero;
    bool holds_gradient = role == ROLE_GRADIENT || (role == ROLE_UPDATE && value->instr->op == OP_WHILE);
    return (stage >= 1 && (role == ROLE_OPTIMIZER_STATE || becomes_optimizer_state(setup, value))) ||
           (stage >= 2 && holds_gradient) || (stage >= 3 && role == ROLE_WEIGHT);
}

static void wish_result(struct order *order, const struct value *value, int array)
{
    const struct setup *setup = order->menus->setup;
    wish_pin(order, array, setup->pins.values[value->id]);
    wish_batch(order, array, value);
    if (zero_splits(setup, value))
        wish(order, WISH_SPLIT, array, 0);
}

/* How well a strategy meets a wish; negative if it breaks a must. */
static int grade(const struct order *order, const struct wish *wish, const struct strategy *strategy)
{
    const struct setup *setup = order->menus->setup;
    unsigned batch_axes = setup->options->batch_axes & mesh_split_axes(setup->mesh);
    spec s = wish->array < order->operand_count ? strategy->operands[wish->array]
                                                : strategy->results[wish->array - order->operand_count];
    switch (wish->kind) {
    case WISH_PIN:
        return pin_allows(
                   &(struct pin){.spec = wish->spec, .open = wish->open, .replicated = wish->replicated}, s)
                   ? 0
                   : -1;
    case WISH_EVEN:
        return spec_is_even(setup->mesh, order->results->shape, s) ? 0 : -1;
    case WISH_BATCH:
        return spec_dimension_of(s, __builtin_ctz(batch_axes)) == wish->dimension;
    case WISH_SPLIT:
        /* An input could not stay split like that. */
        if (!setup->options->uneven_io &&
            !spec_is_even(setup->mesh, order->results[wish->array - order->operand_count].shape, s))
            return 0;
        return batch_axes ? (spec_used(s) & batch_axes) != 0 : mesh_group_size(setup->mesh, spec_used(s));
    default:
        return (spec_used(s) == 0) == (wish->kind == WISH_WHOLE);
    }
}

static int total_grade(const struct order *order, enum wish_kind kind, const struct strategy *strategy)
{
    int total = 0;
    EACH (wish, order->wishes)
        if (wish->kind == (int32_t)kind)
            total += grade(order, wish, strategy);
    return total;
}

/* Keeps the best by each kind of wish in turn. */
static int keep_best(const struct order *order, const struct strategy **at, int count)
{
    for (enum wish_kind kind = 0; kind < WISH_KIND_COUNT && order->wishes.count > 0; kind++) {
        int best = 0, kept = 0;
        for (int i = 0; i < count; i++)
            best = MAX(best, total_grade(order, kind, at[i]));
        for (int i = 0; i < count; i++)
            if (total_grade(order, kind, at[i]) == best)
                at[kept++] = at[i];
        count = kept;
    }
    return count;
}

static const struct strategy **pointers_to(struct arena *arena, const struct strategies *all)
{
    const struct strategy **at = NEW(arena, const struct strategy *, all->count);
    for (int i = 0; i < all->count; i++)
        at[i] = &all->at[i];
    return at;
}

static void **cache_slot(const struct order *order, const void *owner, const void *type)
{
    struct map *cache = &order->menus->by_wishes;
    const void *key[] = {
        owner, type, map_intern(cache, order->wishes.at, (size_t)order->wishes.count * sizeof(struct wish))};
    return map_slot(cache, key, sizeof key);
}

static unsigned extras_of(const struct setup *setup, const struct instr *instr, bool leads)
{
    unsigned extras = leads ? WITH_SCATTER : 0;
    if (!leads || setup->pins.any_order)
        extras |= WITH_ANY_ORDER;
    if (instr->result_count > 0 && setup->may_be_partial[instr->results[0].id])
        extras |= WITH_PARTIAL_RESULT;
    if (instr->operand_count > 0 && setup->may_be_partial[instr->operands[0]->id])
        extras |= WITH_PARTIAL_OPERANDS;
    return extras;
}

static const struct strategy_list *list_of_best(const struct order *order, const struct instr *instr,
                                                const struct strategy **at, int count)
{
    count = keep_best(order, at, count);
    return count ? strategy_list_new(order->menus->lists, instr, at, count) : NULL;
}

static const struct strategy_list *list_of_forced(const struct order *order, const struct instr *instr)
{
    struct forced_strategy *forced = NULL;
    int count = forced_strategies(order->menus->arena, order->menus->setup, instr, &forced);
    const struct strategy **at = NEW(order->menus->arena, const struct strategy *, count);
    for (int i = 0; i < count; i++)
        at[i] = &forced[i].whole;
    return list_of_best(order, instr, at, count);
}

const struct strategy_list *menu_of_op(struct menus *menus, const struct instr *instr, bool leads)
{
    struct order order = {.menus = menus, .operand_count = instr->operand_count, .results = instr->results};
    for (int i = 0; i < instr->operand_count; i++)
        wish_batch(&order, i, instr->operands[i]);
    for (int i = 0; i < instr->result_count; i++)
        wish_result(&order, &instr->results[i], instr->operand_count + i);
    struct catalog *catalog = menus->setup->catalog;
    unsigned extras = extras_of(menus->setup, instr, leads);
    const struct strategies *all = catalog_strategies(catalog, instr, extras);
    void **slot = cache_slot(&order, all, NULL);
    if (!*slot)
        *slot = (void *)list_of_best(&order, instr, pointers_to(menus->arena, all), all->count);
    if (!*slot) {
        all = catalog_strategies(catalog, instr, extras | WITH_ANY_ORDER);
        *slot = (void *)list_of_best(&order, instr, pointers_to(menus->arena, all), all->count);
    }
    if (!*slot)
        *slot = (void *)list_of_forced(&order, instr);
    return *slot;
}

static const struct spec_list *list_of_specs(const struct order *order, const struct strategies *all)
{
    struct arena *arena = order->menus->arena;
    VEC(const struct strategy *) offered = {0};
    EACH (strategy, *all)
        PUSH(arena, offered, strategy);
    /* A pin may name a spec that the catalog does not think worth listing. */
    EACH (wish, order->wishes)
        if (wish->kind == WISH_PIN)
            PUSH(arena, offered, COPY(arena, struct strategy, &(struct strategy){.results = &wish->spec}, 1));
    int count = keep_best(order, offered.at, offered.count);
    spec *specs = NEW(arena, spec, count);
    for (int i = 0; i < count; i++)
        specs[i] = offered.at[i]->results[0];
    const struct spec_set *set = spec_set_of(order->menus->lists, order->results->shape, specs, count);
    return count ? spec_list_of(order->menus->lists, order->results->shape, set->specs, set->count) : NULL;
}

static const struct spec_list *serve_specs(const struct order *order)
{
    const struct setup *setup = order->menus->setup;
    const struct strategies *all =
        catalog_specs(setup->catalog, order->results->shape, setup->pins.any_order ? WITH_ANY_ORDER : 0);
    void **slot = cache_slot(order, all, order->results->shape.type);
    if (!*slot)
        *slot = (void *)list_of_specs(order, all);
    return *slot;
}

/* On a grid of cores, arguments and results are in DRAM unless they are pinned. */
static void wish_boundary(struct order *order, bool may_be_uneven)
{
    if (mesh_is_grid(order->menus->setup->mesh))
        wish(order, WISH_WHOLE, 0, 0);
    else if (!may_be_uneven)
        wish(order, WISH_EVEN, 0, 0);
}

static void wish_input(struct order *order, int parameter)
{
    const struct menus *menus = order->menus;
    for (int output = menus->first_tied[parameter]; output >= 0; output = menus->next_tied[output])
        wish_pin(order, 0, menus->setup->pins.outputs[output]);
    wish_boundary(order, menus->setup->uneven_inputs[parameter]);
    if (menus->setup->options->no_replicated_parameters)
        wish(order, WISH_NOT_WHOLE, 0, 0);
}

const struct spec_list *menu_of_value(struct menus *menus, const struct value *value)
{
    const struct instr *instr = value->instr;
    struct order order = {.menus = menus, .results = value};
    wish_result(&order, value, 0);
    if (instr->op == OP_PARAMETER)
        wish_input(&order, instr->id);
    for (int i = 0; instr->op == OP_WHILE && i < instr->region_count; i++)
        wish_pin(&order, 0, menus->setup->pins.values[region_parameter(instr->regions[i], value->index)->id]);
    return serve_specs(&order);
}

const struct spec_list *menu_of_output(struct menus *menus, int output)
{
    const struct value *value = region_return(menus->setup->graph->entry)->operands[output];
    struct order order = {.menus = menus, .results = value};
    wish_pin(&order, 0, menus->setup->pins.outputs[output]);
    wish_batch(&order, 0, value);
    wish_boundary(&order, menus->setup->uneven_outputs[output]);
    return serve_specs(&order);
}

/* One of the best specs for an input or a gradient; false if the pins leave none. */
static bool best_spec(struct menus *menus, const struct value *value, spec *best)
{
    const struct spec_list *specs = NULL;
    if (value->instr->op == OP_PARAMETER) {
        specs = menu_of_value(menus, value);
    } else {
        const struct strategy_list *strategies = menu_of_op(menus, value->instr, true);
        specs = strategies ? strategies->results[value->index] : NULL;
    }
    *best = specs ? spec_at(specs, 0) : SPEC_WHOLE;
    return specs != NULL;
}

const char *menu_broken_option(struct menus *menus, const struct value *value, spec s)
{
    static const char *const options[WISH_KIND_COUNT] = {[WISH_BATCH] = "--batch-axis",
                                                         [WISH_SPLIT] = "--zero",
                                                         [WISH_NOT_WHOLE] = "--no-replicated-parameters"};
    struct order order = {.menus = menus, .results = value};
    wish_result(&order, value, 0);
    if (value->instr->op == OP_PARAMETER)
        wish_input(&order, value->instr->id);
    spec best;
    EACH (wish, order.wishes)
        if (options[wish->kind] && best_spec(menus, value, &best) &&
            grade(&order, wish, &(struct strategy){.results = &s}) <
                grade(&order, wish, &(struct strategy){.results = &best}))
            return options[wish->kind];
    return NULL;
}
