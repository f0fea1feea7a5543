/* The mesh that a program's annotations were written for: which of our axes each of its own is, and what
 * --mesh would suit them all. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/base/token.h"
#include "shardplan/mesh/build.h"
#include "shardplan/sharding/notation.h"

/* axes := "[" (name "=" size ","?)* "]", where a name may be in quotes of either kind */
bool parse_own_axes(struct arena *arena, const char **at, struct own_axes *axes)
{
    if (!take_token(at, "["))
        return false;
    for (; !take_token(at, "]"); take_token(at, ",")) {
        const char *quote = take_token(at, "\"") ? "\"" : take_token(at, "'") ? "'" : NULL;
        size_t length = strcspn(*at, quote ? quote : "=]");
        const char *name = arena_strndup(arena, *at, length);
        *at += length;
        if ((quote && !take_token(at, quote)) || !take_token(at, "=") ||
            !isdigit((unsigned char)*after_blanks(*at)))
            return false;
        char *end;
        long size = strtol(*at, &end, 10);
        if (size < 1 || size > MAX_DEVICES)
            return false;
        *at = end;
        PUSH(arena, *axes, (struct graph_axis){name, (int)size});
    }
    return true;
}

struct own_axes first_mesh_axes(const struct graph *graph)
{
    return graph ? (struct own_axes){graph->mesh.at, graph->mesh.count, graph->mesh.count}
                 : (struct own_axes){0};
}

const struct graph_axis *own_axis_named(struct own_axes axes, const char *name)
{
    EACH (axis, axes)
        if (strcmp(axis->name, name) == 0)
            return axis;
    return NULL;
}

static bool same_axes(struct own_axes a, struct own_axes b)
{
    bool same = a.count == b.count;
    for (int i = 0; same && i < a.count; i++)
        same = a.at[i].size == b.at[i].size && strcmp(a.at[i].name, b.at[i].name) == 0;
    return same;
}

/* Both meshes must have one shape, axes of one device aside. */
static int axis_by_position(const struct mesh *mesh, struct own_axes axes, const struct graph_axis *wanted)
{
    unsigned left = mesh_split_axes(mesh);
    int twin = NO_AXIS;
    EACH (axis, axes) {
        if (axis->size == 1)
            continue;
        if (!left || mesh->axes[__builtin_ctz(left)].size != axis->size)
            return NO_AXIS;
        if (axis == wanted)
            twin = __builtin_ctz(left);
        left &= left - 1;
    }
    return left ? NO_AXIS : twin;
}

/* The axis along which the same devices lie. */
static int axis_by_devices(const struct mesh *mesh, struct own_axes axes, const struct graph_axis *wanted)
{
    int64_t devices = 1, stride = 1;
    EACH (axis, axes) {
        devices = MIN(devices * axis->size, MAX_DEVICES + 1);
        stride = axis > wanted ? MIN(stride * axis->size, MAX_DEVICES + 1) : 1;
    }
    for (int axis = 0; devices == mesh_devices(mesh) && axis < mesh->rank; axis++)
        if (mesh->axes[axis].size == wanted->size && mesh_stride(mesh, axis) == stride)
            return axis;
    return NO_AXIS;
}

int match_own_axis(const struct notation *notation, struct own_axes axes, const struct graph_axis *own)
{
    const struct mesh *mesh = notation->mesh;
    /* --mesh may resize the program's mesh, but the names in a second one say nothing of ours. */
    if (!same_axes(axes, first_mesh_axes(notation->graph)))
        return own->size == 1 ? DROPPED_AXIS : axis_by_devices(mesh, axes, own);
    int axis = mesh_find_axis(mesh, own->name);
    if (axis >= 0)
        return notation->exact_sizes && mesh->axes[axis].size != own->size ? NO_AXIS : axis;
    if (own->size == 1)
        return DROPPED_AXIS;
    axis = axis_by_position(mesh, axes, own);
    return axis >= 0 && own_axis_named(axes, mesh->axes[axis].name) ? NO_AXIS : axis;
}

struct annotation_text {
    const char *text;
    bool is_manual;
};

