#include "shardplan/space/ledger.h"

#include <math.h>

/* Doubles hold every total exactly. */
#define LARGEST_TOTAL 0x1p52
/* All the tie-breaks together are this small a part of the cost, so that they cannot spoil a proof of the
 * optimum; but each is worth several units, so that rounding cannot outvote it. */
#define TIE_SHARE 2e-7
enum { LEAST_TIE = 4 };

int ledger_add_node(struct ledger *ledger, int label_count)
{
    PUSH(ledger->arena, ledger->nodes,
         (struct ledger_node){label_count, NEW(ledger->arena, struct charge, label_count)});
    return ledger->nodes.count - 1;
}

static double weighed(double seconds, double weight)
{
    return isinf(seconds) ? seconds : seconds * weight;
}

void ledger_charge(struct ledger *ledger, int node, const struct charge *by_label, double weight)
{
    struct ledger_node *target = &ledger->nodes.at[node];
    for (int label = 0; label < target->label_count; label++) {
        target->charges[label].seconds += weighed(by_label[label].seconds, weight);
        target->charges[label].moves += by_label[label].moves;
    }
}

struct charge_matrix *ledger_matrix_new(struct ledger *ledger, const struct spec_set *from,
                                        const struct spec_set *to, int cols)
{
    struct charge_matrix *matrix = NEW(ledger->arena, struct charge_matrix, 1);
    *matrix = (struct charge_matrix){
        ledger->matrices.count,
        from->count,
        cols,
        from,
        to,
        .cells = NEW(ledger->arena, struct charge, (size_t)from->count * (size_t)cols)};
    PUSH(ledger->arena, ledger->matrices, matrix);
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

void ledger_matrix_done(struct charge_matrix *matrix)
{
    matrix->most = most_of(matrix->cells, matrix->rows * matrix->cols);
}

void ledger_add_edge(struct ledger *ledger, struct edge edge, const char *value,
                     const struct charge_matrix *matrix)
{
    edge.matrix = &matrix->scaled;
    PUSH(ledger->arena, ledger->problem->edges, edge);
    PUSH(ledger->arena, ledger->edges, (struct ledger_edge){value, matrix});
    ledger->most_seconds += matrix->most.seconds;
    ledger->most_moves += matrix->most.moves;
}

static const int64_t *scale_charges(const struct ledger *ledger, const struct charge *charges, int count,
                                    int64_t tie)
{
    int64_t *costs = NEW(ledger->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        costs[i] = isinf(charges[i].seconds)
                       ? COST_FORBIDDEN
                       : (int64_t)(charges[i].seconds * ledger->scale) + tie * charges[i].moves;
    return costs;
}

void ledger_close(struct ledger *ledger)
{
    double least_seconds = 0;
    EACH (node, ledger->nodes) {
        struct charge most = most_of(node->charges, node->label_count);
        double least = most.seconds;
        for (int label = 0; label < node->label_count; label++)
            least = fmin(least, node->charges[label].seconds);
        least_seconds += least;
        ledger->most_seconds += most.seconds;
        ledger->most_moves += most.moves;
    }
    int exponent = 0;
    frexp(LARGEST_TOTAL / fmax(ledger->most_seconds, 1e-30), &exponent);
    ledger->scale = ldexp(1, exponent - 1);
    int64_t tie =
        MAX(LEAST_TIE, (int64_t)(TIE_SHARE * least_seconds * ledger->scale / (ledger->most_moves + 1)));
    ledger->tie_slack = (double)tie * ledger->most_moves;
    EACH (node, ledger->nodes)
        PUSH(ledger->arena, ledger->problem->nodes,
             (struct node){node->label_count, scale_charges(ledger, node->charges, node->label_count, tie)});
    EACH (at, ledger->matrices) {
        struct charge_matrix *matrix = *at;
        matrix->scaled =
            (struct cost_matrix){matrix->rows, matrix->cols,
                                 scale_charges(ledger, matrix->cells, matrix->rows * matrix->cols, tie)};
    }
}
