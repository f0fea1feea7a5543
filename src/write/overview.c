/* The sentences and tables that the text report and the HTML page share. */
#include "shardplan/write/overview.h"

#include <string.h>

#include "shardplan/report/summary.h"
#include "shardplan/target/grid/layout.h"
#include "shardplan/write/pipeline.h"
#include "shardplan/write/recomputed.h"

/* Less than this is not worth a word. */
static const double NOTABLE_SHARE = 0.02, LARGE_SHARE = 0.15;

const char *machine_text(struct arena *arena, const struct mesh *mesh)
{
    int devices = mesh_devices(mesh) * mesh_stage_count(mesh);
    return arena_printf(arena, "%d %s %s%s, mesh %s", devices, mesh->profile->name,
                        mesh->shares_dram ? "core" : "device", devices == 1 ? "" : "s",
                        mesh_text(arena, mesh));
}

const char *quality_text(struct arena *arena, const struct solver_figures *solver)
{
    const char *stopped = solver->interrupted ? ", interrupted" : "";
    if (!solver->has_bound)
        return arena_printf(arena, "by solver %s, with no bound%s", solver->name, stopped);
    if (strcmp(solver->status, "optimal") == 0)
        return "optimal";
    return arena_printf(arena, "within %.2g%% of optimal%s", 100 * solver->gap, stopped);
}

const char *peak_text(struct arena *arena, const struct report *report)
{
    const char *peak = bytes_text(arena, (double)report->cost.peak_bytes);
    if (report->options->budget == NO_BUDGET)
        return arena_printf(arena, "%s per device, with no budget", peak);
    return arena_printf(arena,
                        report->cost.fits ? "%s per device, within the budget of %s"
                                          : "%s per device, OVER the budget of %s",
                        peak, bytes_text(arena, (double)report->options->budget));
}

const char *communication_text(struct arena *arena, const struct cost_figures *cost)
{
    const char *all = seconds_text(arena, cost->communication_seconds);
    return same_figure(cost->exposed_seconds, cost->communication_seconds)
               ? all
               : arena_printf(arena, "%s (%s exposed)", all, seconds_text(arena, cost->exposed_seconds));
}

const char *budget_text(struct arena *arena, const struct options *options)
{
    return options->budget == NO_BUDGET ? "none" : bytes_text(arena, (double)options->budget);
}

/* Briefly, there are no figures, and only what holds for a large part. */
static void put_share(struct text *out, bool briefly, const char *words, double share, const char *of_what)
{
    if (share < (briefly ? LARGE_SHARE : NOTABLE_SHARE))
        return;
    text_printf(out, "%s%s", out->length ? ", " : "", words);
    if (!briefly && share < 1 - NOTABLE_SHARE)
        text_printf(out, " (%s of %s)", share_text(out->arena, share, 1), of_what);
}

static const char *axis_words(struct arena *arena, struct axis_use use, bool briefly)
{
    static const char *const names[] = {
        [PARALLEL_DATA] = "data",         [PARALLEL_TENSOR] = "tensor",   [PARALLEL_EXPERT] = "expert",
        [PARALLEL_SEQUENCE] = "sequence", [PARALLEL_SPATIAL] = "spatial", [PARALLEL_NONE] = "repeated work",
    };
    struct text words = {.arena = arena};
    for (int place = 0; place < PARALLEL_COUNT; place++) {
        int largest = 0;
        for (int kind = 1; kind < PARALLEL_COUNT; kind++)
            largest = use.work[kind] > use.work[largest] ? kind : largest;
        const char *name =
            arena_printf(arena, briefly || largest == PARALLEL_NONE ? "%s" : "%s parallel", names[largest]);
        put_share(&words, briefly, name, use.work[largest], "FLOPs");
        use.work[largest] = 0;
    }
    put_share(&words, briefly, "split weights", use.weights, "bytes");
    if (!briefly || use.weights < LARGE_SHARE)
        put_share(&words, briefly, "split optimizer state", use.optimizer_state, "bytes");
    return words.length ? text_string(&words) : "no dot or weight to split";
}

const char *describe_axes(struct arena *arena, const struct outcome *outcome, const void *unused)
{
    (void)unused;
    const struct mesh *mesh = outcome->plan->setup->mesh;
    const struct axis_use *uses = axis_uses(arena, outcome);
    struct text text = {.arena = arena};
    for (int axis = 0; axis < mesh->rank; axis++)
        if (mesh->axes[axis].size > 1)
            text_printf(&text, "%s%s: %s", text.length ? "; " : "", mesh->axes[axis].name,
                        axis_words(arena, uses[axis], true));
    struct cost_figures cost = outcome_cost(outcome);
    const char *rewrite = rewrite_text(arena, outcome->plan->setup->options, &cost);
    if (outcome->pipeline)
        text_printf(&text, "%s%s", text.length ? "; " : "",
                    pipeline_text(arena, &outcome->pipeline->pipeline));
    if (*rewrite)
        text_printf(&text, "%s%s", text.length ? "; " : "", rewrite);
    return text_string(&text);
}

