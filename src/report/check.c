/* Holds what a stored plan says against what the evaluator finds in it. */
#include "shardplan/report/check.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "shardplan/base/text.h"
#include "shardplan/base/units.h"
#include "shardplan/cost/accumulator.h"
#include "shardplan/report/restore.h"

struct checker {
    struct arena *arena;
    const struct report *stored;
    const struct restored *restored;
    const struct outcome *outcome;
    const char *stale;
    struct diag *diag;
};

#define FAULT(checker, entry, ...)                                                                           \
    report_fault((checker)->stored, (entry)->line, (checker)->diag, __VA_ARGS__)

static void compare_figure(struct checker *checker, const char *key, const char *owner, double stored,
                           double now)
{
    if (!checker->stale && !same_figure(stored, now))
        checker->stale = arena_printf(checker->arena, "%s of '%s' is stored as %.12g, but is now %.12g", key,
                                      owner, stored, now);
}

static void compare_step(struct checker *checker, const char *name, const struct step *stored,
                         const struct step *now)
{
    compare_figure(checker, "payload_bytes", name, (double)stored->payload, (double)now->payload);
    compare_figure(checker, "seconds", name, stored->seconds, now->seconds);
}

static void compare_cost(struct checker *checker)
{
    const struct cost_figures *stored = &checker->stored->cost, now = outcome_cost(checker->outcome);
    compare_figure(checker, "total_seconds", "cost", stored->total_seconds, now.total_seconds);
    compare_figure(checker, "compute_seconds", "cost", stored->compute_seconds, now.compute_seconds);
    compare_figure(checker, "communication_seconds", "cost", stored->communication_seconds,
                   now.communication_seconds);
    compare_figure(checker, "recomputed_seconds", "cost", stored->recomputed_seconds, now.recomputed_seconds);
    compare_figure(checker, "flops_per_device", "cost", round(stored->flops), round(now.flops));
    compare_figure(checker, "tokens_per_second", "cost", stored->tokens_per_second, now.tokens_per_second);
    if (stored->has_mfu)
        compare_figure(checker, "mfu", "cost", stored->mfu, now.mfu);
    compare_figure(checker, "peak_memory_bytes", "cost", (double)stored->peak_bytes, (double)now.peak_bytes);
    compare_figure(checker, "fits", "cost", stored->fits, now.fits);
    for (int kind = 0; kind < COLLECTIVE_SLICE; kind++) {
        const struct collective_total *a = &stored->collectives[kind], *b = &now.collectives[kind];
        compare_figure(checker, "count", collective_name(kind), (double)a->count, (double)b->count);
        compare_figure(checker, "payload_bytes", collective_name(kind), round(a->payload_bytes),
                       round(b->payload_bytes));
        compare_figure(checker, "seconds", collective_name(kind), a->seconds, b->seconds);
    }
    compare_figure(checker, "objective_seconds", "solver", checker->stored->solver.objective_seconds,
                   checker->outcome->evaluation.cost.objective_seconds);
}

static bool same_collectives(struct steps a, struct steps b)
{
    bool same = a.count == b.count;
    for (int i = 0; same && i < a.count; i++)
        same = a.at[i].collective == b.at[i].collective && a.at[i].axes == b.at[i].axes;
    return same;
}

static bool check_own_steps(struct checker *checker, const struct report_value *entry,
                            const struct instr *instr, bool is_first)
{
    const struct mesh *mesh = checker->stored->mesh;
    struct steps now = is_first ? checker->outcome->evaluation.instrs[instr->id].steps : (struct steps){0};
    /* A shard_map's collectives are the program's own. An older plan may not have known them all. */
    if (instr->op == OP_MANUAL && entry->steps.count < now.count) {
        compare_figure(checker, "steps", entry->name, entry->steps.count, now.count);
        return true;
    }
    if (!same_collectives(entry->steps, now))
        return FAULT(checker, entry, "%s: with these specs '%s' needs %s, but the plan lists %s",
                     entry->steps.count < now.count ? "missing reduction or exchange" : "wrong steps",
                     entry->name, steps_text(checker->arena, mesh, now),
                     steps_text(checker->arena, mesh, entry->steps));
    spec finished = spec_without(entry->spec.spec, spec_partial(entry->spec.spec));
    for (int i = 0; i < now.count; i++) {
        if (entry->steps.at[i].to != finished)
            return FAULT(checker, entry, "wrong steps: those of '%s' leave it %s, but the plan says %s",
                         entry->name, spec_text(checker->arena, mesh, finished, entry->spec.rank),
                         spec_text(checker->arena, mesh, entry->steps.at[i].to, entry->spec.rank));
        compare_step(checker, entry->name, &entry->steps.at[i], &now.at[i]);
        compare_figure(checker, "trips", entry->name, (double)entry->trips,
                       (double)report_trips(checker->outcome, instr));
    }
    return true;
}

