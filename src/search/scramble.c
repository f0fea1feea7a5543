#include "shardplan/search/scramble.h"

#include "shardplan/base/map.h"
#include "shardplan/base/random.h"

enum { COSTLIEST_LABEL = 1 << 20 };

static struct cost_matrix *bans_of(struct arena *arena, const struct cost_matrix *matrix)
{
    size_t count = (size_t)matrix->rows * (size_t)matrix->cols;
    int64_t *cells = NEW(arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        cells[i] = matrix->cells[i] == COST_FORBIDDEN ? COST_FORBIDDEN : 0;
    struct cost_matrix bans = {matrix->rows, matrix->cols, cells};
    return COPY(arena, struct cost_matrix, &bans, 1);
}

struct problem problem_scrambled(struct arena *arena, const struct problem *problem, uint64_t seed)
{
    struct random random = {seed};
    struct problem scrambled = *problem;
    scrambled.nodes.at = COPY(arena, struct node, problem->nodes.at, problem->nodes.count);
    scrambled.edges.at = COPY(arena, struct edge, problem->edges.at, problem->edges.count);
    EACH (node, scrambled.nodes) {
        int64_t *costs = NEW(arena, int64_t, node->label_count);
        for (int label = 0; label < node->label_count; label++)
            costs[label] = node->costs[label] == COST_FORBIDDEN ? COST_FORBIDDEN
                                                                : random_below(&random, COSTLIEST_LABEL);
        node->costs = costs;
    }
    struct map bans = {.arena = arena};
    EACH (edge, scrambled.edges) {
        void **slot = map_slot(&bans, &edge->matrix, sizeof(const struct cost_matrix *));
        if (!*slot)
            *slot = bans_of(arena, edge->matrix);
        edge->matrix = *slot;
    }
    return scrambled;
}
