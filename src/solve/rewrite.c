/* Rewrites a model under a mapping. Dropping labels, fixing, merging and reordering variables are all this
 * step.
 */
#include <stdlib.h>
#include <string.h>

#include "shardplan/solve/rows.h"

/* Summing parallel couplings tightens the bound, but their classes multiply. They stay apart if the sum would
 * pass both of these. */
enum { SUM_CELLS = 16384, SUM_GROWTH = 3 };

/* An old coupling between two different new variables. */
struct crossing {
    int variables[2];
    int coupling;
};

/* The labels of one variable, in sets that the terms so far cannot tell apart. */
struct partition {
    int count;
    int *set_of;  /* by label */
    int *samples; /* by set: its first label */
};

struct rewriter {
    struct store *store;
    struct arena *scratch;
    const struct solver_model *old;
    const struct mapping *mapping;
    struct solver_model *model;
    int64_t **costs; /* by new variable */
    VEC(struct term) terms;
    VEC(int *) class_rooms; /* two for each term */
    struct partition sides[2], refined[2];
    int *last_set, *previous_set, *classes;
};

struct mapping mapping_new(struct arena *arena, const struct solver_model *model)
{
    return (struct mapping){.images = NEW(arena, struct image, model->variable_count),
                            .old_count = model->variable_count};
}

int mapping_add_variable(struct arena *arena, struct mapping *mapping, int label_count)
{
    PUSH(arena, mapping->label_counts, label_count);
    return mapping->label_counts.count - 1;
}

void mapping_expand(const struct mapping *mapping, const int *labels, int *old_labels)
{
    for (int g = 0; g < mapping->old_count; g++) {
        const struct image *image = &mapping->images[g];
        old_labels[g] = image->label_of[image->variable == FIXED ? 0 : labels[image->variable]];
    }
}

/* A fixed variable's cost goes to the base cost, as if that were a variable of one label. */
static int64_t *costs_of(struct rewriter *rewriter, int variable, int *count)
{
    *count = variable == FIXED ? 1 : rewriter->model->variables[variable].label_count;
    return variable == FIXED ? &rewriter->model->base_cost : rewriter->costs[variable];
}

static void add_variable_costs(struct rewriter *rewriter)
{
    for (int g = 0; g < rewriter->old->variable_count; g++) {
        const struct image *image = &rewriter->mapping->images[g];
        int count;
        int64_t *costs = costs_of(rewriter, image->variable, &count);
        for (int label = 0; label < count; label++)
            costs[label] = cost_add(costs[label], rewriter->old->variables[g].costs[image->label_of[label]]);
    }
}

/* A coupling whose ends are fixed or in one variable. */
static void fold_coupling(struct rewriter *rewriter, const struct coupling *coupling,
                          const struct image *first, const struct image *second)
{
    int count;
    int64_t *costs = costs_of(rewriter, MAX(first->variable, second->variable), &count);
    for (int label = 0; label < count; label++) {
        int row = coupling->class_of[0][first->label_of[first->variable == FIXED ? 0 : label]];
        int col = coupling->class_of[1][second->label_of[second->variable == FIXED ? 0 : label]];
        costs[label] = cost_add(costs[label], matrix_cell(coupling->matrix, row, col));
    }
}

static struct term make_term(struct rewriter *rewriter, const struct crossing *crossing, int position)
{
    const struct coupling *coupling = &rewriter->old->couplings.at[crossing->coupling];
    const struct image *images = rewriter->mapping->images;
    struct term term = {.matrix = coupling->matrix,
                        .flipped = images[coupling->variables[0]].variable != crossing->variables[0]};
    while (rewriter->class_rooms.count < 2 * (position + 1))
        PUSH(rewriter->scratch, rewriter->class_rooms,
             NEW(rewriter->scratch, int, rewriter->model->most_labels));
    for (int side = 0; side < 2; side++) {
        int old_side = side ^ term.flipped, *classes = rewriter->class_rooms.at[2 * position + side];
        const int *label_of = images[coupling->variables[old_side]].label_of;
        for (int label = 0; label < rewriter->model->variables[crossing->variables[side]].label_count;
             label++)
            classes[label] = coupling->class_of[old_side][label_of[label]];
        term.class_of[side] = classes;
    }
    return term;
}

