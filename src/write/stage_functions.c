/* What a function reads from another becomes a buffer. An op that the evaluator counts as fused is made again
 * by each function that reads it, so that it takes no memory while micro-batches wait. */
#include "shardplan/write/stage_functions.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/yields.h"
#include "shardplan/base/map.h"
#include "shardplan/transform/copy.h"
#include "shardplan/transform/make.h"
#include "shardplan/write/export.h"

struct draft {
    struct written_function *written;
    struct graph *graph;
    struct region ops;
    struct map twins; /* by value of the stage */
    struct value_list returned;
};

struct divider {
    struct arena *arena;
    const struct plan *plan;
    const struct instr *loop;
    const int *function_of;
    struct draft *drafts;
    struct copier copier;
    struct map specs;  /* by value of a function */
    spec *travels_in;  /* by value id: its own spec, but for a transfer */
    bool *is_returned; /* by value id */
    int *last_reader;  /* by parameter */
    struct written_stage out;
};

static void set_spec(struct divider *s, const struct value *value, spec with)
{
    *map_slot(&s->specs, &value, sizeof(struct value *)) = COPY(s->arena, spec, &with, 1);
}

/* JAX passes no array whose split is uneven, so such a dimension crosses whole. */
static spec spec_at_port(const struct divider *s, const struct value *value)
{
    const struct mesh *mesh = s->plan->setup->mesh;
    spec held = s->travels_in[value->id], even = held;
    for (int axis = 0; axis < mesh->rank; axis++) {
        int d = spec_dimension_of(held, axis);
        if (d >= 0 && value->shape.size[d] % spec_tiles(mesh, held, d))
            even = spec_without(even, 1U << axis);
    }
    return even;
}

static struct port port_of(const struct divider *s, const struct value *value)
{
    value = slot_of(value);
    enum buffer_scope scope = value == s->loop->results     ? BUFFER_COUNTER
                              : value->instr->region->owner ? BUFFER_OF_MICRO_BATCH
                                                            : BUFFER_OF_STEP;
    return (struct port){value->id, scope, value, spec_at_port(s, value), false};
}

static bool is_made_again(const struct divider *s, const struct instr *instr)
{
    const struct setup *setup = s->plan->setup;
    const struct instr *origin = instr->origin;
    return origin && instr->result_count == 1 && !is_flow(instr) && instr->op != OP_PARAMETER &&
           !instr_has(instr, TRAIT_ONCE) &&
           (setup->cloning[origin->id] != NOT_CLONED ||
            setup->fusion.storage[origin->results->id] == STORAGE_FUSED);
}

static struct value **twin_slot(struct draft *draft, const struct value *value)
{
    return (struct value **)map_slot(&draft->twins, &value->id, sizeof value->id);
}

static struct value *value_in(struct divider *s, struct draft *draft, const struct value *value);

static void copy_specs(struct divider *s, const struct instr *from, const struct instr *to)
{
    for (int i = 0; i < from->result_count; i++)
        set_spec(s, &to->results[i], s->plan->specs[from->results[i].id]);
    for (int r = 0; r < from->region_count; r++)
        for (int i = 0; i < from->regions[r]->instrs.count; i++)
            copy_specs(s, from->regions[r]->instrs.at[i], to->regions[r]->instrs.at[i]);
}

static void copy_op(struct divider *s, struct draft *draft, const struct instr *instr)
{
    struct value_list reads = instr_reads(s->arena, instr);
    EACH (value, reads)
        value_in(s, draft, *value);
    EACH (value, reads)
        s->copier.twins[(*value)->id] = *twin_slot(draft, *value);
    struct instr *copy = copy_instr(&s->copier, instr, &draft->ops);
    copy_specs(s, instr, copy);
    for (int i = 0; i < instr->result_count; i++)
        *twin_slot(draft, &instr->results[i]) = &copy->results[i];
}

static void add_output(struct divider *s, int function, const struct value *value, struct port port)
{
    struct draft *draft = &s->drafts[function];
    struct value *twin = value_in(s, draft, value);
    if (port.spec != s->plan->specs[value->id]) {
        twin = make_op(maker_for(s->arena, &draft->ops, value), OP_RESHARD, value->shape, &twin, 1);
        set_spec(s, twin, port.spec);
    }
    PUSH(s->arena, draft->returned, twin);
    PUSH(s->arena, draft->written->outputs, port);
}

