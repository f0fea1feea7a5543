/* The table of formats, and the writer that each calls. */
#include "shardplan/cli/emit.h"

#include "shardplan/base/clock.h"
#include "shardplan/base/units.h"
#include "shardplan/cli/flag.h"
#include "shardplan/model/model.h"
#include "shardplan/plan/warnings.h"
#include "shardplan/write/pipeline.h"
#include "shardplan/write/plan.h"
#include "shardplan/write/problem.h"
#include "shardplan/write/program.h"
#include "shardplan/write/strategies.h"

static bool emit_json(const struct emission *job)
{
    write_plan_json(job->out, report_new(job->run->arena, job->outcome, job->run->diag));
    return true;
}

static bool emit_text(const struct emission *job)
{
    write_plan_text(job->out, job->outcome, report_new(job->run->arena, job->outcome, job->run->diag),
                    run_colour(job->run));
    return true;
}

static bool emit_html(const struct emission *job)
{
    write_plan_html(job->out, job->outcome, report_new(job->run->arena, job->outcome, job->run->diag));
    return true;
}

static bool emit_liveness(const struct emission *job)
{
    write_liveness(job->out, job->outcome);
    return true;
}

static bool emit_rules(const struct emission *job)
{
    write_partition_rules(job->out, job->outcome->plan, job->run->diag);
    return true;
}

static bool emit_hlo(const struct emission *job)
{
    const struct model *model = job->setup->graph->model;
    if (model && model->config->inexact)
        diag_warn(job->run->diag, "inexact-model", NULL,
                  "the program does the model's work, but not with transformers' values: %s",
                  model->config->inexact);
    if (model && job->setup->options->model.attention == ATTENTION_FLASH &&
        job->setup->options->model.task != TASK_DECODE)
        diag_warn(job->run->diag, "needs-kernel", NULL,
                  "the program calls a kernel, flash_attention, that XLA does not have; with --attention "
                  "plain it runs as it is");
    if (job->setup->options->merge_reductions)
        diag_warn(
            job->run->diag, "merge-reductions", NULL,
            "HLO cannot spell a partial sum, so merging reductions is left to XLA's reassociation pass; "
            "StableHLO output spells it");
    if (job->outcome->pipeline)
        return write_pipeline_program(job->out, job->outcome->pipeline, job->run->diag);
    return write_hlo(job->out, job->outcome->plan, job->run->diag);
}

static bool emit_stablehlo(const struct emission *job)
{
    if (job->outcome->pipeline)
        return write_pipeline_program(job->out, job->outcome->pipeline, job->run->diag);
    return write_stablehlo(job->out, job->outcome->plan, job->run->diag);
}

static const struct space *whole_space(const struct emission *job)
{
    return space_build(job->run->arena, job->setup, job->setup->options->budget != NO_BUDGET, job->run->diag);
}

static bool emit_strategies(const struct emission *job)
{
    const struct space *space = whole_space(job);
    if (space)
        write_strategies(job->out, space);
    return space != NULL;
}

static bool emit_problem_with(const struct emission *job,
                              void (*write)(struct text *out, const struct problem *problem))
{
    const struct space *space = whole_space(job);
    if (space)
        write(job->out, &space->problem);
    return space != NULL;
}

static bool emit_problem(const struct emission *job)
{
    return emit_problem_with(job, write_problem);
}

static bool emit_lp(const struct emission *job)
{
    return emit_problem_with(job, write_lp);
}

static const struct format formats[] = {
    {"json", FORMAT_OF_PLAN, emit_json},
    {"text", FORMAT_OF_PLAN, emit_text},
    {"html", FORMAT_OF_PLAN, emit_html},
    {"liveness", FORMAT_OF_PLAN, emit_liveness},
    {"rules", FORMAT_OF_PLAN, emit_rules},
    {"hlo", FORMAT_OF_PROGRAM, emit_hlo},
    {"stablehlo", FORMAT_OF_PROGRAM, emit_stablehlo},
    {"strategies", FORMAT_OF_PROBLEM, emit_strategies},
    {"problem", FORMAT_OF_PROBLEM, emit_problem},
    {"lp", FORMAT_OF_PROBLEM, emit_lp},
};

/* Checked before the search, which may be long. */
static bool program_suits(struct run *run, const struct format *format, const struct setup *setup)
{
    struct place place = flag_place(run, "emit");
    bool is_stablehlo = setup->graph->format == FORMAT_STABLEHLO;
    if (setup->mesh->profile->tile)
        return diag_error(run->diag, place,
                          "profile '%s' is a grid of cores, which XLA cannot run, so it has no %s output",
                          setup->mesh->profile->name, format->name) ||
               diag_hint(run->diag, "use --emit json, text or html");
    if (is_stablehlo != (format->write == emit_stablehlo))
        return diag_error(run->diag, place, "%s output needs %s input", format->name,
                          is_stablehlo ? "HLO or JSON" : "StableHLO") ||
               diag_hint(run->diag, "use --emit %s for this program", is_stablehlo ? "stablehlo" : "hlo");
    return true;
}

/* The others describe one graph on one mesh. */
static bool pipeline_suits(struct run *run, const struct format *format)
{
    return format->subject == FORMAT_OF_PROGRAM || format->write == emit_json || format->write == emit_text ||
           format->write == emit_html ||
           diag_error(run->diag, flag_place(run, "emit"), "a pipeline has no %s output", format->name) ||
           diag_hint(run->diag, "use --emit json, text, html, hlo or stablehlo");
}

const struct format *emit_format(struct run *run, const struct setup *setup)
{
    const char *names[COUNT(formats)];
    for (int i = 0; i < COUNT(formats); i++)
        names[i] = formats[i].name;
    int found = flag_choice(run, "emit", "format", names, COUNT(formats));
    if (found < 0 || (setup && setup->mesh->stages.name && !pipeline_suits(run, &formats[found])) ||
        (formats[found].subject == FORMAT_OF_PROGRAM && setup && !program_suits(run, &formats[found], setup)))
        return NULL;
    return &formats[found];
}

static const char *summary(struct run *run, const struct setup *setup, const struct outcome *outcome)
{
    struct arena *arena = run->arena;
    struct cost_figures cost = outcome_cost(outcome);
    struct text line = {.arena = arena};
    text_printf(&line, "%s on %s: %s a step (%s of exposed communication), peak %s a device; %s",
                setup->graph->name, mesh_text(arena, setup->mesh),
                quantity_text(arena, QUANTITY_SECONDS, cost.total_seconds),
                quantity_text(arena, QUANTITY_SECONDS, cost.exposed_seconds),
                quantity_text(arena, QUANTITY_BYTES, (double)cost.peak_bytes), outcome_status(outcome));
    if (outcome->has_bound)
        text_printf(&line, ", gap %.2f%%", 100 * outcome_gap(outcome));
    text_printf(&line, "; took %s", quantity_text(arena, QUANTITY_SECONDS, clock_seconds() - run->started));
    return text_string(&line);
}

bool emit(struct run *run, const struct format *format, const struct setup *setup,
          const struct outcome *outcome)
{
    struct text out = {.arena = run->arena};
    if (outcome)
        warn_of_plan(outcome->plan, run->diag);
    if (!format->write(&(struct emission){run, &out, setup, outcome}) || !run_output(run, &out))
        return false;
    if (outcome)
        run->summary = summary(run, setup, outcome);
    return true;
}
