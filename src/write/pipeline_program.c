/* Writes the functions of all the stages. */
#include "shardplan/write/pipeline.h"

#include "shardplan/write/program.h"
#include "shardplan/write/stage_functions.h"

static void warn_of_partial_sums(struct arena *arena, const struct outcome *outcomes, int stages,
                                 struct diag *diag)
{
    const struct value *value = NULL;
    for (int stage = 0; stage < stages && !value; stage++)
        value = partial_between_functions(arena, outcomes[stage].plan);
    if (value)
        diag_warn(diag, "partial-between-functions", arena_printf(diag->arena, "%s", value->name),
                  "a partial sum such as '%s' cannot pass between a stage's functions, so the program "
                  "reduces it in "
                  "each micro-batch, and is slower than the plan says",
                  value->name);
}

bool write_pipeline_program(struct text *out, const struct pipeline_outcome *planned, struct diag *diag)
{
    const struct pipeline *pipeline = &planned->pipeline;
    struct arena *arena = arena_new();
    const struct outcome *outcomes = stage_outcomes(arena, planned);
    warn_of_partial_sums(arena, outcomes, pipeline->shape.stages, diag);
    VEC(const struct plan *) functions = {0};
    for (int stage = 0; stage < pipeline->shape.stages; stage++) {
        struct written_stage written = stage_functions(arena, planned, stage, outcomes[stage].plan);
        for (int i = 0; i < pipeline->graphs.stages[stage].functions.count; i++)
            PUSH(arena, functions, written.functions[i].plan);
    }
    bool ok = pipeline->source->graph->format == FORMAT_STABLEHLO
                  ? write_stablehlo_functions(out, &(struct plan){.setup = pipeline->source->setup},
                                              functions.at, functions.count, diag)
                  : write_hlo_functions(out, functions.at, functions.count, diag);
    arena_free(arena);
    return ok;
}