static struct value *add_input(struct divider *s, struct draft *draft, const struct value *value)
{
    const struct instr *instr = value->instr;
    struct port port = port_of(s, value);
    struct value *parameter = make_parameter(maker_for(s->arena, draft->graph->entry, value), value->shape);
    parameter->name = parameter->instr->name = port.value->name;
    parameter->label = value->label;
    set_spec(s, parameter, port.spec);
    PUSH(s->arena, draft->written->inputs, port);
    if (is_input(value))
        s->last_reader[instr->id] = MAX(s->last_reader[instr->id], (int)(draft - s->drafts));
    if (instr->op != OP_PARAMETER && instr->op != OP_RECEIVE && instr != s->loop &&
        !s->is_returned[value->id]) {
        s->is_returned[value->id] = true;
        add_output(s, s->function_of[instr->id], value, port);
    }
    return parameter;
}

static struct value *value_in(struct divider *s, struct draft *draft, const struct value *value)
{
    if (!*twin_slot(draft, value) && is_made_again(s, value->instr))
        copy_op(s, draft, value->instr);
    if (!*twin_slot(draft, value)) {
        struct value *parameter = add_input(s, draft, value);
        *twin_slot(draft, value) = parameter;
    }
    return *twin_slot(draft, value);
}

static void gather_received(struct divider *s, struct draft *draft, const struct value *value)
{
    struct value *parts = value_in(s, draft, value);
    struct value *gathered =
        make_op(maker_for(s->arena, &draft->ops, value), OP_RESHARD, value->shape, &parts, 1);
    set_spec(s, gathered, s->plan->specs[value->id]);
    *twin_slot(draft, value) = gathered;
}

/* The runner counts the micro-batches itself, so slot 0 is passed over. */
static void write_slots(struct divider *s, const struct instr *writer)
{
    for (int i = 1; i < writer->operand_count; i++) {
        const struct value *value = writer->operands[i];
        int function = writer == s->loop ? s->function_of[s->loop->id] - 1 : s->function_of[value->instr->id];
        add_output(s, function, value, port_of(s, &s->loop->results[i]));
    }
}

static void split_region(struct divider *s, const struct region *region)
{
    const struct instr *counting = region_return(s->loop->regions[WHILE_BODY])->operands[0]->instr;
    for (int i = region->parameter_count; i < region->instrs.count - 1; i++) {
        const struct instr *instr = region->instrs.at[i];
        int function = s->function_of[instr->id];
        if (instr == s->loop) {
            write_slots(s, instr);
            split_region(s, instr->regions[WHILE_BODY]);
            write_slots(s, region_return(instr->regions[WHILE_BODY]));
        } else if (instr->op == OP_SEND || instr->op == OP_RECEIVE) {
            PUSH(s->arena, s->out.transfers, port_of(s, instr->results));
            if (instr->op == OP_SEND)
                add_output(s, function, instr->operands[0], port_of(s, instr->results));
            else if (s->travels_in[instr->results->id] != s->plan->specs[instr->results->id])
                gather_received(s, &s->drafts[function], instr->results);
        } else if (instr->op != OP_YIELD && instr != counting && !is_made_again(s, instr)) {
            copy_op(s, &s->drafts[function], instr);
        }
    }
}

/* Returns, by result of the stage, the function that gives it. */
static const int *write_results(struct divider *s)
{
    const struct graph *graph = s->plan->graph;
    const struct instr *end = region_return(graph->entry);
    int *functions = NEW(s->arena, int, end->operand_count);
    for (int i = 0; i < graph->entry->parameter_count; i++)
        PUSH(s->arena, s->out.inputs, port_of(s, region_parameter(graph->entry, i)));
    for (int i = 0; i < end->operand_count; i++) {
        const struct instr *maker = end->operands[i]->instr;
        struct port port = port_of(s, end->operands[i]);
        port.buffer = graph->values.count + i;
        functions[i] = s->function_of[maker->id > s->loop->id ? maker->id : end->id];
        add_output(s, functions[i], end->operands[i], port);
        PUSH(s->arena, s->out.outputs, port);
    }
    return functions;
}

/* The output may take over the input's buffer, if the function has both. */
static void donate(struct draft *draft, int input_buffer, int output_buffer)
{
    struct written_function *written = draft->written;
    for (int i = 0; i < written->inputs.count; i++) {
        for (int o = 0; written->inputs.at[i].buffer == input_buffer && o < written->outputs.count; o++) {
            struct port *input = &written->inputs.at[i], output = written->outputs.at[o];
            if (output.buffer == output_buffer && !input->donated && input->spec == output.spec &&
                shape_equal(input->value->shape, output.value->shape)) {
                input->donated = draft->graph->inputs[i].donated = true;
                draft->graph->outputs[o].tied = i;
            }
        }
    }
}