static bool check_layout(struct checker *checker, const struct report_value *entry, struct shape shape)
{
    const struct setup *setup = checker->restored->plan->setup;
    struct placement stored = entry->placement,
                     now = target_placement(setup->target, setup->mesh, shape, entry->spec.spec);
    if (!now.layout || (stored.layout && strcmp(stored.layout, now.layout) == 0 && stored.rows == now.rows &&
                        stored.columns == now.columns))
        return true;
    return FAULT(checker, entry, "wrong layout or grid: with its spec, '%s' is %s, on %dx%d cores",
                 entry->name, now.layout, now.rows, now.columns);
}

static bool check_value(struct checker *checker, const struct report_value *entry, const struct value *value)
{
    const struct mesh *mesh = checker->stored->mesh;
    struct shape shard = shard_shape(checker->arena, mesh, value->shape, entry->spec.spec);
    if (!shape_same_sizes(shard, (struct shape){NULL, entry->shard_shape.count, entry->shard_shape.at}))
        return FAULT(checker, entry, "wrong shard_shape: '%s' is %s split as %s, so each shard is %s",
                     entry->name, entry->shape,
                     spec_text(checker->arena, mesh, entry->spec.spec, entry->spec.rank),
                     shape_text(checker->arena, shard));
    return check_layout(checker, entry, value->shape) &&
           check_own_steps(checker, entry, value->instr, value->index == 0);
}

static bool check_reshard(struct checker *checker, const struct report_reshard *entry, struct value **made)
{
    const struct mesh *mesh = checker->stored->mesh;
    double seconds = 0;
    for (int i = 0; i < entry->steps.count; i++) {
        struct steps stored = {&entry->steps.at[i], 1};
        struct steps now = checker->outcome->evaluation.instrs[made[i]->instr->id].steps;
        if (!same_collectives(stored, now))
            return FAULT(checker, entry, "wrong steps: taking '%s' to %s needs %s, but the plan lists %s",
                         entry->value, spec_text(checker->arena, mesh, stored.at->to, entry->to.rank),
                         steps_text(checker->arena, mesh, now), steps_text(checker->arena, mesh, stored));
        compare_step(checker, entry->value, stored.at, now.at);
        seconds += now.at->seconds;
    }
    compare_figure(checker, "seconds", entry->value, entry->seconds, seconds);
    compare_figure(checker, "trips", entry->value, (double)entry->trips,
                   (double)report_trips(checker->outcome, made[0]->instr));
    return true;
}

/* The entry's parameters are the first values. The outputs' specs are checked by being restored. */
static bool check_signature(struct checker *checker)
{
    const struct report *stored = checker->stored;
    const struct region *entry = checker->restored->plan->graph->entry;
    if (stored->inputs.count != entry->parameter_count)
        return report_fault(stored, 0, checker->diag, "the plan has %d inputs, but the graph has %d",
                            stored->inputs.count, entry->parameter_count);
    for (int i = 0; i < stored->inputs.count; i++) {
        const struct report_value *input = &stored->inputs.at[i], *value = &stored->values.at[i];
        if (strcmp(input->name, value->name) != 0 || strcasecmp(input->shape, value->shape) != 0 ||
            input->spec.spec != value->spec.spec || input->spec.rank != value->spec.rank)
            return FAULT(
                checker, input, "input %d is '%s', %s split as %s, but `shardings` has '%s', %s split as %s",
                i, input->name, input->shape,
                spec_text(checker->arena, stored->mesh, input->spec.spec, input->spec.rank), value->name,
                value->shape, spec_text(checker->arena, stored->mesh, value->spec.spec, value->spec.rank));
        if (!check_layout(checker, input, region_parameter(entry, i)->shape))
            return false;
    }
    for (int i = 0; i < stored->outputs.count; i++) {
        const struct report_value *output = &stored->outputs.at[i];
        const char *shape = shape_text(checker->arena, region_return(entry)->operands[i]->shape);
        if (strcasecmp(output->shape, shape) != 0)
            return FAULT(checker, output, "output %d, '%s', is %s in the plan, but %s in the graph", i,
                         output->name, output->shape, shape);
        if (!check_layout(checker, output, region_return(entry)->operands[i]->shape))
            return false;
    }
    return true;
}

