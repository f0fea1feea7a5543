/* Finds labels that another label of their group beats whatever the neighbours choose. */
#include "shardplan/solve/presolve.h"

/* Comparing labels is quadratic, so past this much work the remaining groups keep all of theirs. */
#define WORK_LIMIT INT64_C(400000000)

/* What each class of an arc pays with one partner that costs label `a` nothing. */
static const int64_t *costs_with_free_partner(const struct arc *arc, int a)
{
    int col = 0;
    while (col + 1 < arc->table->cols && table_cell(arc->table, arc->class_of[a], col) != 0)
        col++;
    return arc->table->transposed->cells + (size_t)col * (size_t)arc->rows;
}

/* Most pairs fail on those partners alone, which are far cheaper to ask than all of them. */
static bool may_beat(const struct group *group, const int64_t *const *rivals, int b, int a)
{
    int64_t lead = group->costs[a] - group->costs[b];
    for (int i = 0; i < group->arcs.count && lead >= 0; i++)
        lead -= rivals[i][group->arcs.at[i].class_of[b]];
    return lead >= 0;
}

/* What is left of b's lead with the partner, of those that `a` permits, that suits it worst; or anything
 * negative. */
static int64_t lead_after(struct dominance *dominance, const struct table *table, int b, int a, int64_t lead)
{
    int64_t loss = 0;
    for (int col = 0; a != b && col < table->cols && loss <= lead; col++, dominance->work++) {
        int64_t own = table_cell(table, a, col), rival = table_cell(table, b, col);
        if (rival >= COST_FORBIDDEN && own < COST_FORBIDDEN)
            return -1;
        loss = MAX(loss, rival - own);
    }
    return lead - loss;
}

static bool beats(struct dominance *dominance, const struct group *group, int b, int a)
{
    EACH (load, group->loads) {
        dominance->work++;
        if (load->bytes[b] > load->bytes[a])
            return false;
    }
    int64_t lead = group->costs[a] - group->costs[b];
    for (const struct arc *arc = group->arcs.at; arc < group->arcs.at + group->arcs.count && lead >= 0; arc++)
        lead = lead_after(dominance, arc->table, arc->class_of[b], arc->class_of[a], lead);
    return lead >= 0;
}

static int *find_stand_ins(struct dominance *dominance, const struct group *group)
{
    struct arena *arena = dominance->verdicts.arena;
    int *stand_in = NEW(arena, int, group->label_count);
    const int64_t **rivals = NEW(arena, const int64_t *, group->arcs.count);
    for (int a = 0; a < group->label_count; a++)
        stand_in[a] = a;
    /* From the last down, so that of equal labels the first is kept. */
    for (int a = group->label_count - 1; a >= 0 && dominance->work < WORK_LIMIT; a--) {
        for (int i = 0; i < group->arcs.count; i++)
            rivals[i] = costs_with_free_partner(&group->arcs.at[i], a);
        for (int b = 0; b < group->label_count && stand_in[a] == a; b++)
            if (b != a && stand_in[b] == b && may_beat(group, rivals, b, a) && beats(dominance, group, b, a))
                stand_in[a] = b;
        dominance->work += 2 * (int64_t)group->label_count;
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
