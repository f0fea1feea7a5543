#include "shardplan/report/pipeline.h"

#include <assert.h>
#include <string.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/transform/recompute.h"

const struct outcome *stage_outcomes(struct arena *arena, const struct pipeline_outcome *planned)
{
    struct outcome *outcomes = NEW(arena, struct outcome, planned->pipeline.shape.stages);
    for (int stage = 0; stage < planned->pipeline.shape.stages; stage++) {
        const struct plan *plan = planned->stages[stage]->plan;
        outcomes[stage] = *planned->stages[stage];
        if (planned->has_own_names[stage])
            continue;
        struct diag unused = {.arena = arena};
        const struct setup *twin =
            stage_setup(arena, &planned->pipeline, stage, plan->setup->options, &unused);
        assert(twin);
        outcomes[stage].plan = plan_for_twin(arena, plan, twin);
        bool is_valid = plan_evaluate(arena, outcomes[stage].plan, &outcomes[stage].evaluation, &unused);
        assert(is_valid);
        (void)is_valid;
    }
    return outcomes;
}

/* A piece stands for its stack, and an argument that several stages have is listed as on its home. */
static void list_end(struct report_values *list, struct piece piece, struct report_value own,
                     const struct value *whole, const char *label, struct arena *arena)
{
    if (piece.dimension >= 0 && piece.start > 0)
        return;
    own.name = whole->name;
    own.label = label;
    own.shape = shape_text(arena, whole->shape);
    list->at[piece.position] = own;
}

static void list_ends(struct arena *arena, const struct pipeline *pipeline, int stage, struct report *report)
{
    const struct graph *graph = pipeline->source->user->graph;
    const struct stage_graph *own = &pipeline->graphs.stages[stage];
    const struct report *part = &report->stages[stage].report;
    for (int i = 0; i < own->inputs.count; i++) {
        struct piece piece = pipeline->split.inputs.at[own->inputs.at[i]];
        const struct value *input = region_parameter(graph->entry, piece.position);
        if (pipeline->graphs.homes[own->inputs.at[i]] == stage)
            list_end(&report->inputs, piece, part->inputs.at[i], input, input->label, arena);
    }
    for (int i = 0; i < own->outputs.count; i++) {
        struct piece piece = pipeline->split.outputs.at[own->outputs.at[i]];
        list_end(&report->outputs, piece, part->outputs.at[i],
                 region_return(graph->entry)->operands[piece.position], graph->outputs[piece.position].label,
                 arena);
    }
}

/* The arguments that it is given, and the weights that it is sent, in the program's order. */
static void list_parameters(struct arena *arena, const struct pipeline *pipeline, int stage,
                            struct report_stage *listed)
{
    const struct region *entry = pipeline->source->user->graph->entry;
    const struct stage_graph *own = &pipeline->graphs.stages[stage];
    bool *has = NEW(arena, bool, entry->parameter_count);
    EACH (input, own->inputs)
        has[pipeline->split.inputs.at[*input].position] = true;
    EACH (number, own->transfers) {
        const struct value *value = pipeline->graphs.transfers.at[*number].value;
        if (is_input(value))
            has[pipeline->split.inputs.at[value->instr->id].position] = true;
    }
    for (int i = 0; i < entry->parameter_count; i++)
        if (has[i])
            PUSH(arena, listed->parameters, region_parameter(entry, i)->name);
}

static void mark_stage(struct report_values values, int stage)
{
    EACH (value, values)
        value->stage = stage;
}

static void take_in_stage(struct arena *arena, struct report *part, int stage, struct report *report)
{
    mark_stage(part->inputs, stage);
    mark_stage(part->outputs, stage);
    mark_stage(part->values, stage);
    mark_stage(part->sinks, stage);
    EACH (value, part->values) {
        /* What a named policy recomputes was copied before the cut. */
        const char *suffix = value->copy_of ? strstr(value->copy_of, RECOMPUTED_SUFFIX) : NULL;
        if (suffix)
            value->copy_of = arena_strndup(arena, value->copy_of, (size_t)(suffix - value->copy_of));
        PUSH(arena, report->values, *value);
    }
    EACH (sink, part->sinks)
        PUSH(arena, report->sinks, *sink);
    EACH (reshard, part->reshards) {
        reshard->stage = stage;
        PUSH(arena, report->reshards, *reshard);
    }
}