struct mesh_search {
    struct arena *arena;
    const struct graph *graph;
    VEC(struct annotation_text) annotations;
    struct map seen[2];
};

static void add_annotation(struct mesh_search *search, const char *text, bool is_manual)
{
    if (!text || map_find(&search->seen[is_manual], text))
        return;
    map_put(&search->seen[is_manual], text, search);
    PUSH(search->arena, search->annotations, (struct annotation_text){text, is_manual});
}

static void list_annotations(struct mesh_search *search)
{
    const struct graph *graph = search->graph;
    EACH (value, graph->values)
        add_annotation(search, (*value)->annotation.text, (*value)->instr->op == OP_MANUAL);
    EACH (instr, graph->instrs)
        for (int i = 0; (*instr)->operand_annotations && i < (*instr)->operand_count; i++)
            add_annotation(search, (*instr)->operand_annotations[i].text, true);
    for (int i = 0; i < region_return(graph->entry)->operand_count; i++)
        add_annotation(search, graph->outputs[i].annotation.text, false);
}

/* The text for --mesh if that mesh suits every annotation, or else NULL. It is read back as the flag would
 * be. */
static const char *if_suitable(const struct mesh_search *search, const char *text)
{
    struct diag ignored = {.arena = search->arena};
    struct mesh mesh = {0};
    bool suits = mesh_parse(search->arena, text, NOWHERE, &mesh, &ignored);
    mesh_name_axes(&mesh);
    EACH (annotation, search->annotations) {
        struct notation notation = {search->arena,         &mesh,    search->graph,
                                    annotation->is_manual, &ignored, true};
        suits = suits && pin_parse(&notation, &(struct pin){.text = annotation->text}, &(int){0});
    }
    return suits ? text : NULL;
}

/* Frameworks declare a dozen axes and leave most at size 1. */
static const char *try_named(const struct mesh_search *search, struct own_axes axes)
{
    struct text text = {.arena = search->arena};
    EACH (axis, axes)
        if (axis->size > 1 || axes.count <= MAX_SPLIT_AXES)
            text_printf(&text, "%s%s=%d", text.length ? "," : "", axis->name, axis->size);
    return if_suitable(search, text_string(&text));
}

/* Tries each way to go on from the sizes in `start` with so many more axes. */
static const char *try_shapes(const struct mesh_search *search, const char *start, int devices, int axes)
{
    if (axes == 1)
        return if_suitable(search, arena_printf(search->arena, "%s%d", start, devices));
    const char *found = NULL;
    for (int size = 2; !found && size < devices; size++)
        if (devices % size == 0)
            found = try_shapes(search, arena_printf(search->arena, "%s%dx", start, size), devices / size,
                               axes - 1);
    return found;
}

static const char *in_shell_quotes(struct arena *arena, const char *word)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_=,.-", *at))
            return arena_printf(arena, "'%s'", word);
    return word;
}

bool hint_other_mesh(const struct notation *notation, struct own_axes axes, int devices)
{
    if (notation->is_trial || !notation->graph)
        return diag_hint(notation->diag, "write it with the axes of --mesh, as in [x,-]");
    struct arena *scratch = arena_new();
    struct mesh_search search = {scratch, notation->graph, .seen = {{.arena = scratch}, {.arena = scratch}}};
    list_annotations(&search);
    const char *mesh = try_named(&search, first_mesh_axes(notation->graph));
    mesh = mesh ? mesh : try_named(&search, axes);
    for (int count = 1; !mesh && devices > 0 && count <= MAX_SPLIT_AXES; count++)
        mesh = try_shapes(&search, "", devices, count);
    if (mesh)
        diag_hint(notation->diag, "%s the mesh that it was written for: --mesh %s",
                  notation->exact_sizes ? "a shard_map needs"
                                        : "drop the program's shardings with --ignore-shardings, or use",
                  in_shell_quotes(scratch, mesh));
    else
        diag_hint(notation->diag, "no mesh of up to %d axes suits all the program's shardings; %s",
                  MAX_SPLIT_AXES,
                  notation->exact_sizes ? "export it with its shard_maps on one such mesh"
                                        : "drop them with --ignore-shardings");
    arena_free(scratch);
    return false;
}