/* Splits the sets of one side by a term's classes. The new sets of each class are chained, counting from 1.
 */
static void refine(struct rewriter *rewriter, int side, const int *class_of, int label_count)
{
    const int *old_set_of = rewriter->sides[side].set_of;
    struct partition *refined = &rewriter->refined[side];
    refined->count = 0;
    for (int label = 0; label < label_count; label++) {
        int *last = &rewriter->last_set[class_of[label]], set = *last;
        while (set && old_set_of[refined->samples[set - 1]] != old_set_of[label])
            set = rewriter->previous_set[set - 1];
        if (!set) {
            refined->samples[refined->count] = label;
            rewriter->previous_set[refined->count] = *last;
            set = *last = ++refined->count;
        }
        refined->set_of[label] = set - 1;
    }
    for (int set = 0; set < refined->count; set++)
        rewriter->last_set[class_of[refined->samples[set]]] = 0;
}

/* Takes terms from the front of a run of parallel crossings while their sum stays small; at least one. */
static void gather_terms(struct rewriter *rewriter, const struct crossing *run, const struct crossing *end)
{
    int counts[2];
    for (int side = 0; side < 2; side++) {
        counts[side] = rewriter->model->variables[run->variables[side]].label_count;
        memset(rewriter->sides[side].set_of, 0, (size_t)counts[side] * sizeof(int));
    }
    int64_t cells_apart = 0;
    rewriter->terms.count = 0;
    for (const struct crossing *next = run;
         next < end && !memcmp(next->variables, run->variables, sizeof run->variables); next++) {
        struct term term = make_term(rewriter, next, rewriter->terms.count);
        for (int side = 0; side < 2; side++)
            refine(rewriter, side, term.class_of[side], counts[side]);
        cells_apart += (int64_t)term.matrix->rows * term.matrix->cols;
        if ((int64_t)rewriter->refined[0].count * rewriter->refined[1].count >
            MAX(SUM_CELLS, SUM_GROWTH * cells_apart))
            return;
        PUSH(rewriter->scratch, rewriter->terms, term);
        for (int side = 0; side < 2; side++) {
            struct partition former = rewriter->sides[side];
            rewriter->sides[side] = rewriter->refined[side];
            rewriter->refined[side] = former;
        }
    }
}

static void add_coupling(struct rewriter *rewriter, const int variables[2])
{
    const struct partition *sides = rewriter->sides;
    const struct matrix_sum *sum =
        matrix_sum(rewriter->store, rewriter->terms.at, rewriter->terms.count,
                   (int *[]){sides[0].samples, sides[1].samples}, (int[]){sides[0].count, sides[1].count});
    struct coupling coupling = {.variables = {variables[0], variables[1]}, .matrix = sum->matrix};
    for (int side = 0; side < 2; side++) {
        int count;
        int64_t *costs = costs_of(rewriter, variables[side], &count);
        for (int label = 0; label < count; label++) {
            int set = sides[side].set_of[label];
            costs[label] = cost_add(costs[label], sum->least[side][set]);
            rewriter->classes[label] = sum->class_of[side][set];
        }
        memset(rewriter->classes + count, 0, LANES * sizeof *rewriter->classes);
        if (sum->matrix)
            coupling.class_of[side] = store_ints(rewriter->store, rewriter->classes, padded(count));
    }
    if (sum->matrix)
        rewriter->model->couplings.at[rewriter->model->couplings.count++] = coupling;
}

static int compare_crossings(const void *left, const void *right)
{
    const struct crossing *a = left, *b = right;
    for (int side = 0; side < 2; side++)
        if (a->variables[side] != b->variables[side])
            return a->variables[side] - b->variables[side];
    return a->coupling - b->coupling;
}

