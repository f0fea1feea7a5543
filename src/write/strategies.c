/* One strategy, edge or matrix a line. Costs are seconds of the step; null is forbidden. */
#include "shardplan/write/strategies.h"

#include "shardplan/write/json.h"

static void put_spec(struct text *out, const char *key, const struct space *space, const struct spec_set *set,
                     spec s)
{
    const struct mesh *mesh = space->setup->mesh;
    const char *text = spec_text(out->arena, mesh, s, set->shape.rank);
    for (int axis = 0; axis < mesh->rank; axis++)
        if (spec_partial(s) >> axis & 1)
            text = arena_printf(out->arena, "%s+%s", text, mesh->axes[axis].name);
    put_string(out, key, text);
}

static void put_specs(struct text *out, const char *key, const struct space *space,
                      const struct spec_list *const *lists, int count, int label)
{
    put_raw(out, key, "[");
    for (int i = 0; i < count; i++)
        put_spec(out, NULL, space, lists[i]->set, spec_at(lists[i], label));
    text_put(out, "]");
}

static void put_strategy(struct text *out, const struct space *space, const struct group *group, int label)
{
    if (!group->leader) {
        put_specs(out, "results", space, &group->specs, group->specs != NULL, label);
        return;
    }
    const struct strategy_list *list = space->groups.members[group->leader->id].strategies;
    put_specs(out, "operands", space, list->operands, group->leader->operand_count, label);
    put_specs(out, "results", space, list->results, group->leader->result_count, label);
    put_raw(out, "collectives", "[");
    EACH (step, list->at[label]->steps)
        put_string(out, NULL, collective_name(step->collective));
    text_put(out, "]");
}

static void put_hub_label(struct text *out, const struct space *space, const struct hub *hub, int label)
{
    put_specs(out, "results", space, &hub->specs, 1, label);
    put_bool(out, "copied", !hub->copied_bytes || hub->copied_bytes[label] > 0);
}

struct followers {
    VEC(const char *) names;
};

static struct followers *list_followers(struct arena *arena, const struct space *space)
{
    struct followers *followers = NEW(arena, struct followers, space->groups.list.count);
    EACH (instr, space->setup->graph->instrs) {
        const struct member *member = &space->groups.members[(*instr)->id];
        if (member->strategies && space->groups.list.at[member->group].leader != *instr)
            PUSH(arena, followers[member->group].names, (*instr)->name);
    }
    return followers;
}

static void put_node(struct text *out, const struct space *space, const struct followers *followers, int node)
{
    const struct group *group = node < space->groups.list.count ? &space->groups.list.at[node] : NULL;
    const struct hub *hub = group ? NULL : &space->hubs.at[node - space->groups.list.count];
    put_line(out, 2);
    put_raw(out, NULL, "{");
    put_integer(out, "node", node);
    put_string(out, "name", group ? group->name : hub->value->name);
    put_string(out, "kind",
               !group          ? "hub"
               : group->leader ? instr_op_name(group->leader)
               : group->specs  ? "value"
                               : "fixed");
    put_raw(out, "followers", "[");
    for (int i = 0; group && i < followers[node].names.count; i++)
        put_string(out, NULL, followers[node].names.at[i]);
    text_put(out, "]");
    put_raw(out, "strategies", "[");
    for (int label = 0; label < space->problem.nodes.at[node].label_count; label++) {
        put_line(out, 3);
        put_raw(out, NULL, "{");
        if (group)
            put_strategy(out, space, group, label);
        else
            put_hub_label(out, space, hub, label);
        put_real(out, "seconds", space->builder.nodes.at[node].charges[label].seconds);
        text_put(out, "}");
    }
    text_put(out, "]}");
}

static void put_indexes(struct text *out, const char *key, const int *indexes, int count)
{
    put_raw(out, key, "[");
    for (int i = 0; i < count; i++)
        put_integer(out, NULL, indexes ? indexes[i] : i);
    text_put(out, "]");
}

static void put_edge(struct text *out, const struct space *space, int index)
{
    const struct edge *edge = &space->problem.edges.at[index];
    put_line(out, 2);
    put_raw(out, NULL, "{");
    put_string(out, "value", space->builder.edges.at[index].value);
    put_integer(out, "from", edge->from);
    put_integer(out, "to", edge->to);
    put_integer(out, "matrix", space->builder.edges.at[index].matrix->number);
    put_indexes(out, "rows", edge->row_of, space->problem.nodes.at[edge->from].label_count);
    put_indexes(out, "columns", edge->col_of, space->problem.nodes.at[edge->to].label_count);
    text_put(out, "}");
}

static void put_set(struct text *out, const char *key, const struct space *space, const struct spec_set *set)
{
    put_raw(out, key, "[");
    for (int i = 0; i < set->count; i++)
        put_spec(out, NULL, space, set, set->specs[i]);
    text_put(out, "]");
}

static void put_matrix(struct text *out, const struct space *space, const struct charge_matrix *matrix)
{
    put_line(out, 2);
    put_raw(out, NULL, "{");
    put_integer(out, "matrix", matrix->number);
    put_string(out, "shape", shape_text(out->arena, matrix->from->shape));
    put_set(out, "from", space, matrix->from);
    if (matrix->to)
        put_set(out, "to", space, matrix->to);
    put_raw(out, "seconds", "[");
    for (int row = 0; row < matrix->rows; row++) {
        open_list(out, NULL, 3);
        for (int col = 0; col < matrix->cols; col++)
            put_real(out, NULL, matrix->cells[row * matrix->cols + col].seconds);
        text_put(out, "]");
    }
    text_put(out, "]}");
}

void write_strategies(struct text *out, const struct space *space)
{
    put_raw(out, NULL, "{");
    put_string(out, "format", "shardplan-strategies");
    put_integer(out, "version", 1);
    open_list(out, "nodes", 1);
    const struct followers *followers = list_followers(out->arena, space);
    for (int node = 0; node < space->problem.nodes.count; node++)
        put_node(out, space, followers, node);
    text_put(out, "]");
    open_list(out, "edges", 1);
    for (int edge = 0; edge < space->problem.edges.count; edge++)
        put_edge(out, space, edge);
    text_put(out, "]");
    open_list(out, "matrices", 1);
    EACH (matrix, space->builder.matrices)
        put_matrix(out, space, *matrix);
    text_put(out, "]}\n");
}
