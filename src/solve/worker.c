/* A worker's state, its best labeling, and polishing. */
#include "shardplan/solve/worker.h"

#include <math.h>
#include <string.h>

enum { NARROW_TABLE = 1000, TABLE_PER_CHOICE = 500 };

struct worker *worker_new(const struct model *model, double gap, uint64_t seed)
{
    struct arena *arena = arena_new();
    struct worker *worker = NEW(arena, struct worker, 1);
    worker->arena = arena;
    worker->model = model;
    worker->gap = gap;
    worker->random.state = seed;
    worker->best = (struct labeling){NEW(arena, int, model->group_count), COST_FORBIDDEN, INT64_MAX};
    worker->domains = domains_new(arena, model, &worker->meter.work);
    worker->relaxation = relaxation_new(arena, model);
    worker->master = master_new(arena, model);
    worker->eliminator = eliminator_new(arena, model);
    worker->choices = NEW(arena, struct choices, model->group_count);
    worker->ledger = ledger_new(arena, model->row_count);
    worker->excess = NEW(arena, int64_t, model->row_count + 1);
    worker->scores = NEW(arena, double, model->label_total);
    return worker;
}

bool worker_offer(struct worker *worker, const int *labels)
{
    const struct model *model = worker->model;
    struct labeling *best = &worker->best;
    int64_t cost = model_cost(model, labels);
    worker->meter.work += 5 * (int64_t)(model->group_count + model->links.count + model->loads.count);
    if (cost >= worker_cutoff(worker))
        return false;
    int64_t overflow = model_excess(model, labels, worker->excess);
    if (overflow > best->overflow || (overflow == best->overflow && cost >= best->cost))
        return false;
    *best = (struct labeling){memmove(best->labels, labels, (size_t)model->group_count * sizeof *labels),
                              cost, overflow};
    return true;
}

int64_t worker_cutoff(const struct worker *worker)
{
    return labeling_fits(&worker->best) ? worker->best.cost : cost_add(worker->model->ceiling, 1);
}

int64_t worker_target(const struct worker *worker)
{
    int64_t cutoff = worker_cutoff(worker);
    return labeling_fits(&worker->best) ? cutoff - (int64_t)(MIN(worker->gap, 1) * (double)cutoff) : cutoff;
}

double priced_value(struct worker *worker, const int *labels)
{
    double value = (double)model_cost(worker->model, labels) - worker->relaxation.rebate;
    EACH (load, worker->model->loads)
        value += load_price(&worker->relaxation, load) * (double)load->bytes[labels[load->group]];
    return value;
}

void worker_restart(struct worker *worker, const struct root *root, const uint8_t *domains,
                    const double *prices)
{
    domains_restore(&worker->domains, domains);
    memcpy(worker->relaxation.messages, root->messages,
           worker->model->backward_total * sizeof *root->messages);
    relaxation_set_prices(&worker->relaxation, prices, &worker->meter);
}

/* Adds the labels of lowest score. The scan starts anywhere, so that ties fall differently each time. */
static void add_best_scored(struct choices *choices, const struct polish *polish, const struct group *group,
                            struct random *random)
{
    const double *scores = polish->scores + group->first_label;
    int given = choices->count, most = MIN(given + polish->width, MOST_CHOICES), *labels = choices->labels;
    int label = group->label_count > most ? random_below(random, group->label_count) : 0;
    for (int seen = 0; seen < group->label_count;
         seen++, label = label + 1 < group->label_count ? label + 1 : 0) {
        if (scores[label] > polish->reach || label == labels[0] || label == labels[given - 1])
            continue;
        if (choices->count == most && scores[label] >= scores[labels[most - 1]])
            continue;
        int at = choices->count < most ? choices->count++ : most - 1;
        for (; at > given && scores[label] < scores[labels[at - 1]]; at--)
            labels[at] = labels[at - 1];
        labels[at] = label;
    }
}

void polish_labels(struct worker *worker, const struct polish *polish, int *labels)
{
    const struct model *model = worker->model;
    for (int g = 0; g < model->group_count; g++) {
        struct choices *choices = &worker->choices[g];
        choices->count = 1;
        choices->labels[0] = labels[g];
        if (polish->region && !polish->region[g])
            continue;
        if (polish->other && polish->other[g] != labels[g])
            choices->labels[choices->count++] = polish->other[g];
        if (polish->width)
            add_best_scored(choices, polish, &model->groups[g], &worker->random);
        worker->meter.work += 20 + 3 * model->groups[g].label_count;
    }
    eliminate(worker->eliminator, worker->choices, worker->relaxation.priced,
              MAX(NARROW_TABLE, TABLE_PER_CHOICE * polish->width), &worker->random, &worker->meter, labels);
}
