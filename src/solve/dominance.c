/* Finds labels that another label of their group beats whatever the neighbours choose. */
#include "shardplan/solve/presolve.h"

/* Comparing labels is quadratic, so past this much work the remaining groups keep all of theirs. */
#define WORK_LIMIT INT64_C(400000000)
#define UNKNOWN INT64_MIN

/* The least that class `a` costs above class `b`, over the partners that `a` permits. */
static int64_t compute_margin(const struct table *table, int a, int b)
{
    int64_t margin = COST_FORBIDDEN;
    for (int col = 0; col < table->cols; col++) {
        int64_t own = table_cell(table, a, col), rival = table_cell(table, b, col);
        if (own >= COST_FORBIDDEN)
            continue;
        if (rival >= COST_FORBIDDEN)
            return -COST_FORBIDDEN;
        margin = MIN(margin, own - rival);
    }
    return margin;
}

/* Margins of one class over each other, filled in when first asked for. */
static int64_t *margins_of(struct dominance *dominance, const struct table *table, int a)
{
    uintptr_t key[] = {(uintptr_t)table, (uintptr_t)a};
    void **slot = map_slot(&dominance->margins, key, sizeof key);
    if (!*slot) {
        int64_t *margins = NEW(dominance->margins.arena, int64_t, table->rows);
        for (int b = 0; b < table->rows; b++)
            margins[b] = UNKNOWN;
        dominance->work += 8 * (int64_t)table->rows;
        *slot = margins;
    }
    return *slot;
}

/* Every column of a table has a zero and every row too, so no margin is above zero. */
static bool beats(struct dominance *dominance, const struct group *group, int64_t **margins, int b, int a)
{
    int64_t lead = group->costs[a] - group->costs[b];
    if (lead < 0)
        return false;
    EACH (load, group->loads) {
        dominance->work++;
        if (load->bytes[b] > load->bytes[a])
            return false;
    }
    for (int i = 0; i < group->arcs.count; i++) {
        const struct arc *arc = &group->arcs.at[i];
        if (!margins[i])
            margins[i] = margins_of(dominance, arc->table, arc->class_of[a]);
        int64_t *margin = &margins[i][arc->class_of[b]];
        if (*margin == UNKNOWN) {
            *margin = compute_margin(arc->table, arc->class_of[a], arc->class_of[b]);
            dominance->work += arc->table->cols;
        }
        dominance->work += 2;
        lead += MIN(*margin, 0);
        if (lead < 0)
            return false;
    }
    return true;
}

static int *find_stand_ins(struct dominance *dominance, const struct group *group)
{
    struct arena *arena = dominance->verdicts.arena;
    int *stand_in = NEW(arena, int, group->label_count);
    int64_t **margins = NEW(arena, int64_t *, group->arcs.count);
    for (int a = 0; a < group->label_count; a++)
        stand_in[a] = a;
    /* From the last down, so that of equal labels the first is kept. */
    for (int a = group->label_count - 1; a >= 0 && dominance->work < WORK_LIMIT; a--) {
        for (int i = 0; i < group->arcs.count; i++)
            margins[i] = NULL;
        for (int b = 0; b < group->label_count && stand_in[a] == a; b++)
            if (b != a && stand_in[b] == b && beats(dominance, group, margins, b, a))
                stand_in[a] = b;
        dominance->work += group->label_count;
    }
    for (int a = 0; a < group->label_count; a++)
        while (stand_in[stand_in[a]] != stand_in[a])
            stand_in[a] = stand_in[stand_in[a]];
    return stand_in;
}

const int *dominance_stand_ins(struct dominance *dominance, const struct group *group)
{
    struct arena *arena = dominance->verdicts.arena;
    dominance->key.count = 0;
    PUSH(arena, dominance->key, group->costs);
    EACH (load, group->loads)
        PUSH(arena, dominance->key, load->bytes);
    EACH (arc, group->arcs) {
        PUSH(arena, dominance->key, arc->table);
        PUSH(arena, dominance->key, arc->class_of);
    }
    void **slot =
        map_slot(&dominance->verdicts, dominance->key.at, (size_t)dominance->key.count * sizeof(void *));
    if (!*slot)
        *slot = find_stand_ins(dominance, group);
    return *slot;
}
