/* Sums edge matrices, moves what depends on one side alone out of them, and merges equal rows and columns. */
#include "shardplan/solve/matrix.h"

#include <math.h>
#include <string.h>

struct grid {
    int rows, cols;
    int64_t *cells;
};

struct store store_new(struct arena *arena)
{
    struct map empty = {.arena = arena};
    return (struct store){.arena = arena, .contents = empty, .matrices = empty, .sums = empty};
}

const int *store_ints(struct store *store, const int *items, int count)
{
    return map_intern(&store->contents, items, (size_t)count * sizeof *items);
}

const int64_t *store_amounts(struct store *store, const int64_t *items, int count)
{
    return map_intern(&store->contents, items, (size_t)count * sizeof *items);
}

struct matrix *store_matrix(struct store *store, int rows, int cols, const int64_t *cells)
{
    cells = map_intern(&store->contents, cells, (size_t)rows * (size_t)cols * sizeof *cells);
    uintptr_t key[] = {(uintptr_t)cells, (uintptr_t)rows};
    void **slot = map_slot(&store->matrices, key, sizeof key);
    if (!*slot)
        *slot = COPY(store->arena, struct matrix,
                     (&(struct matrix){.rows = rows, .cols = cols, .cells = cells}), 1);
    return *slot;
}

static int64_t *transpose(struct arena *arena, int rows, int cols, const int64_t *cells)
{
    int64_t *turned = NEW(arena, int64_t, (size_t)rows * (size_t)cols);
    for (size_t row = 0; row < (size_t)rows; row++)
        for (size_t col = 0; col < (size_t)cols; col++)
            turned[col * (size_t)rows + row] = *cells++;
    return turned;
}

static struct grid turn(struct arena *arena, struct grid grid)
{
    return (struct grid){grid.cols, grid.rows, transpose(arena, grid.rows, grid.cols, grid.cells)};
}

static void add_term(struct grid grid, const struct term *term, int *const samples[2])
{
    size_t width = (size_t)term->matrix->cols;
    size_t row_step = term->flipped ? 1 : width, col_step = term->flipped ? width : 1;
    int64_t *cell = grid.cells;
    for (int row = 0; row < grid.rows; row++) {
        const int64_t *from = term->matrix->cells + (size_t)term->class_of[0][samples[0][row]] * row_step;
        for (int col = 0; col < grid.cols; col++, cell++)
            *cell = cost_add(*cell, from[(size_t)term->class_of[1][samples[1][col]] * col_step]);
    }
}

static const int64_t *take_row_minima(struct arena *arena, struct grid grid)
{
    int64_t *minima = NEW(arena, int64_t, grid.rows);
    for (int row = 0; row < grid.rows; row++) {
        int64_t *cells = grid.cells + (size_t)row * (size_t)grid.cols, least = COST_FORBIDDEN;
        for (int col = 0; col < grid.cols; col++)
            least = MIN(least, cells[col]);
        for (int col = 0; col < grid.cols; col++)
            cells[col] -= cells[col] < COST_FORBIDDEN ? least : 0;
        minima[row] = least;
    }
    return minima;
}

/* Keeps the first of each set of equal rows, and returns where each row went. */
static const int *merge_rows(struct arena *arena, struct arena *scratch, struct grid *grid)
{
    int *class_of = NEW(arena, int, grid->rows), kept = 0;
    size_t cols = (size_t)grid->cols, size = cols * sizeof *grid->cells;
    struct map seen = {.arena = scratch};
    for (int row = 0; row < grid->rows; row++) {
        const int64_t *cells = grid->cells + (size_t)row * cols;
        void **first = map_slot(&seen, cells, size);
        if (!*first) {
            memmove(grid->cells + (size_t)kept * cols, cells, size);
            class_of[row] = kept++;
            *first = &class_of[row];
        }
        class_of[row] = *(int *)*first;
    }
    grid->rows = kept;
    return class_of;
}

