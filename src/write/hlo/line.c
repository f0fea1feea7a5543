/* The lines of an HLO computation: names, shardings, and the tuples that the graph does without. */
#include <ctype.h>
#include <string.h>

#include "shardplan/write/hlo.h"

static void write_list(struct text *out, const char *open, const int *numbers, int count, const char *close)
{
    text_put(out, open);
    for (int i = 0; i < count; i++)
        text_printf(out, "%s%d", i ? "," : "", numbers[i]);
    text_put(out, close);
}

/* The mesh's positions with its axes in this order. Which device is at each is up to the device assignment.
 */
static void write_devices(struct text *out, const struct mesh *mesh, const int *order)
{
    int sizes[MAX_AXES], devices = mesh_devices(mesh);
    bool is_transposed = false;
    for (int axis = 0; axis < mesh->rank; axis++) {
        sizes[axis] = mesh->axes[axis].size;
        is_transposed |= order[axis] != axis;
    }
    write_list(out, "<=[", is_transposed ? sizes : &devices, is_transposed ? mesh->rank : 1, "]");
    if (is_transposed)
        write_list(out, "T(", order, mesh->rank, ")");
}

void write_xla_sharding(struct text *out, const struct mesh *mesh, spec s, int rank)
{
    if (spec_used(s) == 0) {
        text_put(out, "{replicated}");
        return;
    }
    int tiles[MAX_RANK + 1], order[MAX_AXES] = {0}, count = 0, copies = 1;
    for (int d = 0; d < rank; d++) {
        struct axis_list axes = spec_axes(s, d);
        for (int i = 0; i < axes.count; i++)
            order[count++] = axes.at[i];
        tiles[d] = spec_tiles(mesh, s, d);
    }
    for (int axis = 0; axis < mesh->rank; axis++)
        if (!(spec_used(s) >> axis & 1)) {
            order[count++] = axis;
            copies *= mesh->axes[axis].size;
        }
    tiles[rank] = copies;
    write_list(out, "{devices=[", tiles, rank + (copies > 1), "]");
    write_devices(out, mesh, order);
    text_put(out, copies > 1 ? " last_tile_dim_replicate}" : "}");
}

const char *hlo_new_name(struct hlo_writer *writer, const char *wanted)
{
    /* XLA would rename one that starts with anything else, or that is a type's. */
    bool is_safe = isalpha((unsigned char)*wanted) && !dtype_find(wanted, strlen(wanted));
    char *name = arena_printf(writer->arena, "%s%s", is_safe ? "" : "v", wanted);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '.' && *at != '-')
            *at = '_';
    return unique_name(&writer->taken, name);
}

const char *hlo_name_of(const struct hlo_scope *scope, const struct value *value)
{
    return map_get(&scope->names, &value, sizeof(struct value *));
}

spec hlo_spec_of(const struct hlo_scope *scope, const struct value *value)
{
    return scope->is_planned ? scope->writer->plan->specs[value->id] : SPEC_WHOLE;
}

struct value **hlo_results(struct arena *arena, const struct instr *instr)
{
    struct value **results = NEW(arena, struct value *, instr->result_count);
    for (int i = 0; i < instr->result_count; i++)
        results[i] = &instr->results[i];
    return results;
}

struct hlo_type hlo_tuple_of(struct arena *arena, struct value *const *values, int count)
{
    struct hlo_type *elements = NEW(arena, struct hlo_type, count);
    for (int i = 0; i < count; i++)
        elements[i] = hlo_array(values[i]->shape);
    return hlo_tuple(elements, count);
}

const char *hlo_start_helper(struct hlo_scope *scope, const char *name, const struct hlo_type *type,
                             bool is_root)
{
    name = hlo_new_name(scope->writer, name);
    text_printf(&scope->out, "  %s%%%s = ", is_root ? "ROOT " : "", name);
    write_type(&scope->out, type);
    text_put(&scope->out, " ");
    return name;
}

const char *hlo_start(struct hlo_scope *scope, const char *name, const struct hlo_type *type,
                      struct value *const *leaves)
{
    name = hlo_start_helper(scope, name, type, !type->is_tuple && leaves[0] == scope->root);
    if (!type->is_tuple)
        *map_slot(&scope->names, leaves, sizeof(struct value *)) =
            arena_strndup(scope->writer->arena, name, strlen(name));
    return name;
}

void hlo_end(struct hlo_scope *scope, const struct hlo_type *type, struct value *const *leaves)
{
    const struct plan *plan = scope->writer->plan;
    if (scope->is_planned && type->leaves > 0) {
        text_put(&scope->out, type->is_tuple ? ", sharding={" : ", sharding=");
        for (int i = 0; i < type->leaves; i++) {
            text_put(&scope->out, i ? ", " : "");
            write_xla_sharding(&scope->out, plan->setup->mesh, plan->specs[leaves[i]->id],
                               leaves[i]->shape.rank);
        }
        text_put(&scope->out, type->is_tuple ? "}" : "");
    }
    text_put(&scope->out, "\n");
}

void hlo_unpack(struct hlo_scope *scope, const char *tuple, const struct hlo_type *type,
                struct value *const *leaves)
{
    for (int i = 0; i < type->count; i++) {
        const struct hlo_type *element = &type->elements[i];
        struct value *const *own = leaves + element->first_leaf;
        const char *name = hlo_start(scope, element->is_tuple ? tuple : own[0]->name, element, own);
        text_printf(&scope->out, "get-tuple-element(%%%s), index=%d", tuple, i);
        hlo_end(scope, element, own);
        hlo_unpack(scope, name, element, own);
    }
}

const char *hlo_pack(struct hlo_scope *scope, const struct hlo_type *type, struct value *const *leaves,
                     bool is_root)
{
    if (!type->is_tuple)
        return hlo_name_of(scope, leaves[0]);
    struct text elements = {.arena = scope->writer->arena};
    for (int i = 0; i < type->count; i++)
        text_printf(&elements, "%s%%%s", i ? ", " : "",
                    hlo_pack(scope, &type->elements[i], leaves + type->elements[i].first_leaf, false));
    const char *name = hlo_start_helper(scope, "tuple", type, is_root);
    text_printf(&scope->out, "tuple(%s)", text_string(&elements));
    hlo_end(scope, type, leaves);
    return name;
}
