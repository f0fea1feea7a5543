/* Writes a pipeline's stages, and all that a runner needs to call their functions. */
#include "shardplan/write/pipeline.h"

#include "shardplan/write/plan_parts.h"
#include "shardplan/write/stage_functions.h"

static void put_layers(struct text *out, const struct pipeline *pipeline, int stage)
{
    put_raw(out, "layers", "[");
    for (int chunk = stage; chunk < pipeline->shape.stages * pipeline->shape.chunks;
         chunk += pipeline->shape.stages)
        put_raw(out, NULL,
                arena_printf(out->arena, "[%d, %d]", pipeline->cuts[chunk], pipeline->cuts[chunk + 1]));
    text_put(out, "]");
}

static void put_stage(struct text *out, const struct report *report, int stage)
{
    const struct report_stage *listed = &report->stages[stage];
    put_line(out, 2);
    text_put(out, "{");
    put_layers(out, &report->planned->pipeline, stage);
    put_real(out, "seconds", listed->seconds);
    put_integer(out, "peak_memory_bytes", listed->peak_bytes);
    put_real(out, "live_micro_batches", report->planned->cost.stages[stage].live_micro_batches);
    put_line(out, 3);
    put_raw(out, "parameters", "[");
    EACH (name, listed->parameters)
        put_string(out, NULL, *name);
    text_put(out, "]");
    put_line(out, 3);
    put_raw(out, "plan", "{");
    put_stage_plan(out, &listed->report);
    text_put(out, "}}");
}

static void put_port(struct text *out, const struct mesh *mesh, struct port port)
{
    static const char *const scopes[] = {
        [BUFFER_OF_STEP] = "step", [BUFFER_OF_MICRO_BATCH] = "micro_batch", [BUFFER_COUNTER] = "counter"};
    put_integer(out, "buffer", port.buffer);
    put_string(out, "scope", scopes[port.scope]);
    put_string(out, "value", port.value->name);
    put_string(out, "shape", shape_text(out->arena, port.value->shape));
    put_spec(out, "spec", mesh, (struct report_spec){port.spec, port.value->shape.rank});
    if (port.donated)
        put_bool(out, "donated", true);
}

static void put_ports(struct text *out, const char *key, const struct mesh *mesh, struct ports ports)
{
    open_list(out, key, 4);
    EACH (port, ports) {
        put_line(out, 5);
        text_put(out, "{");
        put_port(out, mesh, *port);
        text_put(out, "}");
    }
    text_put(out, "]");
}

static void put_functions(struct text *out, const struct report *report, const struct written_stage *stages)
{
    const struct pipeline *pipeline = &report->planned->pipeline;
    int *done = NEW(out->arena, int, pipeline->shape.stages);
    open_list(out, "functions", 2);
    for (int i = 0; i < pipeline->graphs.functions.count; i++) {
        struct stage_function function = pipeline->graphs.functions.at[i];
        const struct written_function *written = &stages[function.stage].functions[done[function.stage]++];
        put_line(out, 3);
        text_put(out, "{");
        put_string(out, "name", written->name);
        put_integer(out, "stage", function.stage);
        put_string(out, "pass", stage_pass_names[function.pass]);
        if (pass_repeats(function.pass))
            put_integer(out, "chunk", function.index);
        put_real(out, "seconds", report->planned->cost.seconds[i]);
        put_ports(out, "inputs", report->mesh, written->inputs);
        put_ports(out, "outputs", report->mesh, written->outputs);
        text_put(out, "}");
    }
    text_put(out, "]");
}

static void put_transfers(struct text *out, const struct report *report, const struct written_stage *stages)
{
    const struct stage_graphs *graphs = &report->planned->pipeline.graphs;
    struct port *sent = NEW(out->arena, struct port, graphs->transfers.count),
                *received = NEW(out->arena, struct port, graphs->transfers.count);
    for (int stage = 0; stage < report->mesh->stages.size; stage++) {
        for (int i = 0; i < stages[stage].transfers.count; i++) {
            struct port port = stages[stage].transfers.at[i];
            (port.value->instr->op == OP_SEND ? sent : received)[graphs->stages[stage].transfers.at[i]] =
                port;
        }
    }
    open_list(out, "transfers", 2);
    for (int i = 0; i < graphs->transfers.count; i++) {
        put_line(out, 3);
        text_put(out, "{");
        put_integer(out, "from", graphs->transfers.at[i].from);
        put_integer(out, "to", graphs->transfers.at[i].to);
        put_integer(out, "from_buffer", sent[i].buffer);
        put_port(out, report->mesh, received[i]);
        text_put(out, "}");
    }
    text_put(out, "]");
}

static void put_end(struct text *out, const struct mesh *mesh, int stage, struct piece piece,
                    struct port port)
{
    put_line(out, 3);
    text_put(out, "{");
    put_integer(out, "position", piece.position);
    if (piece.dimension >= 0) {
        put_integer(out, "dimension", piece.dimension);
        put_integer(out, "start", piece.start);
        put_integer(out, "limit", piece.limit);
    }
    put_integer(out, "stage", stage);
    put_port(out, mesh, port);
    text_put(out, "}");
}

static void put_signature(struct text *out, const struct report *report, const struct written_stage *stages)
{
    const struct pipeline *pipeline = &report->planned->pipeline;
    open_list(out, "arguments", 2);
    for (int stage = 0; stage < pipeline->shape.stages; stage++)
        for (int i = 0; i < stages[stage].inputs.count; i++)
            put_end(out, report->mesh, stage,
                    pipeline->split.inputs.at[pipeline->graphs.stages[stage].inputs.at[i]],
                    stages[stage].inputs.at[i]);
    text_put(out, "]");
    open_list(out, "results", 2);
    for (int stage = 0; stage < pipeline->shape.stages; stage++)
        for (int i = 0; i < stages[stage].outputs.count; i++)
            put_end(out, report->mesh, stage,
                    pipeline->split.outputs.at[pipeline->graphs.stages[stage].outputs.at[i]],
                    stages[stage].outputs.at[i]);
    text_put(out, "]");
}

static void put_tasks(struct text *out, struct tasks tasks)
{
    enum { TASKS_A_LINE = 16 };
    open_list(out, "tasks", 2);
    for (int i = 0; i < tasks.count; i++) {
        if (i % TASKS_A_LINE == 0)
            put_line(out, 3);
        put_raw(out, NULL, "[");
        text_printf(out, "%d, %d]", tasks.at[i].function, tasks.at[i].micro_batch);
    }
    text_put(out, "]");
}

void put_pipeline(struct text *out, const struct report *report)
{
    const struct pipeline *pipeline = &report->planned->pipeline;
    struct written_stage *stages = NEW(out->arena, struct written_stage, pipeline->shape.stages);
    open_list(out, "stages", 1);
    for (int stage = 0; stage < pipeline->shape.stages; stage++) {
        put_stage(out, report, stage);
        stages[stage] =
            stage_functions(out->arena, report->planned, stage, report->stage_outcomes[stage].plan);
    }
    text_put(out, "]");
    put_line(out, 1);
    put_raw(out, "pipeline", "{");
    put_string(out, "axis", report->mesh->stages.name);
    put_string(out, "schedule", pipeline_schedule_names[pipeline->shape.schedule]);
    put_integer(out, "chunks", pipeline->shape.chunks);
    put_integer(out, "layers", report->layers);
    put_functions(out, report, stages);
    put_transfers(out, report, stages);
    put_signature(out, report, stages);
    put_tasks(out, report->planned->cost.timeline.sequence);
    text_put(out, "}");
}
