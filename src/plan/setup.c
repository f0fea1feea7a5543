#include "shardplan/plan/setup.h"

#include <inttypes.h>

#include "shardplan/analysis/batch.h"
#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/sums.h"
#include "shardplan/analysis/trips.h"
#include "shardplan/base/map.h"
#include "shardplan/sharding/layout.h"

/* The last request that names the loop, else the last one for any loop; `matched` is by request. */
static const struct trip_request *requested_trips(const struct options *options, const struct instr *loop,
                                                  bool exact, bool *matched)
{
    const struct trip_request *named = NULL, *general = NULL;
    EACH (request, options->trips) {
        if (request->match && !glob_matches(request->match, loop->name))
            continue;
        matched[request - options->trips.at] = true;
        *(request->match ? &named : &general) = request;
    }
    return named ? named : exact ? NULL : general;
}

static int64_t count_trips(const struct options *options, const struct instr *loop, bool *matched,
                           struct diag *diag)
{
    struct trips trips = loop_trips(loop);
    const struct trip_request *request = requested_trips(options, loop, trips.kind == TRIPS_EXACT, matched);
    if (request)
        return request->trips;
    if (trips.kind == TRIPS_AT_MOST)
        diag_warn(diag, "trip-count", loop->name,
                  "loop '%s' may end early; its bound of %" PRId64
                  " trips is assumed (--trip-count sets another)",
                  loop->name, trips.count);
    if (trips.kind == TRIPS_UNKNOWN)
        diag_warn(diag, "trip-count", loop->name,
                  "the trip count of loop '%s' is not known; 1 is assumed (--trip-count sets another)",
                  loop->name);
    return trips.count;
}

static bool all_trips_matched(const struct options *options, const bool *matched, struct diag *diag)
{
    for (int i = 0; i < options->trips.count; i++)
        if (options->trips.at[i].match && !matched[i])
            return diag_error(diag, (struct place){.file = "--trip-count"}, "no loop is named '%s'",
                              options->trips.at[i].match) ||
                   diag_hint(diag, "a loop has the name of its while instruction; a bare number is for every "
                                   "loop whose count is not known");
    return true;
}

static bool weigh_regions(struct arena *arena, struct setup *setup, struct diag *diag)
{
    const struct graph *graph = setup->graph;
    int64_t *trips = NEW(arena, int64_t, graph->regions.count);
    double *weight = NEW(arena, double, graph->regions.count);
    bool *matched = NEW(arena, bool, setup->options->trips.count);
    trips[0] = 1;
    weight[0] = 1;
    EACH (at, graph->instrs) {
        const struct instr *owner = *at;
        int64_t count = owner->op == OP_WHILE ? count_trips(setup->options, owner, matched, diag) : 1;
        int outer = owner->region->id;
        if ((double)count * (double)trips[outer] > MOST_TRIPS)
            return diag_error(diag, owner->place, "loop '%s' runs more than %.0e times a step", owner->name,
                              MOST_TRIPS) ||
                   diag_hint(diag, "give its usual count with --trip-count '%s=N'", owner->name);
        for (int i = 0; i < owner->region_count; i++) {
            trips[owner->regions[i]->id] = trips[outer] * count;
            weight[owner->regions[i]->id] =
                owner->op == OP_WHILE ? weight[outer] * (double)count : weight[outer] / owner->region_count;
        }
    }
    setup->trips = trips;
    setup->weight = weight;
    return all_trips_matched(setup->options, matched, diag);
}

const struct region *rarest_region(const struct setup *setup, const struct region *inner,
                                   const struct region *outer)
{
    const struct region *rarest = inner;
    while (inner != outer) {
        inner = region_parent(inner);
        if (setup->weight[inner->id] < setup->weight[rarest->id])
            rarest = inner;
    }
    return rarest;
}

static bool has_array(const struct instr *instr)
{
    bool any = false;
    for (int i = 0; i < instr->operand_count; i++)
        any |= !is_scalar(instr->operands[i]);
    for (int i = 0; i < instr->result_count; i++)
        any |= !is_scalar(&instr->results[i]);
    return any;
}