static bool check_entries(struct checker *checker)
{
    const struct report *stored = checker->stored;
    for (int i = 0; i < stored->values.count; i++)
        if (!check_value(checker, &stored->values.at[i], checker->restored->values[i]))
            return false;
    for (int i = 0; i < stored->sinks.count; i++)
        if (!check_own_steps(checker, &stored->sinks.at[i], checker->restored->sinks[i], true))
            return false;
    for (int i = 0; i < stored->reshards.count; i++)
        if (!check_reshard(checker, &stored->reshards.at[i], checker->restored->steps[i]))
            return false;
    return true;
}

bool plan_check(struct arena *arena, const struct setup *setup, const struct report *stored,
                struct outcome *outcome, const char **stale, struct diag *diag)
{
    struct restored restored;
    if (!plan_restore(arena, setup, stored, &restored, diag))
        return false;
    *outcome = (struct outcome){.plan = restored.plan};
    struct checker checker = {arena, stored, &restored, outcome, NULL, diag};
    if (!check_signature(&checker) || !plan_evaluate(arena, restored.plan, &outcome->evaluation, diag) ||
        !check_entries(&checker)) {
        diag->place.file = stored->file; /* the evaluator knows of no file */
        return false;
    }
    compare_cost(&checker);
    *stale = checker.stale;
    outcome->has_bound =
        stored->solver.has_bound && !checker.stale && setup->options->budget == stored->options->budget;
    outcome->lower_bound_seconds = stored->solver.lower_bound_seconds;
    return true;
}

bool plan_check_budget(struct arena *arena, const struct report *stored, const struct outcome *outcome,
                       struct diag *diag)
{
    const struct evaluation *evaluation = &outcome->evaluation;
    const struct setup *setup = outcome->plan->setup;
    if (evaluation->fits)
        return true;
    const struct value **buffers;
    int count = peak_buffers(arena, outcome->plan, evaluation, &buffers);
    struct text message = {.arena = arena};
    text_printf(&message, "the plan's peak of %s a device is over the budget of %s",
                quantity_text(arena, QUANTITY_BYTES, (double)evaluation->peak_bytes),
                quantity_text(arena, QUANTITY_BYTES, (double)setup->options->budget));
    for (int i = 0; i < MIN(count, 3); i++) {
        int64_t bytes = value_bytes(outcome->plan, buffers[i]);
        text_printf(&message, "%s '%s' (%s)", i ? "," : "; largest then:", reshard_source(buffers[i])->name,
                    quantity_text(arena, QUANTITY_BYTES, (double)bytes));
    }
    /* The first release left the accumulators out, and its plans still pass. */
    int64_t without = evaluation->peak_bytes - accumulator_bytes(outcome->plan, evaluation->instrs);
    bool left_them_out = !stored->cost.has_mfu && without <= setup->options->budget;
    if (left_them_out)
        text_put(&message, "; it was planned without the accumulators of --micro-batches");
    else if (!setup->options->budget_is_soft || stored->cost.fits)
        return report_fault(stored, 0, diag, "%s", text_string(&message)) ||
               diag_hint(
                   diag,
                   "plan again under this budget; `--emit liveness` lists all that is live at the peak");
    diag_warn(diag, "does-not-fit", NULL, "%s", text_string(&message));
    return true;
}
