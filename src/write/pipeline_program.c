/* Writes the functions of all the stages. */
#include "shardplan/write/pipeline.h"

#include "shardplan/write/program.h"
#include "shardplan/write/stage_functions.h"

bool write_pipeline_program(struct text *out, const struct pipeline_outcome *planned, struct diag *diag)
{
    const struct pipeline *pipeline = &planned->pipeline;
    struct arena *arena = arena_new();
    const struct outcome *outcomes = stage_outcomes(arena, planned);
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
