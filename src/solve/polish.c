/* Offers each variable a few labels besides its own, and has the eliminator choose among them. */
#include "shardplan/solve/worker.h"

enum { NARROW_TABLE = 1000, TABLE_PER_CHOICE = 500 };

/* Adds the labels of lowest score. The scan starts anywhere, so that ties fall differently each time. */
static void add_best_scored(struct choices *choices, const struct polish *polish,
                            const struct variable *variable, struct random *random)
{
    const double *scores = polish->scores + variable->first_label;
    int given = choices->count, most = MIN(given + polish->width, MOST_CHOICES), *labels = choices->labels;
    int label = variable->label_count > most ? random_below(random, variable->label_count) : 0;
    for (int seen = 0; seen < variable->label_count;
         seen++, label = label + 1 < variable->label_count ? label + 1 : 0) {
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
    const struct solver_model *model = worker->model;
    for (int g = 0; g < model->variable_count; g++) {
        struct choices *choices = &worker->choices[g];
        choices->count = 1;
        choices->labels[0] = labels[g];
        if (polish->region && !polish->region[g])
            continue;
        if (polish->other && polish->other[g] != labels[g])
            choices->labels[choices->count++] = polish->other[g];
        if (polish->width)
            add_best_scored(choices, polish, &model->variables[g], &worker->random);
        worker->meter.work += 20 + 3 * model->variables[g].label_count;
    }
    eliminate(worker->eliminator, worker->choices, worker->relaxation.priced,
              MAX(NARROW_TABLE, TABLE_PER_CHOICE * polish->width), &worker->random, &worker->meter, labels);
}
