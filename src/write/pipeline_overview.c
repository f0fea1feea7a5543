/* A pipeline as the text report and the page show it. */
#include "shardplan/write/pipeline.h"

#include "shardplan/write/json.h"
#include "shardplan/write/overview.h"
#include "shardplan/write/page.h"

const char *pipeline_text(struct arena *arena, const struct pipeline *pipeline)
{
    struct pipeline_shape shape = pipeline->shape;
    return arena_printf(arena, "%d stage%s%s along %s, %s, %d micro-batch%s", shape.stages,
                        shape.stages == 1 ? "" : "s",
                        shape.chunks > 1 ? arena_printf(arena, " of %d chunks", shape.chunks) : "",
                        pipeline->source->setup->mesh->stages.name, pipeline_schedule_names[shape.schedule],
                        shape.micro_batches, shape.micro_batches == 1 ? "" : "es");
}

static double recomputed_share(const struct report *stage)
{
    return stage->cost.total_seconds > 0 ? stage->cost.recomputed_seconds / stage->cost.total_seconds : 0;
}

struct table stage_table(struct arena *arena, const struct report *report)
{
    struct table table = {.arena = arena, .alignment = "rlrrrrrl"};
    TABLE_ROW(&table, TONE_FAINT, "stage", "layers", "busy", "idle", "recomputing", "peak", "in flight",
              "sharding");
    for (int stage = 0; stage < report->mesh->stages.size; stage++) {
        const struct report_stage *listed = &report->stages[stage];
        double total = report->cost.total_seconds;
        bool fits = report->options->budget == NO_BUDGET || listed->peak_bytes <= report->options->budget;
        TABLE_ROW(&table, fits ? TONE_PLAIN : TONE_BAD, arena_printf(arena, "%d", stage),
                  stage_layers_text(arena, report, stage), seconds_text(arena, listed->seconds),
                  share_text(arena, MAX(0, total - listed->seconds), total),
                  share_text(arena, recomputed_share(&listed->report), 1),
                  bytes_text(arena, (double)listed->peak_bytes),
                  arena_printf(arena, "%.3g", report->planned->cost.stages[stage].live_micro_batches),
                  quality_text(arena, &listed->report.solver));
    }
    return table;
}

/* A row is a stage's tasks, each as its function, micro-batch, start and end. */
void put_pipeline_page(struct text *out, const struct report *report)
{
    const struct pipeline *pipeline = &report->planned->pipeline;
    const struct pipeline_timeline *timeline = &report->planned->cost.timeline;
    put_raw(out, "pipeline", "{");
    put_string(out, "title", pipeline_text(out->arena, pipeline));
    put_real(out, "seconds", timeline->seconds);
    put_integer(out, "shown", report->planned->cost.fullest);
    put_table(out, "stages", stage_table(out->arena, report));
    put_raw(out, "functions", "[");
    EACH (function, pipeline->graphs.functions) {
        put_raw(out, NULL, "{");
        put_string(out, "pass", stage_pass_names[function->pass]);
        if (pass_repeats(function->pass))
            put_integer(out, "chunk", function->index);
        text_put(out, "}");
    }
    text_put(out, "]");
    put_raw(out, "rows", "[");
    for (int stage = 0; stage < pipeline->shape.stages; stage++) {
        put_line(out, 0);
        put_raw(out, NULL, "[");
        for (int i = 0; i < pipeline->tasks[stage].count; i++) {
            struct stage_task task = pipeline->tasks[stage].at[i];
            put_raw(out, NULL, "[");
            text_printf(out, "%d,%d,%.6g,%.6g]", task.function, task.micro_batch,
                        timeline->times[stage][i].start, timeline->times[stage][i].end);
        }
        text_put(out, "]");
    }
    text_put(out, "]}");
}
