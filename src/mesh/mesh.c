/* A mesh's axes. */
#include "shardplan/mesh/mesh.h"

#include <string.h>

#include "shardplan/base/choice.h"
#include "shardplan/base/text.h"

int mesh_devices(const struct mesh *mesh)
{
    return mesh_group_size(mesh, ~0U);
}

int mesh_group_size(const struct mesh *mesh, unsigned axes)
{
    int size = 1;
    for (int axis = 0; axis < mesh->rank; axis++)
        if (axes >> axis & 1)
            size *= mesh->axes[axis].size;
    return size;
}

int mesh_stride(const struct mesh *mesh, int axis)
{
    return mesh_group_size(mesh, ~0U << (axis + 1));
}

int mesh_stage_count(const struct mesh *mesh)
{
    return mesh->stages.name ? mesh->stages.size : 1;
}

int mesh_device_at(const struct mesh *mesh, int stage, int position)
{
    int device = mesh->device_ids ? mesh->device_ids[position] : position;
    if (!mesh->stages.name)
        return device;
    int run = mesh_group_size(mesh, ~0U << mesh->stages.position);
    return (device / run * mesh->stages.size + stage) * run + device % run;
}

const struct profile_axis *mesh_profile_axis(const struct mesh *mesh, int axis)
{
    const struct profile *profile = mesh->profile;
    bool staged = mesh->stages.name != NULL;
    int rank = mesh->rank + staged;
    int written =
        axis == STAGE_AXIS ? mesh->stages.position : axis + (staged && axis >= mesh->stages.position);
    if (!profile->axes.count)
        return NULL;
    if (profile->axes.count == rank)
        return &profile->axes.at[written];
    int before = 0, after = 0; /* axes of one device are passed over */
    for (int i = 0; i < rank; i++) {
        before += i < written && mesh_written_axis(mesh, i).size > 1;
        after += i > written && mesh_written_axis(mesh, i).size > 1;
    }
    if (profile->axes.count == before + 1 + after)
        return &profile->axes.at[before];
    return &profile->axes.at[after ? 0 : profile->axes.count - 1];
}

unsigned mesh_split_axes(const struct mesh *mesh)
{
    unsigned axes = 0;
    for (int axis = 0; axis < mesh->rank; axis++)
        if (mesh->axes[axis].size > 1)
            axes |= 1U << axis;
    return axes;
}

int mesh_set_number(const struct mesh *mesh, unsigned axes)
{
    int number = 0;
    for (int axis = 0; axis < mesh->rank; axis++)
        if (mesh->axes[axis].size > 1)
            number = 2 * number + (int)(axes >> axis & 1);
    return number;
}

int mesh_find_axis(const struct mesh *mesh, const char *name)
{
    for (int axis = 0; axis < mesh->rank; axis++)
        if (mesh->axes[axis].name && strcmp(mesh->axes[axis].name, name) == 0)
            return axis;
    return -1;
}

int mesh_parse_axis(const struct mesh *mesh, const char *name, struct place place, struct diag *diag)
{
    int found = mesh_find_axis(mesh, name);
    if (found >= 0)
        return found;
    const char *names[MAX_AXES] = {0};
    for (int axis = 0; axis < mesh->rank; axis++)
        names[axis] = mesh->axes[axis].name;
    if (mesh->stages.size && strcmp(name, mesh->stages.name) == 0) {
        diag_error(diag, place, "the axis '%s' holds the stages, so it splits no array", name);
        diag_hint(diag, "use another axis: each stage has the rest of the mesh to itself");
        return -1;
    }
    diag_error(diag, place, "the mesh %s has no axis '%.80s'", mesh_text(diag->arena, mesh), name);
    choice_hint(name, names, mesh->rank, diag);
    return -1;
}

int mesh_written_rank(const struct mesh *mesh)
{
    return mesh->rank + (mesh->stages.size > 0);
}

struct axis mesh_written_axis(const struct mesh *mesh, int position)
{
    struct stage_axis stages = mesh->stages;
    if (stages.size && position == stages.position)
        return (struct axis){.name = stages.name, .size = stages.size};
    return mesh->axes[position - (stages.size && position > stages.position)];
}

const char *mesh_text(struct arena *arena, const struct mesh *mesh)
{
    struct text text = {.arena = arena};
    for (int i = 0; i < mesh_written_rank(mesh); i++)
        text_printf(&text, "%s%s=%d", i ? "," : "", mesh_written_axis(mesh, i).name,
                    mesh_written_axis(mesh, i).size);
    return text_string(&text);
}