/* Warns once of each kind of op that has no rule. */
static const struct rule **find_rules(struct arena *arena, const struct setup *setup, struct diag *diag)
{
    const struct rule **rules = NEW(arena, const struct rule *, setup->graph->instrs.count);
    struct map warned = {.arena = arena};
    EACH (at, setup->graph->instrs) {
        struct instr *instr = *at;
        if (instr->region_count > 0 || instr->op == OP_RETURN)
            continue;
        rules[instr->id] = catalog_rule(setup->catalog, instr);
        if (rules[instr->id]->known || !has_array(instr) || map_find(&warned, instr_op_name(instr)))
            continue;
        map_put(&warned, instr_op_name(instr), instr);
        diag_warn(diag, "no-rule", instr->result_count ? instr->results[0].name : instr->name,
                  "%s '%s' has no sharding rule, so its operands and results are kept whole%s",
                  instr->op == OP_CUSTOM_CALL ? "custom call" : "op", instr_op_name(instr),
                  instr->op == OP_CUSTOM_CALL ? " (a pins file can give it one)" : "");
    }
    return rules;
}

static bool name_batch_inputs(const struct setup *setup, bool *named, struct diag *diag)
{
    const struct region *entry = setup->graph->entry;
    EACH (glob, setup->options->batch_inputs) {
        bool any = false;
        for (int i = 0; i < entry->parameter_count; i++)
            if (region_parameter(entry, i)->shape.rank > 0 &&
                value_matches(*glob, region_parameter(entry, i)))
                any = named[i] = true;
        if (!any)
            return diag_error(diag, (struct place){.file = "--batch-input"},
                              "'%s' matches no array parameter", *glob) ||
                   diag_hint(diag,
                             "a plan's \"inputs\" lists their names and labels; only * and ? are special");
    }
    return true;
}

static bool has_role(const struct setup *setup, enum role role)
{
    for (int id = 0; id < setup->graph->values.count; id++)
        if (setup->roles[id] == role)
            return true;
    return false;
}

/* An option that finds nothing to act on would otherwise pass in silence. */
static void warn_of_idle_options(const struct setup *setup, struct diag *diag)
{
    const struct options *options = setup->options;
    const struct region *entry = setup->graph->entry;
    bool has_batch = false;
    for (int i = 0; i < entry->parameter_count && options->batch_axes; i++) {
        const struct value *input = region_parameter(entry, i);
        int dimension = setup->batch_dimension[input->id];
        int devices = mesh_group_size(setup->mesh, options->batch_axes);
        has_batch |= dimension >= 0;
        if (dimension >= 0 && input->shape.size[dimension] % devices && !options->uneven_io)
            diag_warn(diag, "uneven-batch", input->name,
                      "the batch of '%s' (%" PRId64
                      ") does not divide by %d, so it arrives unsplit (--uneven-io allows it)",
                      input->name, input->shape.size[dimension], devices);
    }
    if (options->batch_axes && !has_batch)
        diag_warn(diag, "no-batch", NULL, "--batch-axis found no batch (--batch-input names it)");
    if (options->zero == 1 && !has_role(setup, ROLE_OPTIMIZER_STATE))
        diag_warn(diag, "no-optimizer-state", NULL,
                  "--zero 1 found no optimizer state (it must be donated, or tied with --tie)");
    if ((options->zero == 2 || options->micro_batches > 1) && !has_role(setup, ROLE_GRADIENT))
        diag_warn(diag, "no-gradient", NULL,
                  "%s found no gradient (--batch-input names the batch that they sum over)",
                  options->zero == 2 ? "--zero 2" : "--micro-batches");
}

static bool find_roles(struct arena *arena, struct setup *setup, struct diag *diag)
{
    const struct graph *graph = setup->graph;
    bool *named = setup->options->batch_inputs.count ? NEW(arena, bool, graph->entry->parameter_count) : NULL;
    if (named && !name_batch_inputs(setup, named, diag))
        return false;
    setup->batch_dimension =
        batch_analyse(arena, graph, find_rules(arena, setup, diag), setup->making, named);
    setup->roles = roles_analyse(arena, graph, setup->batch_dimension);
    warn_of_idle_options(setup, diag);
    return true;
}

