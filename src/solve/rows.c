/* Rewrites loads and rows. */
#include "shardplan/solve/rows.h"

#include <stdlib.h>
#include <string.h>

/* Takes each load's least out of the capacities, so that a load that no label changes disappears. */
static void map_loads(struct store *store, struct arena *scratch, const struct solver_model *from,
                      const struct mapping *mapping, struct solver_model *to)
{
    int64_t *taken = NEW(scratch, int64_t, from->row_count + 1);
    int64_t *bytes = NEW(scratch, int64_t, to->most_labels);
    to->loads.at = NEW(store->arena, struct load, from->loads.count);
    EACH (load, from->loads) {
        const struct image *image = &mapping->images[load->variable];
        int count = image->variable == FIXED ? 1 : to->variables[image->variable].label_count;
        int64_t least = INT64_MAX, most = 0;
        for (int label = 0; label < count; label++) {
            bytes[label] = load->bytes[image->label_of[label]];
            least = MIN(least, bytes[label]);
            most = MAX(most, bytes[label]);
        }
        taken[load->first] += least;
        taken[load->end] -= least;
        if (least == most)
            continue;
        for (int label = 0; label < count; label++)
            bytes[label] -= least;
        to->loads.at[to->loads.count++] =
            (struct load){image->variable, load->first, load->end, store_amounts(store, bytes, count)};
    }
    to->row_count = from->row_count;
    to->capacity = NEW(store->arena, int64_t, to->row_count);
    int64_t held = 0;
    for (int row = 0; row < to->row_count; row++) {
        held += taken[row];
        to->capacity[row] = from->capacity[row] - held;
    }
}

/* For each row, the most that its loads can hold. */
static int64_t *row_ceilings(struct arena *scratch, const struct solver_model *model)
{
    int64_t *ceilings = NEW(scratch, int64_t, model->row_count + 1);
    EACH (load, model->loads) {
        int64_t most = 0;
        for (int label = 0; label < model->variables[load->variable].label_count; label++)
            most = MAX(most, load->bytes[label]);
        ceilings[load->first] += most;
        ceilings[load->end] -= most;
    }
    for (int row = 1; row < model->row_count; row++)
        ceilings[row] += ceilings[row - 1];
    return ceilings;
}

/* A row is implied if it cannot overflow, or if a neighbour has all of its loads and no more capacity. */
static bool *needed_rows(struct arena *scratch, const struct solver_model *model)
{
    int count = model->row_count;
    int *starts = NEW(scratch, int, count + 1), *ends = NEW(scratch, int, count + 1);
    EACH (load, model->loads) {
        starts[load->first]++;
        ends[load->end]++;
    }
    for (int row = 1; row < count; row++) {
        starts[row] += starts[row - 1];
        ends[row] += ends[row - 1];
    }
    const int64_t *ceilings = row_ceilings(scratch, model), *capacity = model->capacity;
    bool *needed = NEW(scratch, bool, count);
    int *kept = NEW(scratch, int, count), depth = 0;
    for (int row = 0; row < count; row++) {
        if (ceilings[row] <= capacity[row])
            continue;
        while (depth && ends[kept[depth - 1]] == ends[row] && capacity[row] <= capacity[kept[depth - 1]])
            needed[kept[--depth]] = false;
        if (depth && starts[kept[depth - 1]] == starts[row] && capacity[kept[depth - 1]] <= capacity[row])
            continue;
        needed[row] = true;
        kept[depth++] = row;
    }
    return needed;
}

static void drop_implied_rows(struct arena *scratch, struct solver_model *model)
{
    const bool *needed = needed_rows(scratch, model);
    int *needed_before = NEW(scratch, int, model->row_count + 1), rows = 0, loads = 0;
    for (int row = 0; row < model->row_count; row++) {
        if (needed[row])
            model->capacity[rows++] = model->capacity[row];
        needed_before[row + 1] = rows;
    }
    model->row_count = rows;
    EACH (load, model->loads) {
        load->first = needed_before[load->first];
        load->end = needed_before[load->end];
        if (load->first < load->end)
            model->loads.at[loads++] = *load;
    }
    model->loads.count = loads;
}

static int compare_loads(const void *left, const void *right)
{
    const struct load *a = left, *b = right;
    return a->variable != b->variable ? a->variable - b->variable
           : a->first != b->first     ? a->first - b->first
                                      : a->end - b->end;
}

static void sum_equal_spans(struct store *store, struct arena *scratch, struct solver_model *model)
{
    struct load *loads = model->loads.at;
    int64_t *bytes = NEW(scratch, int64_t, model->most_labels);
    int kept = 0;
    qsort(loads, (size_t)model->loads.count, sizeof *loads, compare_loads);
    for (int first = 0, end; first < model->loads.count; first = end) {
        struct load sum = loads[first];
        int count = model->variables[sum.variable].label_count;
        memcpy(bytes, sum.bytes, (size_t)count * sizeof *bytes);
        for (end = first + 1; end < model->loads.count && !compare_loads(&sum, &loads[end]); end++)
            for (int label = 0; label < count; label++)
                bytes[label] += loads[end].bytes[label];
        if (end > first + 1)
            sum.bytes = store_amounts(store, bytes, count);
        loads[kept++] = sum;
    }
    model->loads.count = kept;
}

void rows_rewrite(struct store *store, const struct solver_model *from, const struct mapping *mapping,
                  struct solver_model *to)
{
    struct arena *scratch = arena_new();
    map_loads(store, scratch, from, mapping, to);
    drop_implied_rows(scratch, to);
    sum_equal_spans(store, scratch, to);
    arena_free(scratch);
}
