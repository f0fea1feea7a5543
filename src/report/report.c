/* Flattens an evaluated plan into what its file lists. */
#include "shardplan/report/report.h"

#include "shardplan/base/map.h"
#include "shardplan/base/text.h"
#include "shardplan/model/model.h"
#include "shardplan/plan/rewrite.h"
#include "shardplan/report/pipeline.h"

struct reporter {
    struct arena *arena;
    const struct outcome *outcome;
    const struct plan *plan;
    struct report *report;
    struct map shapes;        /* their texts, by type and sizes */
    struct text key;          /* of the lookup under way */
    const char **first_clone; /* by value id of the input graph */
};

int64_t report_trips(const struct outcome *outcome, const struct instr *instr)
{
    const struct plan *plan = outcome->plan;
    if (!outcome->evaluation.instrs[instr->id].counted)
        return 0;
    return plan->setup->trips[plan->region_origin[instr->region->id]->id];
}

const char *report_user_name(struct arena *arena, const struct instr *instr)
{
    if (instr->op != OP_RETURN)
        return instr->result_count ? instr->results[0].name : instr->name;
    return instr->region->owner ? arena_printf(arena, "%s/" RETURN_NAME, instr->region->name) : RETURN_NAME;
}

static struct report_spec spec_of(const struct reporter *reporter, const struct value *value)
{
    return (struct report_spec){reporter->plan->specs[value->id], value->shape.rank};
}

static const char *shared_shape_text(struct reporter *reporter, struct shape shape)
{
    reporter->key.length = 0;
    shape_key(&reporter->key, shape);
    void **slot = map_slot(&reporter->shapes, reporter->key.bytes, reporter->key.length);
    if (!*slot)
        *slot = (void *)shape_text(reporter->arena, shape);
    return *slot;
}

static struct report_value describe_array(struct reporter *reporter, const struct value *value)
{
    const struct value *source = reshard_source(value);
    const struct mesh *mesh = reporter->report->mesh;
    struct report_spec held = spec_of(reporter, value);
    struct shape shard = shard_shape(reporter->arena, mesh, value->shape, held.spec);
    return (struct report_value){
        .name = source->name,
        .label = source->label,
        .op = instr_op_name(source->instr),
        .shape = shared_shape_text(reporter, value->shape),
        .spec = held,
        .shard_shape = {shard.size, shard.rank},
        .placement = target_placement(reporter->plan->setup->target, mesh, value->shape, held.spec),
    };
}

/* The first op from this id on that a plan lists by name. A region's return is one. */
static const char *next_op_name(const struct reporter *reporter, int id)
{
    struct instr *const *instrs = reporter->plan->graph->instrs.at;
    while (instrs[id]->op == OP_RESHARD)
        id++;
    return report_user_name(reporter->arena, instrs[id]);
}

static struct report_span *list_spans(const struct reporter *reporter, const struct instr *instr)
{
    const struct evaluation *evaluation = &reporter->outcome->evaluation;
    const struct schedule *schedule = &evaluation->schedule;
    struct steps steps = evaluation->instrs[instr->id].steps;
    if (!evaluation->overlaps || !steps.count || !reporter->plan->setup->target->issues_collectives)
        return NULL;
    struct report_span *spans = NEW(reporter->arena, struct report_span, steps.count), *span = spans;
    for (int time = schedule->starts[instr->id]; time < schedule->starts[instr->id + 1]; time++) {
        const struct overlap_entry *overlap = &evaluation->overlaps[time];
        if (!schedule->entries[time].step)
            continue;
        if (overlap->issued < time)
            span->issue_before = next_op_name(reporter, schedule->entries[overlap->issued].instr->id);
        if (overlap->awaited > time)
            span->wait_before = next_op_name(reporter, schedule->entries[overlap->awaited].instr->id + 1);
        span++;
    }
    return spans;
}

static void describe_op(struct reporter *reporter, const struct instr *instr, struct report_value *entry)
{
    struct report_operand *operands = NEW(reporter->arena, struct report_operand, instr->operand_count);
    for (int i = 0; i < instr->operand_count; i++) {
        const struct value *operand = instr->operands[i];
        operands[i] = (struct report_operand){reshard_source(operand)->name, spec_of(reporter, operand)};
    }
    entry->operands.at = operands;
    entry->operands.count = instr->operand_count;
    entry->steps = reporter->outcome->evaluation.instrs[instr->id].steps;
    entry->spans = list_spans(reporter, instr);
    entry->trips = report_trips(reporter->outcome, instr);
}

static void list_results(struct reporter *reporter, const struct instr *instr)
{
    for (int i = 0; i < instr->result_count; i++) {
        struct report_value entry = describe_array(reporter, &instr->results[i]);
        const char **first = &reporter->first_clone[instr->origin->results[i].id];
        entry.clone_of = *first;
        entry.copy_of = recomputed_from(&instr->origin->results[i]);
        if (!*first)
            *first = entry.name;
        if (i == 0)
            describe_op(reporter, instr, &entry);
        PUSH(reporter->arena, reporter->report->values, entry);
    }
}

