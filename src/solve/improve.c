/* Ways to a better labeling that leave the bound alone: dives, neighbourhoods and the last exact polish. */
#include <math.h>
#include <string.h>

#include "shardplan/solve/heap.h"
#include "shardplan/solve/worker.h"

enum {
    DIVE_SHARE = 24,
    DIVE_LEAST_PINS = 15,
    DIVE_SWEEPS = 6,
    DIVE_GROWTH = 3,
    DIVE_ROUNDS = 3,
    NEIGHBOURS = 3,
    SETTLE_PASSES = 4
};

static void try_pin(struct domains *domains, int group, int label)
{
    size_t mark = domains->trail_length;
    domains_pin(domains, group, label);
    if (!domains_propagate(domains))
        domains_undo(domains, mark);
}

/* The groups with the most links, shuffled a little. Once they are pinned, what is left is nearly a forest.
 */
static struct ranked *hubs_first(struct worker *worker, struct arena *scratch)
{
    const struct model *model = worker->model;
    struct ranked *order = NEW(scratch, struct ranked, model->group_count);
    for (int g = 0; g < model->group_count; g++)
        order[g] = (struct ranked){-model->groups[g].arcs.count * (0.3 + random_unit(&worker->random)), g};
    ranked_sort(order, model->group_count);
    return order;
}

/* Pins groups to their best beliefs in growing batches. False if that leaves no permitted labeling. */
static bool pin_in_batches(struct worker *worker, const struct ranked *order, int count)
{
    struct sweep_limits limits = {DIVE_SWEEPS, INFINITY, 0};
    for (int next = 0, batch = 1; next < count && !meter_spent(&worker->meter); batch *= DIVE_GROWTH) {
        for (int end = MIN(count, next + batch); next < end; next++) {
            const struct group *group = &worker->model->groups[order[next].item];
            try_pin(&worker->domains, order[next].item,
                    domains_best(&worker->domains, group, worker->relaxation.beliefs + group->first_label));
        }
        if (relaxation_sweep(&worker->relaxation, &worker->domains, limits, &worker->meter) == INFINITY)
            return false;
    }
    return true;
}

/* Pins some of the groups to the best labeling, and leaves the others in `order`. Returns how many they are.
 */
static int pin_to_best(struct worker *worker, struct ranked *order, int count)
{
    double kept = random_unit(&worker->random);
    int left = 0;
    for (int i = 0; i < count; i++) {
        if (random_unit(&worker->random) < kept)
            try_pin(&worker->domains, order[i].item, worker->best.labels[order[i].item]);
        else
            order[left++] = order[i];
    }
    return left;
}

void dive(struct worker *worker, const struct root *root, bool near_best)
{
    struct arena *scratch = arena_new();
    const struct model *model = worker->model;
    struct relaxation *relaxation = &worker->relaxation;
    struct ranked *order = hubs_first(worker, scratch);
    int pins = MIN(model->group_count, MAX(DIVE_LEAST_PINS, model->group_count / DIVE_SHARE));
    worker_restart(worker, root, root->domains, root->prices);
    if (near_best)
        pins = pin_to_best(worker, order, pins);
    struct sweep_limits limits = {near_best ? DIVE_SWEEPS : 1, INFINITY, 0};
    if (relaxation_sweep(relaxation, &worker->domains, limits, &worker->meter) < INFINITY &&
        pin_in_batches(worker, order, pins)) {
        int *labels = NEW(scratch, int, model->group_count);
        relaxation_round(relaxation, &worker->domains, labels);
        polish_labels(worker, &(struct polish){.scores = relaxation->beliefs, .reach = ANY_SCORE, .width = 6},
                      labels);
        master_restrict(&worker->master, &worker->domains);
        master_add(&worker->master, labels, &worker->meter);
        int *fused = COPY(scratch, int, labels, model->group_count);
        polish_labels(worker, &(struct polish){.other = worker->best.labels}, fused);
        master_add(&worker->master, fused, &worker->meter);
        adopt_changes(worker, labels);
        adopt_changes(worker, fused);
        const int *parents[MOST_PARENTS] = {fused, labels};
        int count = 2;
        if (model->row_count && priced_value(worker, fused) < (double)worker_target(worker)) {
            double *prices = COPY(scratch, double, root->prices, model->row_count);
            find_prices(worker, prices,
                        (struct price_search){root->bound, DIVE_ROUNDS, DIVE_SWEEPS, true, true});
            count += master_mixed(&worker->master, parents + count, MOST_PARENTS - 1 - count);
        }
        recombine(worker, parents, count);
    }
    arena_free(scratch);
}

