/* Writes a problem as an integer program. sN_L chooses label L of node N, eE_R_C is entry (R, C) of edge E's
 * matrix, and mR is what memory row R holds. A term has a line to itself, as readers limit a line's length.
 */
#include <inttypes.h>

#include "shardplan/write/problem.h"

static int64_t cell_of(const struct edge *edge, int row, int col)
{
    return edge->matrix->cells[(size_t)row * (size_t)edge->matrix->cols + (size_t)col];
}

/* Lists the variables: with their costs, or bare. */
static void put_variables(struct text *out, const struct problem *problem, bool with_costs)
{
    for (int n = 0; n < problem->nodes.count; n++) {
        for (int label = 0; label < problem->nodes.at[n].label_count; label++) {
            int64_t cost = problem->nodes.at[n].costs[label];
            if (with_costs)
                text_printf(out, " + %" PRId64, cost < COST_FORBIDDEN ? cost : 0);
            text_printf(out, " s%d_%d\n", n, label);
        }
    }
    for (int e = 0; e < problem->edges.count; e++) {
        const struct edge *edge = &problem->edges.at[e];
        for (int row = 0; row < edge->matrix->rows; row++) {
            for (int col = 0; col < edge->matrix->cols; col++) {
                if (cell_of(edge, row, col) >= COST_FORBIDDEN)
                    continue;
                if (with_costs)
                    text_printf(out, " + %" PRId64, cell_of(edge, row, col));
                text_printf(out, " e%d_%d_%d\n", e, row, col);
            }
        }
    }
}

static void put_node(struct text *out, const struct node *node, int n)
{
    text_printf(out, " node%d:\n", n);
    for (int label = 0; label < node->label_count; label++)
        text_printf(out, " + s%d_%d\n", n, label);
    text_put(out, " = 1\n");
    for (int label = 0; label < node->label_count; label++)
        if (node->costs[label] >= COST_FORBIDDEN)
            text_printf(out, " ban%d_%d: s%d_%d = 0\n", n, label, n, label);
}

/* The entries of one row, or one column, add up to the labels that ask for it. */
static void put_margin(struct text *out, const struct problem *problem, int e, bool is_col, int index)
{
    const struct edge *edge = &problem->edges.at[e];
    const int *index_of = is_col ? edge->col_of : edge->row_of;
    int node = is_col ? edge->to : edge->from;
    size_t start = out->length;
    text_printf(out, " %s%d_%d:\n", is_col ? "col" : "row", e, index);
    size_t named = out->length;
    for (int other = 0; other < (is_col ? edge->matrix->rows : edge->matrix->cols); other++) {
        int row = is_col ? other : index, col = is_col ? index : other;
        if (cell_of(edge, row, col) < COST_FORBIDDEN)
            text_printf(out, " + e%d_%d_%d\n", e, row, col);
    }
    for (int label = 0; label < problem->nodes.at[node].label_count; label++)
        if ((index_of ? index_of[label] : label) == index)
            text_printf(out, " - s%d_%d\n", node, label);
    if (out->length == named)
        out->length = start;
    else
        text_put(out, " = 0\n");
}

/* What starts or ends at a row. */
struct turnover {
    VEC(const struct usage *) usages[2];
};

/* Sums a node's usages that start or end here, for a variable may stand in a row only once. */
static void put_turnover(struct text *out, const struct problem *problem, const struct turnover *turnover,
                         int64_t **added)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int ends = 0; ends < 2; ends++) {
            EACH (usage, turnover->usages[ends]) {
                int node = (*usage)->node;
                for (int label = 0; label < problem->nodes.at[node].label_count; label++) {
                    int64_t *sum = &added[node][label];
                    if (pass && *sum)
                        text_printf(out, " %+" PRId64 " s%d_%d\n", *sum, node, label);
                    *sum = pass ? 0 : ends ? *sum - (*usage)->bytes[label] : *sum + (*usage)->bytes[label];
                }
            }
        }
    }
}

/* Each row is the one before it plus what changes, so the program grows with the usages and not their square.
 */
static void put_memory(struct text *out, const struct problem *problem)
{
    struct arena *scratch = arena_new();
    struct row_span *spans = NEW(scratch, struct row_span, problem->usages.count);
    int rows = problem_rows(problem, spans);
    struct turnover *turnovers = NEW(scratch, struct turnover, rows + 1);
    int64_t **added = NEW(scratch, int64_t *, problem->nodes.count);
    for (int n = 0; n < problem->nodes.count; n++)
        added[n] = NEW(scratch, int64_t, problem->nodes.at[n].label_count);
    for (int u = 0; u < problem->usages.count; u++) {
        PUSH(scratch, turnovers[spans[u].first].usages[0], &problem->usages.at[u]);
        PUSH(scratch, turnovers[spans[u].end].usages[1], &problem->usages.at[u]);
    }
    for (int row = 0; row < rows; row++) {
        text_printf(out, " held%d: - m%d\n", row, row);
        if (row)
            text_printf(out, " + m%d\n", row - 1);
        put_turnover(out, problem, &turnovers[row], added);
        text_printf(out, " = 0\n limit%d: m%d <= %" PRId64 "\n", row, row, problem->limit);
    }
    arena_free(scratch);
}

void write_lp(struct text *out, const struct problem *problem)
{
    text_put(out, "Minimize\n cost:\n");
    put_variables(out, problem, true);
    /* The format has no empty program. */
    text_put(out, problem->nodes.count ? "Subject To\n" : " 0 none\nSubject To\n none = 0\n");
    for (int n = 0; n < problem->nodes.count; n++)
        put_node(out, &problem->nodes.at[n], n);
    for (int e = 0; e < problem->edges.count; e++) {
        for (int row = 0; row < problem->edges.at[e].matrix->rows; row++)
            put_margin(out, problem, e, false, row);
        for (int col = 0; col < problem->edges.at[e].matrix->cols; col++)
            put_margin(out, problem, e, true, col);
    }
    if (problem->limit != NO_LIMIT)
        put_memory(out, problem);
    if (problem->nodes.count)
        text_put(out, "Binary\n");
    put_variables(out, problem, false);
    text_put(out, "End\n");
}