static struct options *with_choices(struct arena *arena, const struct pipeline *pipeline)
{
    struct options *options = COPY(arena, struct options, pipeline->source->user->options, 1);
    int count = pipeline->shape.stages * pipeline->shape.chunks - 1;
    int64_t *cuts = NEW(arena, int64_t, count);
    for (int i = 0; i < count; i++)
        cuts[i] = pipeline->cuts[i + 1];
    options->cuts = (struct ints){cuts, count};
    options->chunks = pipeline->shape.chunks;
    options->rewrite.micro_batches = pipeline->shape.micro_batches;
    return options;
}

void report_pipeline(struct arena *arena, const struct pipeline_outcome *planned, struct report *report)
{
    const struct pipeline *pipeline = &planned->pipeline;
    const struct graph *graph = pipeline->source->user->graph;
    int inputs = graph->entry->parameter_count, outputs = region_return(graph->entry)->operand_count;
    report->planned = planned;
    report->stage_outcomes = stage_outcomes(arena, planned);
    report->options = with_choices(arena, pipeline);
    report->layers = pipeline->source->chain.layers;
    report->stages = NEW(arena, struct report_stage, pipeline->shape.stages);
    report->inputs = (struct report_values){NEW(arena, struct report_value, inputs), inputs, inputs};
    report->outputs = (struct report_values){NEW(arena, struct report_value, outputs), outputs, outputs};
    PUSH(arena, report->computations, graph->entry->name);
    for (int stage = 0; stage < pipeline->shape.stages; stage++) {
        struct report_stage *listed = &report->stages[stage];
        listed->report = *report_new(arena, &report->stage_outcomes[stage], &(struct diag){0});
        listed->seconds = planned->cost.stages[stage].seconds;
        listed->peak_bytes = planned->cost.stages[stage].peak_bytes;
        take_in_stage(arena, &listed->report, stage, report);
        list_ends(arena, pipeline, stage, report);
        list_parameters(arena, pipeline, stage, listed);
    }
}

static struct report *stage_report(const struct report *report, int stage, int line, struct diag *diag)
{
    if (stage >= 0 && stage < report->mesh->stages.size)
        return &report->stages[stage].report;
    report_fault(report, line, diag, "this entry names none of the plan's %d stages",
                 report->mesh->stages.size);
    return NULL;
}

bool report_share_out(struct arena *arena, struct report *report, struct diag *diag)
{
    struct report *part;
    EACH (value, report->values) {
        if (!(part = stage_report(report, value->stage, value->line, diag)))
            return false;
        PUSH(arena, part->values, *value);
    }
    EACH (sink, report->sinks) {
        if (!(part = stage_report(report, sink->stage, sink->line, diag)))
            return false;
        PUSH(arena, part->sinks, *sink);
    }
    EACH (reshard, report->reshards) {
        if (!(part = stage_report(report, reshard->stage, reshard->line, diag)))
            return false;
        PUSH(arena, part->reshards, *reshard);
    }
    return true;
}

const char *schedule_text(const struct report *report)
{
    return report->stages ? pipeline_schedule_names[report->options->schedule] : "none";
}

const char *cuts_text(struct arena *arena, const struct report *report)
{
    struct text text = {.arena = arena};
    EACH (layer, report->options->cuts)
        text_printf(&text, "%s%d", text.length ? "," : "", (int)*layer);
    return text.length ? text_string(&text) : "none";
}

const char *stage_layers_text(struct arena *arena, const struct report *report, int stage)
{
    struct ints cuts = report->options->cuts;
    struct text text = {.arena = arena};
    for (int chunk = stage; chunk <= cuts.count; chunk += report->mesh->stages.size) {
        int first = chunk ? (int)cuts.at[chunk - 1] : 0;
        int last = (chunk < cuts.count ? (int)cuts.at[chunk] : report->layers) - 1;
        text_printf(&text, first == last ? "%s%d" : "%s%d-%d", text.length ? ", " : "", first, last);
    }
    return text_string(&text);
}