/* Sets the prices to a multiple of the root's, and the scores to the root's beliefs moved to match. */
static void scale_prices(struct worker *worker, const struct root *root, double factor, struct arena *scratch)
{
    const struct model *model = worker->model;
    double *prices = NEW(scratch, double, model->row_count);
    for (int row = 0; row < model->row_count; row++)
        prices[row] = factor * root->prices[row];
    relaxation_set_prices(&worker->relaxation, prices, &worker->meter);
    for (size_t i = 0; i < model->label_total; i++)
        worker->scores[i] = root->beliefs[i] + worker->relaxation.priced[i] - root->priced[i];
}

/* Bars each label that would overflow a row if nothing else changed. */
static void bar_overflowing(struct worker *worker)
{
    const struct model *model = worker->model;
    model_excess(model, worker->best.labels, worker->excess);
    ledger_set(&worker->ledger, worker->excess);
    EACH (load, model->loads) {
        const struct group *group = &model->groups[load->group];
        int64_t slack = MAX(0, -ledger_most_in(&worker->ledger, load->first, load->end));
        int64_t room = load->bytes[worker->best.labels[load->group]] + slack;
        for (int label = 0; label < group->label_count; label++)
            if (load->bytes[label] > room)
                worker->scores[group->first_label + (size_t)label] = INFINITY;
        worker->meter.work += 40 + group->label_count;
    }
}

/* The groups nearest to a random one. Changes inside a small region are small enough to fit. */
static const bool *random_region(struct worker *worker, struct arena *scratch)
{
    const struct model *model = worker->model;
    bool *inside = NEW(scratch, bool, model->group_count);
    int *queue = NEW(scratch, int, model->group_count), count = 0;
    double share = random_unit(&worker->random);
    int size = 1 + (int)(share * share * model->group_count);
    queue[count++] = random_below(&worker->random, model->group_count);
    inside[queue[0]] = true;
    for (int next = 0; next < count && count < size; next++) {
        EACH (arc, model->groups[queue[next]].arcs) {
            if (!inside[arc->other])
                queue[count++] = arc->other;
            inside[arc->other] = true;
        }
    }
    return inside;
}

void search_neighbourhood(struct worker *worker, const struct root *root)
{
    static const int widths[] = {3, 6, 6, 24};
    struct arena *scratch = arena_new();
    const int *found[MOST_PARENTS];
    int count = 0;
    for (; count < NEIGHBOURS && !meter_spent(&worker->meter); count++) {
        double spread = 1 + 2 * random_unit(&worker->random) * random_unit(&worker->random);
        scale_prices(worker, root, count == 1 ? spread : 1 / (spread * spread), scratch);
        if (count == 2)
            bar_overflowing(worker);
        struct polish polish = {
            .scores = worker->scores,
            .reach = ANY_SCORE,
            .width = widths[random_below(&worker->random, COUNT(widths))],
            .region = random_below(&worker->random, 2) ? random_region(worker, scratch) : NULL,
        };
        int *labels = COPY(scratch, int, worker->best.labels, worker->model->group_count);
        polish_labels(worker, &polish, labels);
        adopt_changes(worker, labels);
        found[count] = labels;
    }
    count += master_promising(&worker->master, root->prices, &worker->random, found + count,
                              MOST_PARENTS - 1 - count);
    recombine(worker, found, count);
    arena_free(scratch);
}

void settle(struct worker *worker, const struct root *root)
{
    struct arena *scratch = arena_new();
    for (int pass = 0; pass < SETTLE_PASSES && !meter_halted(&worker->meter); pass++) {
        int64_t before = worker->best.cost;
        scale_prices(worker, root, 0, scratch);
        bar_overflowing(worker);
        int *labels = COPY(scratch, int, worker->best.labels, worker->model->group_count);
        polish_labels(worker, &(struct polish){.scores = worker->scores, .reach = ANY_SCORE, .width = 5},
                      labels);
        adopt_changes(worker, labels);
        if (worker->best.cost == before)
            break;
    }
    arena_free(scratch);
}
