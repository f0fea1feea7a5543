/* Makes random problems. */
#include "shardplan/test/random_problem.h"

#include "shardplan/base/random.h"

struct maker {
    struct arena *arena;
    struct random random;
    struct problem problem;
    int range;        /* of the leading part of a cost */
    int64_t unit;     /* what that part is multiplied by */
    double forbidden; /* the share of matrix entries that are */
};

static int between(struct maker *maker, int least, int most)
{
    return least + random_below(&maker->random, most - least + 1);
}

static int64_t *amounts(struct maker *maker, int count, double forbidden)
{
    int64_t *made = NEW(maker->arena, int64_t, count);
    for (int i = 0; i < count; i++) {
        made[i] = between(maker, 0, maker->range) * maker->unit;
        made[i] += maker->unit > 1 ? between(maker, 0, 3) : 0;
        if (random_unit(&maker->random) < forbidden)
            made[i] = COST_FORBIDDEN;
    }
    return made;
}

static void add_node(struct maker *maker, int label_count)
{
    PUSH(maker->arena, maker->problem.nodes,
         (struct node){label_count, amounts(maker, label_count, maker->forbidden / 8)});
}

static const int *maybe_map(struct maker *maker, bool mapped, int *count)
{
    if (!mapped)
        return NULL;
    int *map = NEW(maker->arena, int, *count), classes = between(maker, 1, *count + 1);
    for (int label = 0; label < *count; label++)
        map[label] = between(maker, 0, classes - 1);
    *count = classes;
    return map;
}

static void add_edge(struct maker *maker, int from, int to, bool mapped)
{
    struct cost_matrix *matrix = NEW(maker->arena, struct cost_matrix, 1);
    matrix->rows = maker->problem.nodes.at[from].label_count;
    matrix->cols = maker->problem.nodes.at[to].label_count;
    struct edge edge = {.from = from, .to = to, .matrix = matrix};
    edge.row_of = maybe_map(maker, mapped, &matrix->rows);
    edge.col_of = maybe_map(maker, mapped, &matrix->cols);
    matrix->cells = amounts(maker, matrix->rows * matrix->cols, maker->forbidden);
    PUSH(maker->arena, maker->problem.edges, edge);
}

static void add_usage(struct maker *maker, int node, int horizon)
{
    int start = between(maker, 0, horizon), end = start + between(maker, 0, horizon);
    const int64_t *bytes = amounts(maker, maker->problem.nodes.at[node].label_count, 0);
    PUSH(maker->arena, maker->problem.usages, (struct usage){node, start, end, bytes});
}

/* A share of the peak of the first labels. */
static void set_limit(struct maker *maker, int percent)
{
    const int *labels = NEW(maker->arena, int, maker->problem.nodes.count);
    maker->problem.limit = problem_peak(&maker->problem, labels) * percent / 100;
}

struct problem random_small_problem(struct arena *arena, uint64_t seed)
{
    static const int ranges[] = {2, 10, 1000};
    static const int64_t units[] = {1, 1, 100000000, 1000000000};
    static const double forbidden[] = {0, 0, 0.1, 0.3};
    struct maker maker = {.arena = arena, .random = {seed}, .problem = {.name = "small", .limit = NO_LIMIT}};
    maker.range = ranges[between(&maker, 0, COUNT(ranges) - 1)];
    maker.unit = units[between(&maker, 0, COUNT(units) - 1)];
    maker.forbidden = forbidden[between(&maker, 0, COUNT(forbidden) - 1)];
    int count = between(&maker, 1, 10);
    for (int node = 0; node < count; node++) {
        add_node(&maker, between(&maker, 1, 5));
        for (int usages = between(&maker, 0, 2); usages > 0; usages--)
            add_usage(&maker, node, 5);
    }
    for (int edges = between(&maker, 0, 3 * count); edges > 0; edges--) {
        int from = between(&maker, 0, count - 1), to = between(&maker, 0, count - 1);
        add_edge(&maker, from, to, between(&maker, 0, 3) == 0);
    }
    if (between(&maker, 0, 3))
        set_limit(&maker, between(&maker, 50, 110));
    return maker.problem;
}

struct problem random_grid_problem(struct arena *arena, uint64_t seed, int side, int label_count)
{
    struct maker maker = {arena, {seed}, {.name = "grid"}, .range = 1000, .unit = 1, .forbidden = 0.03};
    for (int node = 0; node < side * side; node++) {
        add_node(&maker, label_count);
        add_usage(&maker, node, side);
        if (node % side)
            add_edge(&maker, node - 1, node, false);
        if (node >= side)
            add_edge(&maker, node, node - side, false);
        if (node >= side && node % side)
            add_edge(&maker, node - side - 1, node, false);
    }
    set_limit(&maker, 70);
    return maker.problem;
}