static void close_function(struct divider *s, struct draft *draft)
{
    struct graph *graph = draft->graph;
    struct instr *end = make_instr((struct maker){s->arena, NULL, graph->name, NULL}, OP_RETURN, 0, 0);
    end->operands = draft->returned.at;
    end->operand_count = draft->returned.count;
    EACH (instr, draft->ops.instrs)
        region_append(s->arena, graph->entry, *instr);
    region_append(s->arena, graph->entry, end);
    graph_index(s->arena, graph);
    graph->inputs = NEW(s->arena, struct input, graph->entry->parameter_count);
    graph->outputs = NEW(s->arena, struct output, end->operand_count);
    for (int i = 0; i < end->operand_count; i++)
        graph->outputs[i].tied = -1;
    EACH (output, draft->written->outputs)
        donate(draft, output->buffer, output->buffer);
    spec *specs = NEW(s->arena, spec, graph->values.count);
    EACH (value, graph->values)
        specs[(*value)->id] = *(const spec *)map_get(&s->specs, value, sizeof(struct value *));
    struct setup *setup = COPY(s->arena, struct setup, s->plan->setup, 1);
    setup->graph = graph;
    draft->written->plan = COPY(s->arena, struct plan, &((struct plan){setup, graph, specs, NULL}), 1);
}

const struct value *partial_between_functions(struct arena *arena, const struct plan *plan)
{
    const int *functions = functions_of_ops(arena, plan->graph);
    const struct instr *loop = stage_loop(plan->graph);
    EACH (at, plan->graph->values) {
        const struct value *value = *at;
        for (int i = 0; spec_partial(plan->specs[value->id]) && i < value->uses.count; i++)
            if (value->instr == loop || functions[value->uses.at[i].instr->id] != functions[value->instr->id])
                return value;
    }
    return NULL;
}

/* Each op then reduces its own result, which gives the same values. */
static const struct plan *without_partial_sums(struct arena *arena, const struct plan *plan)
{
    struct plan *finished = COPY(arena, struct plan, plan, 1);
    spec *specs = NEW(arena, spec, plan->graph->values.count);
    for (int id = 0; id < plan->graph->values.count; id++)
        specs[id] = spec_without(plan->specs[id], spec_partial(plan->specs[id]));
    finished->specs = specs;
    return finished;
}

const char *function_name(struct arena *arena, const struct pipeline *pipeline, int function)
{
    const struct stage_function *all = pipeline->graphs.functions.at, own = all[function];
    int alike = 0, number = 0;
    EACH (other, pipeline->graphs.stages[own.stage].functions) {
        alike += all[*other].pass == own.pass;
        number += all[*other].pass == own.pass && all[*other].index < own.index;
    }
    return arena_printf(arena, alike > 1 ? "stage%d_%s%d" : "stage%d_%s", own.stage,
                        stage_pass_names[own.pass], number);
}

struct written_stage stage_functions(struct arena *arena, const struct pipeline_outcome *planned, int stage,
                                     const struct plan *plan)
{
    const struct pipeline *pipeline = &planned->pipeline;
    const struct stage_graph *own = &pipeline->graphs.stages[stage];
    plan =
        plan_export(arena, partial_between_functions(arena, plan) ? without_partial_sums(arena, plan) : plan);
    const struct graph *graph = plan->graph;
    struct divider s = {arena,
                        plan,
                        stage_loop(graph),
                        functions_of_ops(arena, graph),
                        NEW(arena, struct draft, own->functions.count),
                        copier_new(arena, graph),
                        {.arena = arena},
                        COPY(arena, spec, plan->specs, graph->values.count),
                        NEW(arena, bool, graph->values.count),
                        NEW(arena, int, graph->entry->parameter_count),
                        {.functions = NEW(arena, struct written_function, own->functions.count)}};
    for (int i = 0; i < own->functions.count; i++) {
        s.drafts[i] =
            (struct draft){&s.out.functions[i], graph_like(arena, graph), .twins = {.arena = arena}};
        s.drafts[i].graph->name = s.drafts[i].graph->entry->name = s.out.functions[i].name =
            function_name(arena, pipeline, own->functions.at[i]);
    }
    struct value_list ports = stage_ports(arena, graph);
    for (int i = 0; i < ports.count; i++)
        s.travels_in[ports.at[i]->id] = planned->cost.specs[own->transfers.at[i]];
    split_region(&s, graph->entry);
    const int *writers = write_results(&s);
    for (int i = 0; i < own->functions.count; i++)
        close_function(&s, &s.drafts[i]);
    for (int i = 0; i < s.out.outputs.count; i++) {
        int tied = graph->outputs[i].tied;
        if (tied >= 0 && graph->inputs[tied].donated && s.last_reader[tied] == writers[i])
            donate(&s.drafts[writers[i]], s.out.inputs.at[tied].buffer, s.out.outputs.at[i].buffer);
    }
    return s.out;
}
