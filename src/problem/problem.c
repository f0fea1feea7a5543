/* What given labels cost and hold, in exact integers. */
#include "shardplan/problem/problem.h"

#include <stdlib.h>

struct event {
    int64_t time;
    int usage;
    bool starts;
};

int64_t edge_cost(const struct edge *edge, int from_label, int to_label)
{
    size_t row = (size_t)(edge->row_of ? edge->row_of[from_label] : from_label);
    size_t col = (size_t)(edge->col_of ? edge->col_of[to_label] : to_label);
    return edge->matrix->cells[row * (size_t)edge->matrix->cols + col];
}

int64_t problem_cost(const struct problem *problem, const int *labels)
{
    int64_t cost = 0;
    for (int n = 0; n < problem->nodes.count; n++)
        cost = cost_add(cost, problem->nodes.at[n].costs[labels[n]]);
    EACH (edge, problem->edges)
        cost = cost_add(cost, edge_cost(edge, labels[edge->from], labels[edge->to]));
    return cost;
}

/* Intervals are half open, so at one time ends come first. */
static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time) : a->starts - b->starts;
}

int problem_rows(const struct problem *problem, struct row_span *spans)
{
    struct arena *scratch = arena_new();
    struct event *events = NEW(scratch, struct event, 2 * (size_t)problem->usages.count);
    size_t count = 0;
    for (int u = 0; u < problem->usages.count; u++) {
        const struct usage *usage = &problem->usages.at[u];
        spans[u] = (struct row_span){0};
        if (usage->start < usage->end) {
            events[count++] = (struct event){usage->start, u, true};
            events[count++] = (struct event){usage->end, u, false};
        }
    }
    qsort(events, count, sizeof *events, compare_events);
    int rows = 0;
    for (size_t i = 0; i < count; i++) {
        if (events[i].starts) {
            spans[events[i].usage].first = rows;
        } else {
            rows += events[i - 1].starts;
            spans[events[i].usage].end = rows;
        }
    }
    arena_free(scratch);
    return rows;
}

int64_t problem_peak(const struct problem *problem, const int *labels)
{
    struct arena *scratch = arena_new();
    struct row_span *spans = NEW(scratch, struct row_span, problem->usages.count);
    int rows = problem_rows(problem, spans);
    int64_t *change = NEW(scratch, int64_t, rows + 1);
    for (int u = 0; u < problem->usages.count; u++) {
        const struct usage *usage = &problem->usages.at[u];
        change[spans[u].first] += usage->bytes[labels[usage->node]];
        change[spans[u].end] -= usage->bytes[labels[usage->node]];
    }
    int64_t held = 0, peak = 0;
    for (int row = 0; row < rows; row++) {
        held += change[row];
        peak = MAX(peak, held);
    }
    arena_free(scratch);
    return peak;
}
