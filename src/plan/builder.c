/* Builds a plan in schedule order. */
#include "shardplan/plan/plan.h"

struct plan_builder {
    struct arena *arena;
    const struct setup *setup;
    struct graph *graph;
    struct region *current;
    struct region **twins; /* by region id of the input graph */
    VEC(spec) specs;       /* by the id that a value has until the graph is indexed */
    VEC(struct value *) values;
};

const struct value *reshard_source(const struct value *value)
{
    while (value->instr->op == OP_RESHARD)
        value = value->instr->operands[0];
    return value;
}

const struct value *value_origin(const struct value *value)
{
    value = reshard_source(value);
    return &value->instr->origin->results[value->index];
}

int64_t value_bytes(const struct plan *plan, const struct value *value)
{
    return value->on_host ? 0 : shard_bytes(plan->setup->mesh, value->shape, plan->specs[value->id]);
}

static struct region *add_twin(struct plan_builder *builder, const struct region *origin, struct instr *owner)
{
    struct region *twin = region_new(builder->arena, origin->name, owner);
    builder->twins[origin->id] = twin;
    builder->current = twin;
    return twin;
}

struct plan_builder *builder_new(struct arena *arena, const struct setup *setup)
{
    struct plan_builder *builder = NEW(arena, struct plan_builder, 1);
    builder->arena = arena;
    builder->setup = setup;
    builder->twins = NEW(arena, struct region *, setup->graph->regions.count);
    struct graph *graph = builder->graph = COPY(arena, struct graph, setup->graph, 1);
    graph->entry = add_twin(builder, setup->graph->entry, NULL);
    return builder;
}

static void add_value(struct plan_builder *builder, struct value *value, spec s)
{
    value->id = builder->specs.count;
    PUSH(builder->arena, builder->specs, s);
    PUSH(builder->arena, builder->values, value);
}

struct instr *builder_copy(struct plan_builder *builder, const struct instr *origin, int clone,
                           const spec *results)
{
    struct instr *instr = instr_copy(builder->arena, origin);
    instr->origin = origin;
    instr->clone = clone;
    if (clone)
        instr->name = arena_printf(builder->arena, "%s~%d", origin->name, clone);
    for (int i = 0; i < instr->result_count; i++) {
        struct value *value = &instr->results[i];
        if (clone)
            value->name = arena_printf(builder->arena, "%s~%d", value->name, clone);
        add_value(builder, value, results[i]);
    }
    return instr;
}

void builder_enter(struct plan_builder *builder, struct instr *owner, int region)
{
    const struct region *origin = owner->origin->regions[region];
    owner->region = builder->current;
    owner->regions[region] = add_twin(builder, origin, owner);
}

void builder_leave(struct plan_builder *builder)
{
    builder->current = region_parent(builder->current);
}

void builder_place(struct plan_builder *builder, struct instr *instr)
{
    region_append(builder->arena, builder->current, instr);
}

struct value *builder_step(struct plan_builder *builder, struct value *from, spec to,
                           const struct region *where)
{
    struct instr *step = instr_new(builder->arena, OP_RESHARD, 1, 1);
    step->origin = NULL;
    step->name = from->instr->name;
    step->operands[0] = from;
    step->results[0].shape = from->shape;
    step->results[0].name = from->name;
    add_value(builder, &step->results[0], to);
    region_append(builder->arena, builder->twins[where->id], step);
    return &step->results[0];
}

spec builder_spec(const struct plan_builder *builder, const struct value *value)
{
    return builder->specs.at[value->id];
}

struct plan *builder_finish(struct plan_builder *builder)
{
    struct arena *arena = builder->arena;
    const struct graph *input = builder->setup->graph;
    graph_index(arena, builder->graph);
    spec *specs = NEW(arena, spec, builder->graph->values.count);
    for (int i = 0; i < builder->values.count; i++)
        specs[builder->values.at[i]->id] = builder->specs.at[i];
    const struct region **origins = NEW(arena, const struct region *, input->regions.count);
    for (int i = 0; i < input->regions.count; i++)
        origins[builder->twins[i]->id] = input->regions.at[i];
    struct plan *plan = NEW(arena, struct plan, 1);
    *plan = (struct plan){builder->setup, builder->graph, specs, origins};
    return plan;
}
