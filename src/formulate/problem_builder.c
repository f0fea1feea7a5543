#include "shardplan/formulate/problem_builder.h"

#include <math.h>

/* Doubles hold every total exactly. */
#define LARGEST_TOTAL 0x1p52
/* All the tie-breaks together are this small a part of the cost, so that they cannot spoil a proof of the
 * optimum; but each is worth several units, so that rounding cannot outvote it. */
#define TIE_SHARE 2e-7
enum { LEAST_TIE = 4 };

int problem_add_node(struct problem_builder *builder, int label_count)
{
    PUSH(builder->arena, builder->nodes,
         (struct charged_node){label_count, NEW(builder->arena, struct charge, label_count)});
    return builder->nodes.count - 1;
}

static double weighed(double seconds, double weight)
{
    return isinf(seconds) ? seconds : seconds * weight;
}

void problem_charge(struct problem_builder *builder, int node, const struct charge *by_label, double weight)
{
    struct charged_node *target = &builder->nodes.at[node];
    for (int label = 0; label < target->label_count; label++) {
        target->charges[label].seconds += weighed(by_label[label].seconds, weight);
        target->charges[label].moves += by_label[label].moves;
    }
}

struct charge_matrix *charge_matrix_new(struct problem_builder *builder, const struct spec_set *from,
                                        const struct spec_set *to, int cols)
{
    struct charge_matrix *matrix = NEW(builder->arena, struct charge_matrix, 1);
    *matrix = (struct charge_matrix){
        builder->matrices.count,
        from->count,
        cols,
        from,
        to,
        .cells = NEW(builder->arena, struct charge, (size_t)from->count * (size_t)cols)};
    PUSH(builder->arena, builder->matrices, matrix);
    return matrix;
}

static struct charge most_of(const struct charge *charges, int count)
{
    struct charge most = {0};
    for (int i = 0; i < count; i++)
        if (!isinf(charges[i].seconds))
            most = (struct charge){fmax(most.seconds, charges[i].seconds), MAX(most.moves, charges[i].moves)};
    return most;
}

void charge_matrix_done(struct charge_matrix *matrix)
{
    matrix->most = most_of(matrix->cells, matrix->rows * matrix->cols);
}

static void charge_diagonal(struct problem_builder *builder, struct edge edge,
                            const struct charge_matrix *matrix)
{
    struct charged_node *node = &builder->nodes.at[edge.from];
    for (int label = 0; label < node->label_count; label++) {
        struct charge cell = matrix->cells[edge.row_of[label] * matrix->cols + edge.col_of[label]];
        node->charges[label].seconds += cell.seconds;
        node->charges[label].moves += cell.moves;
    }
}

void problem_add_edge(struct problem_builder *builder, struct edge edge, const char *value,
                      const struct charge_matrix *matrix)
{
    if (edge.from == edge.to) {
        charge_diagonal(builder, edge, matrix);
        return;
    }
    edge.matrix = &matrix->scaled;
    PUSH(builder->arena, builder->problem->edges, edge);
    PUSH(builder->arena, builder->edges, (struct charged_edge){value, matrix});
    builder->most_seconds += matrix->most.seconds;
    builder->most_moves += matrix->most.moves;
}

void problem_tie_specs(struct problem_builder *builder, const char *value, struct spec_choice a,
                       struct spec_choice b)
{
    const struct spec_set *set = a.list->set;
    void **slot = map_slot(&builder->identities, &set, sizeof(const struct spec_set *));
    if (!*slot) {
        struct charge_matrix *matrix = *slot = charge_matrix_new(builder, set, set, set->count);
        for (int cell = 0; cell < set->count * set->count; cell++)
            matrix->cells[cell].seconds = cell / set->count == cell % set->count ? 0 : INFINITY;
        charge_matrix_done(matrix);
    }
    problem_add_edge(builder, (struct edge){a.group, b.group, NULL, a.list->index, b.list->index}, value,
                     *slot);
}

static const int64_t *scale_charges(const struct problem_builder *builder, const struct charge *charges,
                                    int count, int64_t tie)
{
    int64_t *costs = NEW(builder->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        costs[i] = isinf(charges[i].seconds)
                       ? COST_FORBIDDEN
                       : (int64_t)(charges[i].seconds * builder->scale) + tie * charges[i].moves;
    return costs;
}

void problem_finish(struct problem_builder *builder)
{
    double least_seconds = 0;
    EACH (node, builder->nodes) {
        struct charge most = most_of(node->charges, node->label_count);
        double least = most.seconds;
        for (int label = 0; label < node->label_count; label++)
            least = fmin(least, node->charges[label].seconds);
        least_seconds += least;
        builder->most_seconds += most.seconds;
        builder->most_moves += most.moves;
    }
    int exponent = 0;
    frexp(LARGEST_TOTAL / fmax(builder->most_seconds, 1e-30), &exponent);
    builder->scale = ldexp(1, exponent - 1);
    int64_t tie =
        MAX(LEAST_TIE, (int64_t)(TIE_SHARE * least_seconds * builder->scale / (builder->most_moves + 1)));
    builder->tie_slack = (double)tie * builder->most_moves;
    EACH (node, builder->nodes)
        PUSH(builder->arena, builder->problem->nodes,
             (struct node){node->label_count, scale_charges(builder, node->charges, node->label_count, tie)});
    EACH (at, builder->matrices) {
        struct charge_matrix *matrix = *at;
        matrix->scaled =
            (struct cost_matrix){matrix->rows, matrix->cols,
                                 scale_charges(builder, matrix->cells, matrix->rows * matrix->cols, tie)};
    }
}
