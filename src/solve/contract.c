/* Finds variables whose label follows from a neighbour's: leaves that hold no memory, and forced partners. */
#include <string.h>

#include "shardplan/solve/presolve.h"

struct contraction {
    struct store *store;
    struct arena *scratch;
    const struct solver_model *model;
    int *parent;          /* by variable; itself if it has none */
    const int **label_of; /* by variable: its label for each of its parent's */
    int *family;          /* union-find over variables joined so far */
    int *labels, *class_label, *row_label;
    int64_t *class_cost, *row_cost;
    int merged;
};

static int family_of(struct contraction *contraction, int variable)
{
    int *family = contraction->family;
    while (family[variable] != variable)
        variable = family[variable] = family[family[variable]];
    return variable;
}

/* Makes a variable follow the other end of its arc, taking row_label[class] for each of that end's classes.
 */
static void follow(struct contraction *contraction, int variable, const struct arc *arc)
{
    int count = contraction->model->variables[arc->other].label_count;
    for (int label = 0; label < count; label++)
        contraction->labels[label] = contraction->row_label[arc->other_class_of[label]];
    contraction->label_of[variable] = store_ints(contraction->store, contraction->labels, count);
    contraction->parent[variable] = arc->other;
    contraction->family[family_of(contraction, variable)] = family_of(contraction, arc->other);
    contraction->merged++;
}

/* Finds a leaf's best label, and its cost, for each class at the other end of its arc. */
static void best_replies(struct contraction *contraction, const struct variable *leaf, const int64_t *costs,
                         const struct arc *arc)
{
    const struct matrix *matrix = arc->matrix;
    for (int row = 0; row < matrix->rows; row++)
        contraction->class_cost[row] = INT64_MAX;
    for (int label = 0; label < leaf->label_count; label++) {
        int row = arc->class_of[label];
        if (costs[label] < contraction->class_cost[row]) {
            contraction->class_cost[row] = costs[label];
            contraction->class_label[row] = label;
        }
    }
    for (int col = 0; col < matrix->cols; col++) {
        int64_t least = INT64_MAX;
        for (int row = 0; row < matrix->rows; row++) {
            int64_t cost = contraction->class_cost[row] + matrix_cell(matrix->transposed, col, row);
            if (cost < least) {
                least = cost;
                contraction->row_label[col] = contraction->class_label[row];
            }
        }
        contraction->row_cost[col] = MIN(least, COST_FORBIDDEN);
    }
}

/* Peeling a leaf may make its neighbour one, so whole trees go in one pass. */
static void peel_leaves(struct contraction *contraction)
{
    const struct solver_model *model = contraction->model;
    int *degree = NEW(contraction->scratch, int, model->variable_count);
    int64_t **gathered = NEW(contraction->scratch, int64_t *, model->variable_count);
    for (int g = 0; g < model->variable_count; g++)
        degree[g] = model->variables[g].arcs.count;
    for (int first = model->variable_count - 1; first >= 0; first--) {
        for (int g = first; degree[g] == 1 && !model->variables[g].loads.count; g = contraction->parent[g]) {
            const struct variable *leaf = &model->variables[g];
            const struct arc *arc = leaf->arcs.at;
            while (contraction->parent[arc->other] == g)
                arc++;
            best_replies(contraction, leaf, gathered[g] ? gathered[g] : leaf->costs, arc);
            follow(contraction, g, arc);
            const struct variable *other = &model->variables[arc->other];
            if (!gathered[arc->other])
                gathered[arc->other] = COPY(contraction->scratch, int64_t, other->costs, other->label_count);
            int64_t *costs = gathered[arc->other];
            for (int label = 0; label < other->label_count; label++)
                costs[label] = cost_add(costs[label], contraction->row_cost[arc->other_class_of[label]]);
            degree[g] = 0;
            degree[arc->other]--;
        }
    }
}

/* Whether each class at the other end of the arc permits at most one of the variable's labels. */
static bool is_forced(struct contraction *contraction, const struct variable *variable, const struct arc *arc)
{
    const struct matrix *matrix = arc->matrix->transposed;
    if (!matrix->permitted || matrix->cols != variable->label_count)
        return false;
    for (int label = 0; label < variable->label_count; label++)
        contraction->class_label[arc->class_of[label]] = label;
    for (int row = 0; row < matrix->rows; row++) {
        int partners = 0;
        contraction->row_label[row] = 0;
        for (int word = 0; word < matrix->words; word++) {
            uint64_t bits = matrix->permitted[(size_t)row * (size_t)matrix->words + (size_t)word];
            if (!bits)
                continue;
            if (partners++ || bits & (bits - 1))
                return false;
            contraction->row_label[row] = contraction->class_label[word * 64 + __builtin_ctzll(bits)];
        }
    }
    return true;
}

static void follow_forced(struct contraction *contraction)
{
    for (int g = contraction->model->variable_count - 1; g >= 0; g--) {
        const struct variable *variable = &contraction->model->variables[g];
        EACH (arc, variable->arcs)
            if (contraction->parent[g] == g &&
                family_of(contraction, g) != family_of(contraction, arc->other) &&
                is_forced(contraction, variable, arc))
                follow(contraction, g, arc);
    }
}

/* Gives an image to a variable and to those above it that lack one. `path` has room for every variable. */
static void place(struct contraction *contraction, struct mapping *mapping, int variable, int *path)
{
    struct store *store = contraction->store;
    int depth = 0, *labels = contraction->labels;
    for (; !mapping->images[variable].label_of && contraction->parent[variable] != variable;
         variable = contraction->parent[variable])
        path[depth++] = variable;
    if (!mapping->images[variable].label_of) {
        int count = contraction->model->variables[variable].label_count;
        for (int label = 0; label < count; label++)
            labels[label] = label;
        mapping->images[variable] = (struct image){mapping_add_variable(store->arena, mapping, count),
                                                   store_ints(store, labels, count), true};
    }
    while (depth) {
        const struct image *above = &mapping->images[variable];
        int count = mapping->label_counts.at[above->variable];
        variable = path[--depth];
        for (int label = 0; label < count; label++)
            labels[label] = contraction->label_of[variable][above->label_of[label]];
        mapping->images[variable] = (struct image){above->variable, store_ints(store, labels, count), false};
    }
}

bool contraction_find(struct store *store, const struct solver_model *model, struct mapping *mapping)
{
    struct arena *scratch = arena_new();
    struct contraction contraction = {
        .store = store,
        .scratch = scratch,
        .model = model,
        .parent = NEW(scratch, int, model->variable_count),
        .label_of = NEW(scratch, const int *, model->variable_count),
        .family = NEW(scratch, int, model->variable_count),
        .labels = NEW(scratch, int, model->most_labels),
        .class_label = NEW(scratch, int, model->most_labels),
        .row_label = NEW(scratch, int, model->most_labels),
        .class_cost = NEW(scratch, int64_t, model->most_labels),
        .row_cost = NEW(scratch, int64_t, model->most_labels),
    };
    for (int g = 0; g < model->variable_count; g++)
        contraction.parent[g] = contraction.family[g] = g;
    peel_leaves(&contraction);
    follow_forced(&contraction);
    if (contraction.merged) {
        int *path = NEW(scratch, int, model->variable_count);
        *mapping = mapping_new(store->arena, model);
        for (int g = 0; g < model->variable_count; g++)
            place(&contraction, mapping, g, path);
    }
    arena_free(scratch);
    return contraction.merged > 0;
}