static void find_storage(struct arena *arena, struct setup *setup)
{
    const struct graph *graph = setup->graph;
    bool *pinned = NEW(arena, bool, graph->values.count);
    for (int id = 0; id < graph->values.count; id++)
        pinned[id] = setup->pins.values[id] != NULL;
    setup->making = making_analyse(arena, graph, pinned);
    setup->may_be_partial = setup->options->merge_reductions
                                ? sums_analyse(arena, graph, setup->making, pinned)
                                : NEW(arena, bool, graph->values.count);
    setup->storage = fusion_analyse(arena, graph, setup->making, NULL, !mesh_is_grid(setup->mesh));
    bool *in_memory = NEW(arena, bool, graph->values.count);
    EACH (at, graph->values) {
        const struct value *value = *at;
        enum storage storage = setup->storage[value->id];
        in_memory[value->id] = storage == STORAGE_VIEW ? in_memory[value->instr->operands[value->index]->id]
                                                       : storage == STORAGE_BUFFER;
    }
    setup->in_memory = in_memory;
}

static bool pin_is_uneven(const struct setup *setup, const struct value *value, const struct pin *pin)
{
    return pin && !spec_is_even(setup->mesh, value->shape, pin->spec);
}

/* An uneven pin on either end of a tie frees both ends. */
static void find_uneven_io(struct arena *arena, struct setup *setup)
{
    const struct graph *graph = setup->graph;
    const struct instr *end = region_return(graph->entry);
    bool *inputs = NEW(arena, bool, graph->entry->parameter_count),
         *outputs = NEW(arena, bool, end->operand_count);
    bool all = setup->options->uneven_io || mesh_is_grid(setup->mesh);
    for (int i = 0; i < graph->entry->parameter_count; i++) {
        const struct value *input = region_parameter(graph->entry, i);
        inputs[i] = all || pin_is_uneven(setup, input, setup->pins.values[input->id]);
    }
    for (int i = 0; i < end->operand_count; i++) {
        const struct value *output = end->operands[i];
        outputs[i] = all || pin_is_uneven(setup, output, setup->pins.outputs[i]) ||
                     pin_is_uneven(setup, output, setup->pins.values[output->id]);
        if (graph->outputs[i].tied >= 0)
            inputs[graph->outputs[i].tied] |= outputs[i];
    }
    for (int i = 0; i < end->operand_count; i++)
        outputs[i] |= graph->outputs[i].tied >= 0 && inputs[graph->outputs[i].tied];
    setup->uneven_inputs = inputs;
    setup->uneven_outputs = outputs;
}

static bool pins_are_layouts(const struct setup *setup, struct diag *diag)
{
    for (int id = 0; id < setup->graph->values.count && mesh_is_grid(setup->mesh); id++) {
        const struct value *value = setup->graph->values.at[id];
        const struct pin *pin = setup->pins.values[id];
        if (pin && !pin->open && layout_of(setup->mesh, value->shape, pin->spec) == LAYOUT_NONE)
            return diag_error(diag, pin->place, "'%s' cannot be %s on a grid of cores", value->name,
                              pin->text) ||
                   diag_hint(
                       diag,
                       "the layouts are height [x*y,-], width [-,x*y], block [x,y] and interleaved [-,-]");
    }
    return true;
}

struct setup *setup_new(struct arena *arena, struct graph *graph, const struct mesh *mesh,
                        const struct options *options, struct diag *diag)
{
    struct setup *setup = NEW(arena, struct setup, 1);
    *setup = (struct setup){.graph = graph, .mesh = mesh, .options = options};
    if (!pins_bind(arena, graph, mesh, options, &setup->pins, diag) || !pins_are_layouts(setup, diag) ||
        !weigh_regions(arena, setup, diag))
        return NULL;
    setup->router = router_new(arena, mesh, options);
    setup->catalog = catalog_new(arena, graph, mesh, options);
    find_storage(arena, setup);
    find_uneven_io(arena, setup);
    return find_roles(arena, setup, diag) ? setup : NULL;
}