static struct matrix_sum *compute_sum(struct store *store, const struct term *terms, int term_count,
                                      int *const samples[2], const int counts[2])
{
    struct arena *scratch = arena_new();
    struct matrix_sum *sum = NEW(store->arena, struct matrix_sum, 1);
    struct grid grid = {counts[0], counts[1], NEW(scratch, int64_t, (size_t)counts[0] * (size_t)counts[1])};
    for (int t = 0; t < term_count; t++)
        add_term(grid, &terms[t], samples);
    sum->least[0] = take_row_minima(store->arena, grid);
    sum->class_of[0] = merge_rows(store->arena, scratch, &grid);
    grid = turn(scratch, grid);
    sum->least[1] = take_row_minima(store->arena, grid);
    sum->class_of[1] = merge_rows(store->arena, scratch, &grid);
    grid = turn(scratch, grid);
    if (grid.rows > 1 && grid.cols > 1)
        sum->matrix = store_matrix(store, grid.rows, grid.cols, grid.cells);
    arena_free(scratch);
    return sum;
}

const struct matrix_sum *matrix_sum(struct store *store, const struct term *terms, int term_count,
                                    int *const samples[2], const int counts[2])
{
    size_t term_size = 3 + (size_t)counts[0] + (size_t)counts[1], length = 0;
    if (store->key_room < 2 + (size_t)term_count * term_size) {
        store->key_room = 2 * (2 + (size_t)term_count * term_size);
        store->key = NEW(store->arena, int, store->key_room);
    }
    int *key = store->key;
    key[length++] = counts[0];
    key[length++] = counts[1];
    for (const struct term *term = terms; term < terms + term_count; term++) {
        uint64_t address = (uintptr_t)term->matrix;
        memcpy(key + length, &address, sizeof address);
        length += 2;
        key[length++] = term->flipped;
        for (int side = 0; side < 2; side++)
            for (int i = 0; i < counts[side]; i++)
                key[length++] = term->class_of[side][samples[side][i]];
    }
    void **slot = map_slot(&store->sums, key, length * sizeof *key);
    if (!*slot)
        *slot = compute_sum(store, terms, term_count, samples, counts);
    return *slot;
}

static void list_panel_rows(struct arena *arena, struct matrix *matrix)
{
    int panels = (matrix->stride + PANEL - 1) / PANEL, count = 0;
    int *starts = NEW(arena, int, panels + 1), *rows = NEW(arena, int, (size_t)panels *(size_t)matrix->rows);
    for (int panel = 0; panel < panels; panel++) {
        int end = MIN(matrix->cols, (panel + 1) * PANEL);
        for (int row = 0; row < matrix->rows; row++) {
            int col = panel * PANEL;
            while (col < end && matrix_cell(matrix, row, col) >= COST_FORBIDDEN)
                col++;
            if (col < end)
                rows[count++] = row;
        }
        starts[panel + 1] = count;
    }
    matrix->panel_rows = rows;
    matrix->panel_starts = starts;
}

static void complete_one_way(struct arena *arena, struct matrix *matrix)
{
    matrix->stride = padded(matrix->cols);
    matrix->words = (matrix->cols + 63) / 64;
    double *values = NEW(arena, double, (size_t)matrix->rows *(size_t)matrix->stride);

    uint64_t *permitted = NEW(arena, uint64_t, (size_t)matrix->rows * (size_t)matrix->words);
    matrix->values = values;

    for (int row = 0; row < matrix->rows; row++, values += matrix->stride) {
        for (int col = 0; col < matrix->stride; col++)
            values[col] = INFINITY;
        for (int col = 0; col < matrix->cols; col++) {
            int64_t cell = matrix_cell(matrix, row, col);
            if (cell < COST_FORBIDDEN) {
                values[col] = (double)cell;
                matrix->most = MAX(matrix->most, cell);
                permitted[(size_t)row * (size_t)matrix->words + (size_t)col / 64] |= UINT64_C(1) << col % 64;
            } else {
                matrix->permitted = permitted;
            }
        }
    }
    if (matrix->stride > PANEL)
        list_panel_rows(arena, matrix);
}

void matrix_complete(struct arena *arena, struct matrix *matrix)
{
    if (matrix->transposed)
        return;
    matrix->transposed = NEW(arena, struct matrix, 1);
    *matrix->transposed = (struct matrix){
        .rows = matrix->cols,
        .cols = matrix->rows,
        .cells = transpose(arena, matrix->rows, matrix->cols, matrix->cells),
        .transposed = matrix,
    };
    complete_one_way(arena, matrix);
    complete_one_way(arena, matrix->transposed);
}
