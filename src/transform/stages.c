/* Lays the drafts of each stage's functions end to end, and gives its graph a signature. */
#include "shardplan/transform/make.h"
#include "shardplan/transform/stage_drafts.h"

static void move_ops(struct arena *arena, const struct region *from, struct region *to)
{
    EACH (instr, from->instrs)
        region_append(arena, to, *instr);
}

static void append_function(struct cutter *c, struct function_draft *function)
{
    struct stage_function is = function->is;
    struct stage_draft *stage = &c->stages[is.stage];
    struct stage_graph *out = &c->out.stages[is.stage];
    if (!function->receives.instrs.count && !function->ops.instrs.count && !function->sends.instrs.count &&
        !function->outputs.count)
        return;
    struct region *region = pass_repeats(is.pass) ? stage->loop->regions[WHILE_BODY] : stage->entry;
    move_ops(c->arena, &function->receives, region);
    move_ops(c->arena, &function->ops, region);
    move_ops(c->arena, &function->sends, region);
    struct instr *yield =
        make_instr((struct maker){c->arena, region, stage_pass_names[is.pass], NULL}, OP_YIELD, 0, 0);
    yield->has_side_effect = true;
    if (pass_repeats(is.pass))
        attr_set(c->arena, yield, ATTR_DIRECTION, (const int64_t[]){is.pass - STAGE_FORWARD}, 1);
    region_append(c->arena, region, yield);
    EACH (transfer, function->received)
        PUSH(c->arena, out->transfers, *transfer);
    EACH (transfer, function->sent)
        PUSH(c->arena, out->transfers, *transfer);
    function->number = c->out.functions.count;
    PUSH(c->arena, out->functions, function->number);
    PUSH(c->arena, c->out.functions, is);
}

static void append_return(struct arena *arena, struct region *region, struct value **values, int count)
{
    struct instr *end = make_instr((struct maker){arena, region, region->name, NULL}, OP_RETURN, 0, 0);
    end->operands = values;
    end->operand_count = count;
    region_append(arena, region, end);
}

static void close_loops(struct cutter *c)
{
    for (struct stage_draft *stage = c->stages; stage < c->stages + c->stage_count; stage++) {
        struct region *body = stage->loop->regions[WHILE_BODY];
        move_ops(c->arena, &stage->counting, body);
        append_return(c->arena, body, stage->returned, stage->loop->result_count);
        region_append(c->arena, stage->entry, stage->loop);
    }
}

static void close_stage(struct cutter *c, int number)
{
    const struct stage_draft *stage = &c->stages[number];
    struct stage_graph *out = &c->out.stages[number];
    struct graph *graph = out->graph;
    append_return(c->arena, stage->entry, stage->outputs.at, stage->outputs.count);
    graph->hlo = NULL;
    graph->is_stage = true;
    graph->inputs = NEW(c->arena, struct input, out->inputs.count);
    graph->outputs = NEW(c->arena, struct output, out->outputs.count);
    graph_settle(c->arena, graph);
    for (int i = 0; i < out->outputs.count; i++) {
        struct output *output = &graph->outputs[i];
        *output = c->graph->outputs[out->outputs.at[i]];
        if (output->tied < 0)
            continue;
        /* An argument that several stages are given outlives each. */
        bool donated = c->graph->inputs[output->tied].donated && c->copies[output->tied] == 1;
        output->tied = parameter_on(c, number, region_parameter(c->graph->entry, output->tied))->instr->id;
        graph->inputs[output->tied].donated = donated;
    }
    for (int i = 0; i < out->inputs.count; i++)
        graph->inputs[i].has_batch = c->batch_dimension[out->inputs.at[i]] >= 0;
}

struct stage_graphs graph_cut_stages(struct arena *arena, const struct chunk_map *map,
                                     const int *batch_dimension)
{
    const struct graph *graph = map->request.graph;
    int stages = map->request.stages;
    struct cutter c = {.arena = arena,
                       .map = map,
                       .batch_dimension = batch_dimension,
                       .graph = graph,
                       .loop = map->request.loop,
                       .copier = copier_new(arena, graph),
                       .stage_count = stages,
                       .stages = NEW(arena, struct stage_draft, stages),
                       .homes = NEW(arena, int, graph->entry->parameter_count),
                       .copies = NEW(arena, int, graph->entry->parameter_count),
                       .slots = NEW(arena, int, map->request.loop->result_count),
                       .made = NEW(arena, struct value *, graph->values.count),
                       .repeated = {.arena = arena_new()},
                       .out = {.stages = NEW(arena, struct stage_graph, stages)}};
    draft_stages(&c);
    for (int i = 0; i < c.function_count; i++) {
        if (&c.functions[i] == function_at(&c, 0, STAGE_UPDATE, 0))
            close_loops(&c);
        append_function(&c, &c.functions[i]);
    }
    for (int stage = 0; stage < stages; stage++)
        close_stage(&c, stage);
    EACH (transfer, c.out.transfers)
        *transfer = (struct transfer){transfer->value, c.functions[transfer->from].number,
                                      c.functions[transfer->to].number};
    c.out.homes = c.homes;
    arena_free(c.repeated.arena);
    return c.out;
}
