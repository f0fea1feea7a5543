/* Takes a graph from the program as it was read to the one that is planned. */
#include "shardplan/transform/finish.h"

static bool fits_in_sums(const struct graph *graph, struct diag *diag)
{
    int64_t bytes = 0;
    EACH (value, graph->values) {
        bytes += shape_bytes((*value)->shape);
        if (bytes > MAX_PROGRAM_BYTES)
            return diag_error(diag, (*value)->instr->place,
                              "the program's arrays pass the limit of 512 PiB in all") ||
                   diag_hint(diag, "check the sizes of their dimensions");
    }
    return true;
}

bool graph_finish(struct arena *arena, struct graph *graph, struct diag *diag)
{
    struct arena *scratch = arena_new();
    struct survey survey = {0};
    bool ok = graph_survey(arena, scratch, graph, &survey, diag);
    if (ok) {
        graph_inline(arena, scratch, graph, &survey);
        graph_index(arena, graph);
        graph_find_host_values(scratch, graph);
        graph->fingerprint = graph_fingerprint(arena, scratch, graph);
    }
    arena_free(scratch);
    return ok && fits_in_sums(graph, diag);
}
