/* Finds labels that another label of their variable beats whatever the neighbours choose. */
#include "shardplan/solve/presolve.h"

/* Comparing labels is quadratic, so past this much work the remaining variables keep all of theirs. */
#define WORK_LIMIT INT64_C(400000000)

/* What each class of an arc pays with one partner that costs label `a` nothing. */
static const int64_t *costs_with_free_partner(const struct arc *arc, int a)
{
    int col = 0;
    while (col + 1 < arc->matrix->cols && matrix_cell(arc->matrix, arc->class_of[a], col) != 0)
        col++;
    return arc->matrix->transposed->cells + (size_t)col * (size_t)arc->rows;
}

/* Most pairs fail on those partners alone, which are far cheaper to ask than all of them. */
static bool may_beat(const struct variable *variable, const int64_t *const *rivals, int b, int a)
{
    int64_t lead = variable->costs[a] - variable->costs[b];
    for (int i = 0; i < variable->arcs.count && lead >= 0; i++)
        lead -= rivals[i][variable->arcs.at[i].class_of[b]];
    return lead >= 0;
}

/* What is left of b's lead with the partner, of those that `a` permits, that suits it worst; or anything
 * negative. */
static int64_t lead_after(struct dominance *dominance, const struct matrix *matrix, int b, int a,
                          int64_t lead)
{
    int64_t loss = 0;
    for (int col = 0; a != b && col < matrix->cols && loss <= lead; col++, dominance->work++) {
        int64_t own = matrix_cell(matrix, a, col), rival = matrix_cell(matrix, b, col);
        if (rival >= COST_FORBIDDEN && own < COST_FORBIDDEN)
            return -1;
        loss = MAX(loss, rival - own);
    }
    return lead - loss;
}

static bool beats(struct dominance *dominance, const struct variable *variable, int b, int a)
{
    EACH (load, variable->loads) {
        dominance->work++;
        if (load->bytes[b] > load->bytes[a])
            return false;
    }
    int64_t lead = variable->costs[a] - variable->costs[b];
    for (const struct arc *arc = variable->arcs.at;
         arc < variable->arcs.at + variable->arcs.count && lead >= 0; arc++)
        lead = lead_after(dominance, arc->matrix, arc->class_of[b], arc->class_of[a], lead);
    return lead >= 0;
}

static int *find_stand_ins(struct dominance *dominance, const struct variable *variable)
{
    struct arena *arena = dominance->verdicts.arena;
    int *stand_in = NEW(arena, int, variable->label_count);
    const int64_t **rivals = NEW(arena, const int64_t *, variable->arcs.count);
    for (int a = 0; a < variable->label_count; a++)
        stand_in[a] = a;
    /* From the last down, so that of equal labels the first is kept. */
    for (int a = variable->label_count - 1; a >= 0 && dominance->work < WORK_LIMIT; a--) {
        for (int i = 0; i < variable->arcs.count; i++)
            rivals[i] = costs_with_free_partner(&variable->arcs.at[i], a);
        for (int b = 0; b < variable->label_count && stand_in[a] == a; b++)
            if (b != a && stand_in[b] == b && may_beat(variable, rivals, b, a) &&
                beats(dominance, variable, b, a))
                stand_in[a] = b;
        dominance->work += 2 * (int64_t)variable->label_count;
    }
    for (int a = 0; a < variable->label_count; a++)
        while (stand_in[stand_in[a]] != stand_in[a])
            stand_in[a] = stand_in[stand_in[a]];
    return stand_in;
}

const int *dominance_stand_ins(struct dominance *dominance, const struct variable *variable)
{
    struct arena *arena = dominance->verdicts.arena;
    dominance->key.count = 0;
    PUSH(arena, dominance->key, variable->costs);
    EACH (load, variable->loads)
        PUSH(arena, dominance->key, load->bytes);
    EACH (arc, variable->arcs) {
        PUSH(arena, dominance->key, arc->matrix);
        PUSH(arena, dominance->key, arc->class_of);
    }
    void **slot =
        map_slot(&dominance->verdicts, dominance->key.at, (size_t)dominance->key.count * sizeof(void *));
    if (!*slot)
        *slot = find_stand_ins(dominance, variable);
    return *slot;
}