static void add_couplings(struct rewriter *rewriter)
{
    const struct solver_model *old = rewriter->old;
    struct crossing *crossings = NEW(rewriter->scratch, struct crossing, old->couplings.count),
                    *end = crossings;
    for (int l = 0; l < old->couplings.count; l++) {
        const struct coupling *coupling = &old->couplings.at[l];
        const struct image *first = &rewriter->mapping->images[coupling->variables[0]];
        const struct image *second = &rewriter->mapping->images[coupling->variables[1]];
        if (first->variable == FIXED || second->variable == FIXED || first->variable == second->variable)
            fold_coupling(rewriter, coupling, first, second);
        else
            *end++ = (struct crossing){
                {MIN(first->variable, second->variable), MAX(first->variable, second->variable)}, l};
    }
    qsort(crossings, (size_t)(end - crossings), sizeof *crossings, compare_crossings);
    rewriter->model->couplings.at = NEW(rewriter->store->arena, struct coupling, end - crossings);
    for (const struct crossing *next = crossings; next < end; next += rewriter->terms.count) {
        gather_terms(rewriter, next, end);
        add_coupling(rewriter, next->variables);
    }
}

static void store_costs(struct rewriter *rewriter)
{
    struct solver_model *model = rewriter->model;
    for (int g = 0; g < model->variable_count; g++) {
        int64_t *costs = rewriter->costs[g], least = COST_FORBIDDEN;
        int count = model->variables[g].label_count;
        for (int label = 0; label < count; label++)
            least = MIN(least, costs[label]);
        for (int label = 0; label < count; label++)
            costs[label] -= costs[label] < COST_FORBIDDEN ? least : 0;
        model->base_cost = cost_add(model->base_cost, least);
        model->variables[g].costs = store_amounts(rewriter->store, costs, count);
    }
}

static void make_room(struct rewriter *rewriter)
{
    struct arena *scratch = rewriter->scratch;
    struct solver_model *model = rewriter->model;
    rewriter->costs = NEW(scratch, int64_t *, model->variable_count);
    for (int g = 0; g < model->variable_count; g++) {
        model->variables[g].label_count = rewriter->mapping->label_counts.at[g];
        model->most_labels = MAX(model->most_labels, model->variables[g].label_count);
        rewriter->costs[g] = NEW(scratch, int64_t, model->variables[g].label_count);
    }
    int most = model->most_labels, most_classes = 0;
    EACH (coupling, rewriter->old->couplings)
        most_classes = MAX(most_classes, MAX(coupling->matrix->rows, coupling->matrix->cols));
    for (int side = 0; side < 2; side++) {
        rewriter->sides[side] = (struct partition){0, NEW(scratch, int, most), NEW(scratch, int, most)};
        rewriter->refined[side] = (struct partition){0, NEW(scratch, int, most), NEW(scratch, int, most)};
    }
    rewriter->last_set = NEW(scratch, int, most_classes);
    rewriter->previous_set = NEW(scratch, int, most);
    rewriter->classes = NEW(scratch, int, most + LANES);
}

struct solver_model *model_rewrite(struct store *store, const struct solver_model *model,
                                   const struct mapping *mapping)
{
    struct solver_model *rewritten = NEW(store->arena, struct solver_model, 1);
    *rewritten = (struct solver_model){
        .variables = NEW(store->arena, struct variable, mapping->label_counts.count),
        .variable_count = mapping->label_counts.count,
        .base_cost = model->base_cost,
        .most_labels = 1,
    };
    struct rewriter rewriter = {
        .store = store, .scratch = arena_new(), .old = model, .mapping = mapping, .model = rewritten};
    make_room(&rewriter);
    add_variable_costs(&rewriter);
    add_couplings(&rewriter);
    store_costs(&rewriter);
    arena_free(rewriter.scratch);
    rows_rewrite(store, model, mapping, rewritten);
    model_index(store->arena, rewritten);
    return rewritten;
}
