/* Two labelings differ in connected changes whose costs add up, so choosing among them is a knapsack. */
#include <math.h>

#include "shardplan/solve/heap.h"
#include "shardplan/solve/worker.h"

struct change {
    int first, end; /* of members */
    int64_t cost;   /* what making it adds */
    double bytes;   /* likewise, weighted by rows */
    bool made;
};

struct knapsack {
    struct worker *worker;
    const int *sides[2]; /* the labels before and after */
    VEC(int) members;
    VEC(struct change) changes;
    struct ranked *order; /* by cost saved for each byte taken, least first */
};

/* Bytes count at their prices, and a little even in rows that have none. */
static double load_weight(const struct worker *worker, const struct load *load)
{
    int rows = worker->model->row_count;
    double total = worker->relaxation.price_sums[rows], share = (double)(load->end - load->first) / rows;
    return total > 0 ? load_price(&worker->relaxation, load) / total + 0.01 * share : share;
}

/* Gathers the change that holds `first`. One that is forbidden is left out. */
static void add_change(struct knapsack *knapsack, struct arena *arena, int first, bool *seen)
{
    const int *before = knapsack->sides[0], *after = knapsack->sides[1];
    struct change change = {.first = knapsack->members.count};
    int64_t costs[2] = {0, 0};
    seen[first] = true;
    PUSH(arena, knapsack->members, first);
    for (int next = change.first; next < knapsack->members.count; next++) {
        int g = knapsack->members.at[next];
        const struct variable *variable = &knapsack->worker->model->variables[g];
        for (int side = 0; side < 2; side++)
            costs[side] = cost_add(costs[side], variable->costs[knapsack->sides[side][g]]);
        EACH (load, variable->loads)
            change.bytes += load_weight(knapsack->worker, load) *
                            (double)(load->bytes[after[g]] - load->bytes[before[g]]);
        EACH (arc, variable->arcs) {
            bool inside = before[arc->other] != after[arc->other];
            for (int side = 0; side < 2 && (!inside || arc->other > g); side++)
                costs[side] = cost_add(
                    costs[side], arc_cost(arc, knapsack->sides[side][g], knapsack->sides[side][arc->other]));
            if (inside && !seen[arc->other]) {
                seen[arc->other] = true;
                PUSH(arena, knapsack->members, arc->other);
            }
        }
        knapsack->worker->meter.work += 15 * (int64_t)(1 + variable->arcs.count + variable->loads.count);
    }
    change.end = knapsack->members.count;
    change.cost = costs[1] - costs[0];
    if (costs[1] < COST_FORBIDDEN)
        PUSH(arena, knapsack->changes, change);
}

static void toggle(struct knapsack *knapsack, struct change *change)
{
    struct worker *worker = knapsack->worker;
    const int *from = knapsack->sides[change->made], *to = knapsack->sides[!change->made];
    for (int m = change->first; m < change->end; m++) {
        int g = knapsack->members.at[m];
        EACH (load, worker->model->variables[g].loads) {
            if (load->bytes[to[g]] == load->bytes[from[g]])
                continue;
            segment_tree_add(&worker->row_loads, load->first, load->end,
                             load->bytes[to[g]] - load->bytes[from[g]]);
            worker->meter.work += 50;
        }
    }
    change->made = !change->made;
}

/* Whether toggling a change takes bytes, on the whole, out of rows that overflow. */
static bool relieves(const struct knapsack *knapsack, const struct change *change)
{
    struct worker *worker = knapsack->worker;
    const int *from = knapsack->sides[change->made], *to = knapsack->sides[!change->made];
    int64_t added = 0;
    for (int m = change->first; m < change->end; m++) {
        int g = knapsack->members.at[m];
        EACH (load, worker->model->variables[g].loads)
            if (load->bytes[to[g]] != load->bytes[from[g]] &&
                segment_tree_most_in(&worker->row_loads, load->first, load->end) > 0)
                added += load->bytes[to[g]] - load->bytes[from[g]];
        worker->meter.work += 40 * (int64_t)worker->model->variables[g].loads.count;
    }
    return added < 0;
}

/* Gives up the poorest savings until everything fits. */
static void shed(struct knapsack *knapsack)
{
    const struct segment_tree *row_loads = &knapsack->worker->row_loads;
    for (int i = 0; i < knapsack->changes.count && segment_tree_most(row_loads) > 0; i++) {
        struct change *change = &knapsack->changes.at[knapsack->order[i].item];
        int64_t most = segment_tree_most(row_loads);
        if (!relieves(knapsack, change))
            continue;
        toggle(knapsack, change);
        if (segment_tree_most(row_loads) > most)
            toggle(knapsack, change);
    }
}

/* Takes the richest savings that fit. */
static void fill(struct knapsack *knapsack)
{
    const struct segment_tree *row_loads = &knapsack->worker->row_loads;
    for (int i = knapsack->changes.count - 1; i >= 0; i--) {
        struct change *change = &knapsack->changes.at[knapsack->order[i].item];
        int64_t allowed = MAX(0, segment_tree_most(row_loads));
        if (change->made ? change->cost <= 0 : change->cost >= 0)
            continue;
        toggle(knapsack, change);
        if (segment_tree_most(row_loads) > allowed)
            toggle(knapsack, change);
    }
}

static void offer(struct knapsack *knapsack, struct arena *arena)
{
    int *labels = COPY(arena, int, knapsack->sides[0], knapsack->worker->model->variable_count);
    EACH (change, knapsack->changes)
        for (int m = change->first; change->made && m < change->end; m++)
            labels[knapsack->members.at[m]] = knapsack->sides[1][knapsack->members.at[m]];
    worker_offer(knapsack->worker, labels);
}

static void rank_changes(struct knapsack *knapsack, struct arena *arena)
{
    knapsack->order = NEW(arena, struct ranked, knapsack->changes.count);
    for (int c = 0; c < knapsack->changes.count; c++) {
        const struct change *change = &knapsack->changes.at[c];
        double ratio = change->bytes != 0 ? -(double)change->cost / change->bytes : INFINITY;
        knapsack->order[c] = (struct ranked){ratio < 0 ? INFINITY : ratio, c};
    }
    ranked_sort(knapsack->order, knapsack->changes.count);
}

void adopt_changes(struct worker *worker, const int *other)
{
    const struct solver_model *model = worker->model;
    if (worker->best.cost >= COST_FORBIDDEN) {
        worker_offer(worker, other);
        return;
    }
    struct arena *scratch = arena_new();
    const int *best = COPY(scratch, int, worker->best.labels, model->variable_count);
    struct knapsack knapsack = {.worker = worker, .sides = {best, other}};
    bool *seen = NEW(scratch, bool, model->variable_count);
    for (int g = 0; g < model->variable_count; g++)
        if (best[g] != other[g] && !seen[g])
            add_change(&knapsack, scratch, g, seen);
    rank_changes(&knapsack, scratch);
    model_excess(model, best, worker->excess);
    segment_tree_set(&worker->row_loads, worker->excess);
    /* First only add to what is held; then start from the cheapest of all, which lets savings trade places.
     */
    for (int pass = 0; pass < 2 && knapsack.changes.count; pass++) {
        EACH (change, knapsack.changes)
            if (pass && change->made != (change->cost < 0))
                toggle(&knapsack, change);
        shed(&knapsack);
        fill(&knapsack);
        offer(&knapsack, scratch);
    }
    worker_offer(worker, other);
    arena_free(scratch);
}