static struct table layout_table(struct arena *arena, const struct plan *plan)
{
    const struct mesh *mesh = plan->setup->mesh;
    struct {
        int values, most_cores;
    } totals[LAYOUT_NONE + 1] = {0};
    EACH (each, plan->graph->values) {
        const struct value *value = *each;
        enum layout layout = layout_of(mesh, value->shape, plan->specs[value->id]);
        struct core_grid grid = layout_grid(mesh, value->shape, plan->specs[value->id]);
        totals[layout].values += value->instr->op != OP_RESHARD && shape_elements(value->shape) > 1;
        totals[layout].most_cores = MAX(totals[layout].most_cores, grid.rows * grid.columns);
    }
    struct table table = {.arena = arena, .alignment = "lrl"};
    TABLE_ROW(&table, TONE_FAINT, "layout", "values", "place");
    for (enum layout layout = LAYOUT_INTERLEAVED; layout < LAYOUT_NONE; layout++)
        if (totals[layout].values)
            TABLE_ROW(&table, TONE_PLAIN, layout_name(layout),
                      arena_printf(arena, "%d", totals[layout].values),
                      layout == LAYOUT_INTERLEAVED
                          ? "DRAM"
                          : arena_printf(arena, "the L1 of up to %d cores", totals[layout].most_cores));
    return table;
}

struct table axis_table(struct arena *arena, const struct outcome *outcome)
{
    const struct mesh *mesh = outcome->plan->setup->mesh;
    if (mesh->shares_dram)
        return layout_table(arena, outcome->plan);
    const struct axis_use *uses = axis_uses(arena, outcome);
    struct table table = {.arena = arena, .alignment = "lrl"};
    TABLE_ROW(&table, TONE_FAINT, "axis", "size", "parallelism");
    for (int axis = 0; axis < mesh->rank; axis++)
        TABLE_ROW(&table, TONE_PLAIN, mesh->axes[axis].name, arena_printf(arena, "%d", mesh->axes[axis].size),
                  mesh->axes[axis].size > 1 ? axis_words(arena, uses[axis], false) : "unused");
    return table;
}

static void add_parameters(struct table *table, const struct mesh *mesh, const struct parameter_group *group)
{
    struct arena *arena = table->arena;
    const char *s = spec_text(arena, mesh, group->spec.spec, group->spec.rank), *name = group->pattern;
    if (group->line == LINE_AS_WEIGHTS) {
        s = "same";
        name = arena_printf(arena, "%s...: as the weight on the same path, unless listed", name);
    } else if (group->line == LINE_WHOLE) {
        s = "whole";
        name = "all that no other line covers";
    } else if (group->line == LINE_OF_SHAPE) {
        name = "all of this shape that no other line names";
    }
    TABLE_ROW(table, TONE_PLAIN, s, group->shape ? group->shape : "various",
              arena_printf(arena, "%d", group->count), bytes_text(arena, (double)group->bytes), name);
}

struct table parameter_table(struct arena *arena, const struct outcome *outcome, const struct report *report)
{
    struct table table = {.arena = arena, .alignment = "llrrl"};
    TABLE_ROW(&table, TONE_FAINT, "spec", "shape", "count", "per device", "name");
    struct parameter_groups groups = parameter_groups(arena, outcome, report);
    EACH (group, groups)
        add_parameters(&table, report->mesh, group);
    return table;
}

struct table collective_table(struct arena *arena, const struct outcome *outcome, int most_rows,
                              size_t longest_name)
{
    const struct mesh *mesh = outcome->plan->setup->mesh;
    int skipped = outcome->evaluation.overlaps ? 0 : 1; /* without overlap, all the time is exposed */
    struct table table = {.arena = arena, .alignment = &"rrlrrlll"[skipped]};
    table_add(&table, TONE_FAINT,
              &(const char *const[]){"exposed", "time", "collective", "count", "each", "shape", "value",
                                     "source"}[skipped]);
    struct collective_groups groups = collective_groups(arena, outcome);
    groups.count = MIN(groups.count, most_rows);
    EACH (group, groups) {
        const char *cells[] = {seconds_text(arena, group->exposed_seconds),
                               seconds_text(arena, group->seconds),
                               steps_text(arena, mesh, (struct steps){&group->step, 1}),
                               arena_printf(arena, "%lld", (long long)group->count),
                               bytes_text(arena, (double)group->step.payload),
                               group->shape,
                               tail_text(arena, group->pattern, longest_name),
                               group->source};
        table_add(&table, TONE_PLAIN, cells + skipped);
    }
    return table;
}
