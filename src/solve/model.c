/* Makes, indexes and evaluates models. */
#include "shardplan/solve/model.h"

#include <stdlib.h>
#include <string.h>

static void add_rows(struct arena *arena, struct model *model, const struct problem *problem)
{
    struct row_span *spans = NEW(arena, struct row_span, problem->usages.count);
    if (problem->limit != NO_LIMIT)
        model->row_count = problem_rows(problem, spans);
    model->capacity = NEW(arena, int64_t, model->row_count);
    for (int row = 0; row < model->row_count; row++)
        model->capacity[row] = problem->limit;
    for (int u = 0; u < problem->usages.count; u++) {
        const struct usage *usage = &problem->usages.at[u];
        if (spans[u].first < spans[u].end)
            PUSH(arena, model->loads, (struct load){usage->node, spans[u].first, spans[u].end, usage->bytes});
    }
}

struct model *model_from_problem(struct store *store, const struct problem *problem)
{
    struct arena *arena = store->arena;
    struct model *model = NEW(arena, struct model, 1);
    model->group_count = problem->nodes.count;
    model->groups = NEW(arena, struct group, model->group_count);
    for (int n = 0; n < model->group_count; n++) {
        const struct node *node = &problem->nodes.at[n];
        model->groups[n] = (struct group){.label_count = node->label_count, .costs = node->costs};
        model->most_labels = MAX(model->most_labels, node->label_count);
    }
    int *identity = NEW(arena, int, model->most_labels);
    for (int label = 0; label < model->most_labels; label++)
        identity[label] = label;
    struct map tables = {.arena = arena};
    EACH (edge, problem->edges) {
        const struct cost_matrix *matrix = edge->matrix;
        void **slot = map_slot(&tables, matrix, sizeof *matrix);
        if (!*slot) {
            struct table table = {.rows = matrix->rows, .cols = matrix->cols, .cells = matrix->cells};
            *slot = COPY(arena, struct table, &table, 1);
        }
        struct link link = {{edge->from, edge->to},
                            *slot,
                            {edge->row_of ? edge->row_of : identity, edge->col_of ? edge->col_of : identity}};
        PUSH(arena, model->links, link);
    }
    add_rows(arena, model, problem);
    return model;
}

static int64_t *only_bans(struct arena *arena, const int64_t *costs, size_t count)
{
    int64_t *bans = NEW(arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        bans[i] = costs[i] < COST_FORBIDDEN ? 0 : COST_FORBIDDEN;
    return bans;
}

struct model *model_without_costs(struct store *store, const struct model *model)
{
    struct arena *arena = store->arena;
    struct model *bare = NEW(arena, struct model, 1);
    *bare = (struct model){
        .groups = NEW(arena, struct group, model->group_count),
        .group_count = model->group_count,
        .loads = model->loads,
        .base_cost = *only_bans(arena, &model->base_cost, 1),
        .capacity = model->capacity,
        .row_count = model->row_count,
        .most_labels = model->most_labels,
    };
    for (int g = 0; g < model->group_count; g++) {
        const struct group *group = &model->groups[g];
        bare->groups[g].label_count = group->label_count;
        bare->groups[g].costs = only_bans(arena, group->costs, (size_t)group->label_count);
    }
    struct map tables = {.arena = arena};
    EACH (link, model->links) {
        const struct table *table = link->table;
        if (!table->permitted)
            continue;
        void **slot = map_slot(&tables, &table, sizeof(void *));
        if (!*slot)
            *slot = store_table(store, table->rows, table->cols,
                                only_bans(arena, table->cells, (size_t)table->rows * (size_t)table->cols));
        PUSH(arena, bare->links, *link);
        bare->links.at[bare->links.count - 1].table = *slot;
    }
    return bare;
}

static void index_groups(struct arena *arena, struct model *model)
{
    struct arc *arcs = NEW(arena, struct arc, 2 * (size_t)model->links.count);
    EACH (link, model->links) {
        model->groups[link->groups[0]].arcs.count++;
        model->groups[link->groups[1]].arcs.count++;
    }
    model->ceiling = model->base_cost;
    model->most_labels = LANES;
    for (struct group *group = model->groups; group < model->groups + model->group_count; group++) {
        group->arcs.at = arcs;
        arcs += group->arcs.count;
        group->arcs.count = 0;
        group->first_label = model->label_total;
        model->label_total += (size_t)padded(group->label_count);
        model->most_labels = MAX(model->most_labels, padded(group->label_count));
        int64_t most = 0;
        for (int label = 0; label < group->label_count; label++)
            if (group->costs[label] < COST_FORBIDDEN)
                most = MAX(most, group->costs[label]);
        model->ceiling = cost_add(model->ceiling, most);
    }
    EACH (load, model->loads) {
        struct group *group = &model->groups[load->group];
        if (!group->loads.count++)
            group->loads.at = load;
    }
}

/* Gives each link's group on `side` its arc. */
static void add_arcs(struct model *model, int side)
{
    size_t backward = 0, forward = model->backward_total;
    EACH (link, model->links) {
        struct group *group = &model->groups[link->groups[side]];
        const struct table *table = side ? link->table->transposed : link->table;
        group->earlier_count += side;
        group->arcs.at[group->arcs.count++] = (struct arc){
            .other = link->groups[!side],
            .rows = table->rows,
            .stride = table->stride,
            .values = table->values,
            .table = table,
            .class_of = link->class_of[side],
            .other_class_of = link->class_of[!side],
            .received = side ? forward : backward,
            .sent = side ? backward : forward,
        };
        backward += (size_t)link->table->transposed->stride;
        forward += (size_t)link->table->stride;
    }
    model->message_total = forward;
}

void model_index(struct arena *arena, struct model *model)
{
    index_groups(arena, model);
    EACH (link, model->links) {
        table_complete(arena, link->table);
        model->ceiling = cost_add(model->ceiling, link->table->most);
        model->cell_total += (int64_t)link->table->rows * link->table->cols;
        model->backward_total += (size_t)link->table->transposed->stride;
    }
    add_arcs(model, 1);
    add_arcs(model, 0);
    model->memory_scale = 1;
    for (int row = 0; row < model->row_count; row++)
        model->memory_scale = MAX(model->memory_scale, llabs(model->capacity[row]));
}

int64_t model_cost(const struct model *model, const int *labels)
{
    int64_t cost = model->base_cost;
    for (int g = 0; g < model->group_count; g++)
        cost = cost_add(cost, model->groups[g].costs[labels[g]]);
    EACH (link, model->links)
        cost = cost_add(cost, table_cell(link->table, link->class_of[0][labels[link->groups[0]]],
                                         link->class_of[1][labels[link->groups[1]]]));
    return cost;
}

int64_t model_excess(const struct model *model, const int *labels, int64_t *excess)
{
    memset(excess, 0, ((size_t)model->row_count + 1) * sizeof *excess);
    EACH (load, model->loads) {
        excess[load->first] += load->bytes[labels[load->group]];
        excess[load->end] -= load->bytes[labels[load->group]];
    }
    int64_t held = 0, most = 0;
    for (int row = 0; row < model->row_count; row++) {
        held += excess[row];
        excess[row] = held - model->capacity[row];
        most = MAX(most, excess[row]);
    }
    return most;
}
