/* Cuts the graph again as a stored plan says, and checks each stage as a plan of its own. */
#include <string.h>

#include "shardplan/base/units.h"
#include "shardplan/report/check.h"
#include "shardplan/report/conform.h"
#include "shardplan/report/pipeline.h"
#include "shardplan/report/restore.h"
#include "shardplan/search/cuts.h"

static bool cut_as_stored(struct arena *arena, const struct setup *setup, const struct report *stored,
                          struct pipeline *pipeline, struct diag *diag)
{
    struct pipeline_source *source = NEW(arena, struct pipeline_source, 1);
    if (!pipeline_source_new(arena, setup, source, diag))
        return false;
    const int *cuts = given_cuts(arena, source);
    if (!cuts)
        return report_fault(stored, 0, diag, "the plan does not say where it cuts the layers");
    return pipeline_cut(arena, source, cuts, MAX(setup->options->rewrite.micro_batches, 1), pipeline, diag);
}

static const struct outcome *check_stage(struct arena *arena, const struct pipeline *pipeline, int stage,
                                         const struct report *whole, const char **stale, struct diag *diag)
{
    const struct report *stored = &whole->stages[stage].report;
    struct options *options = stage_options(arena, pipeline->source->setup->options);
    struct outcome *outcome = NEW(arena, struct outcome, 1);
    options->rewrite = stored->options->rewrite;
    /* The search may have tightened it for this stage. */
    options->budget = options->budget == whole->options->budget ? stored->options->budget : options->budget;
    const struct setup *setup = stage_setup(arena, pipeline, stage, options, diag);
    const char *own = NULL;
    if (!setup || !report_matches_graph(arena, stored, setup->graph, diag) ||
        !plan_check(arena, setup, stored, outcome, &own, diag) ||
        !plan_conforms(arena, outcome->plan, stored, diag))
        return NULL;
    if (own && !*stale)
        *stale = arena_printf(arena, "on stage %d, %s", stage, own);
    return outcome;
}

static bool ends_agree(const struct report *stored, struct report_values given, struct report_values made,
                       struct diag *diag)
{
    if (given.count != made.count)
        return report_fault(stored, 0, diag, "the plan lists %d arguments or results where the graph has %d",
                            given.count, made.count);
    for (int i = 0; i < given.count; i++)
        if (given.at[i].spec.spec != made.at[i].spec.spec || given.at[i].stage != made.at[i].stage ||
            strcmp(given.at[i].shape, made.at[i].shape) != 0)
            return report_fault(stored, given.at[i].line, diag, "'%s' is not listed as stage %d has it",
                                given.at[i].name, made.at[i].stage);
    return true;
}

static const char *stale_figure(struct arena *arena, const struct report *stored, const struct report *now)
{
    if (!same_figure(stored->cost.total_seconds, now->cost.total_seconds))
        return arena_printf(arena, "the plan's step takes %s, and is stored as %s",
                            quantity_text(arena, QUANTITY_SECONDS, now->cost.total_seconds),
                            quantity_text(arena, QUANTITY_SECONDS, stored->cost.total_seconds));
    for (int stage = 0; stage < stored->mesh->stages.size; stage++)
        if (!same_figure(stored->stages[stage].seconds, now->stages[stage].seconds) ||
            stored->stages[stage].peak_bytes != now->stages[stage].peak_bytes)
            return arena_printf(arena, "the time or the peak of stage %d is not the stored one", stage);
    struct cost_figures a = stored->cost, b = now->cost;
    bool same = a.peak_bytes == b.peak_bytes && a.fits == b.fits && same_figure(a.flops, b.flops) &&
                same_figure(a.compute_seconds, b.compute_seconds) &&
                same_figure(a.communication_seconds, b.communication_seconds) &&
                same_figure(a.bubble_seconds + a.total_seconds, b.bubble_seconds + b.total_seconds);
    for (int kind = 0; kind < COLLECTIVE_SLICE; kind++)
        same &= same_collective_total(&a.collectives[kind], &b.collectives[kind]);
    return same ? NULL : "the plan's cost is not the stored one";
}

static bool check_budget(const struct report *stored, const struct pipeline_outcome *planned,
                         struct diag *diag)
{
    const struct options *options = planned->pipeline.source->setup->options;
    const struct pipeline_cost *cost = &planned->cost;
    if (cost->fits)
        return true;
    const char *message = arena_printf(
        diag->arena, "the plan's peak of %s a device, on stage %d, is over the budget of %s",
        quantity_text(diag->arena, QUANTITY_BYTES, (double)cost->stages[cost->fullest].peak_bytes),
        cost->fullest, quantity_text(diag->arena, QUANTITY_BYTES, (double)options->budget));
    if (!options->budget_is_soft || stored->cost.fits)
        return report_fault(stored, 0, diag, "%s", message) ||
               diag_hint(diag, "plan again under this budget");
    diag_warn(diag, "does-not-fit", NULL, "%s", message);
    return true;
}

static bool check_stages(struct arena *arena, const struct report *stored, struct pipeline_outcome *planned,
                         const char **stale, struct diag *diag)
{
    int stages = planned->pipeline.shape.stages;
    planned->stages = NEW(arena, const struct outcome *, stages);
    planned->has_own_names = NEW(arena, bool, stages);
    mark_in_flight(arena, &planned->pipeline);
    for (int stage = 0; stage < stages; stage++) {
        planned->has_own_names[stage] = true;
        planned->stages[stage] = check_stage(arena, &planned->pipeline, stage, stored, stale, diag);
        if (!planned->stages[stage])
            return false;
    }
    bool priced = pipeline_price(arena, planned, diag);
    if (diag->status == STATUS_NO)
        diag->place.file = stored->file;
    return priced;
}

bool pipeline_check(struct arena *arena, const struct setup *setup, const struct report *stored,
                    struct outcome *outcome, const char **stale, struct diag *diag)
{
    struct pipeline_outcome *planned = NEW(arena, struct pipeline_outcome, 1);
    *stale = NULL;
    if (!cut_as_stored(arena, setup, stored, &planned->pipeline, diag) ||
        !check_stages(arena, stored, planned, stale, diag))
        return false;
    *outcome = outcome_of_pipeline(planned);
    const struct report *now = report_new(arena, outcome, diag);
    *stale = *stale ? *stale : stale_figure(arena, stored, now);
    return ends_agree(stored, stored->inputs, now->inputs, diag) &&
           ends_agree(stored, stored->outputs, now->outputs, diag) && check_budget(stored, planned, diag);
}
