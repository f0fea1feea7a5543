/* Takes a graph from the program as it was read to the one that is planned. */
#include "shardplan/ir/finish.h"

bool graph_finish(struct arena *arena, struct graph *graph, struct diag *diag)
{
    struct arena *scratch = arena_new();
    struct survey survey = {0};
    bool ok = graph_survey(arena, scratch, graph, &survey, diag);
    if (ok) {
        graph_inline(arena, scratch, graph, &survey);
        graph_index(arena, graph);
        graph->fingerprint = graph_fingerprint(arena, scratch, graph);
    }
    arena_free(scratch);
    return ok;
}