static void list_sink(struct reporter *reporter, const struct instr *instr)
{
    struct report_value entry = {.name = report_user_name(reporter->arena, instr),
                                 .op = instr_op_name(instr)};
    describe_op(reporter, instr, &entry);
    PUSH(reporter->arena, reporter->report->sinks, entry);
}

static void list_signature(struct reporter *reporter)
{
    const struct region *entry = reporter->plan->graph->entry;
    for (int i = 0; i < entry->parameter_count; i++)
        PUSH(reporter->arena, reporter->report->inputs, describe_array(reporter, region_parameter(entry, i)));
    const struct instr *end = region_return(entry);
    for (int i = 0; i < end->operand_count; i++) {
        struct report_value output = describe_array(reporter, end->operands[i]);
        output.label = reporter->plan->setup->graph->outputs[i].label;
        PUSH(reporter->arena, reporter->report->outputs, output);
    }
}

/* The step that continues a run: the only user of this one, in the same region. */
static const struct instr *next_in_run(const struct instr *step)
{
    const struct value *result = step->results;
    const struct instr *user = result->uses.count == 1 ? result->uses.at[0].instr : NULL;
    return user && user->op == OP_RESHARD && user->region == step->region ? user : NULL;
}

/* Returns where the run ends. */
static const struct value *list_run(struct reporter *reporter, const struct instr *first)
{
    struct report_reshard run = {
        .value = reshard_source(first->operands[0])->name,
        .computation = first->region->name,
        .trips = report_trips(reporter->outcome, first),
        .from = spec_of(reporter, first->operands[0]),
    };
    VEC(struct step) steps = {0};
    VEC(struct report_span) spans = {0};
    const struct value *end = first->results;
    for (const struct instr *instr = first; instr; instr = next_in_run(instr)) {
        const struct step *step = reporter->outcome->evaluation.instrs[instr->id].steps.at;
        PUSH(reporter->arena, steps, *step);
        const struct report_span *span = list_spans(reporter, instr);
        if (span)
            PUSH(reporter->arena, spans, *span);
        run.seconds += step->seconds;
        end = instr->results;
    }
    run.steps = (struct steps){steps.at, steps.count};
    run.spans = spans.at;
    run.to = spec_of(reporter, end);
    EACH (use, end->uses)
        if (use->instr->op != OP_RESHARD)
            PUSH(reporter->arena, run.users,
                 (struct report_user){report_user_name(reporter->arena, use->instr), use->operand});
    PUSH(reporter->arena, reporter->report->reshards, run);
    return end;
}

/* Depth first, so that a run's parent is the last one before it to end in its `from`. */
static void list_reshards(struct reporter *reporter, const struct value *value)
{
    EACH (use, value->uses)
        if (use->instr->op == OP_RESHARD)
            list_reshards(reporter, list_run(reporter, use->instr));
}

struct report *report_new(struct arena *arena, const struct outcome *outcome, const struct diag *diag)
{
    const struct plan *plan = outcome->plan;
    const struct setup *setup = plan->setup;
    struct report *report = NEW(arena, struct report, 1);
    *report = (struct report){
        .graph_name = setup->graph->name,
        .fingerprint = setup->graph->fingerprint,
        .model_parameters = setup->graph->model ? setup->graph->model->parameters : 0,
        .mesh = setup->mesh,
        .options = setup->options,
        .solver = outcome_solver(outcome, setup->options->solver),
        .cost = outcome_cost(outcome),
    };
    EACH (warning, diag->warnings)
        PUSH(arena, report->warnings, *warning);
    if (outcome->pipeline) {
        report_pipeline(arena, outcome->pipeline, report);
        return report;
    }
    struct reporter reporter = {arena,
                                outcome,
                                plan,
                                report,
                                {.arena = arena},
                                {.arena = arena},
                                NEW(arena, const char *, setup->graph->values.count)};
    EACH (region, setup->graph->regions)
        PUSH(arena, report->computations, (*region)->name);
    list_signature(&reporter);
    EACH (each, plan->graph->instrs) {
        const struct instr *instr = *each;
        if (instr->op == OP_RESHARD || instr == region_return(plan->graph->entry))
            continue;
        if (!instr->result_count)
            list_sink(&reporter, instr);
        list_results(&reporter, instr);
        for (int i = 0; i < instr->result_count; i++)
            list_reshards(&reporter, &instr->results[i]);
    }
    return report;
}

bool report_fault(const struct report *report, int line, struct diag *diag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(diag->arena, format, arguments);
    va_end(arguments);
    return diag_fail(diag, STATUS_NO, (struct place){.file = report->file, .line = line}, "%s", message);
}

bool same_collective_total(const struct collective_total *a, const struct collective_total *b)
{
    return a->count == b->count && same_figure(a->payload_bytes, b->payload_bytes) &&
           same_figure(a->seconds, b->seconds);
}
