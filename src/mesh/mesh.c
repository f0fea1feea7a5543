/* A mesh's axes, and the price of a collective along some of them. */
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

unsigned mesh_split_axes(const struct mesh *mesh)
{
    unsigned axes = 0;
    for (int axis = 0; axis < mesh->rank; axis++)
        if (mesh->axes[axis].size > 1)
            axes |= 1U << axis;
    return axes;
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

/* The group as one ring, at the pace of its slowest axis. */
static struct axis joined_axis(const struct mesh *mesh, unsigned axes)
{
    struct axis joined = {.size = 1};
    for (int i = 0; i < mesh->rank; i++) {
        const struct axis *axis = &mesh->axes[i];
        if (!(axes >> i & 1))
            continue;
        joined.bandwidth = joined.size == 1 ? axis->bandwidth : MIN(joined.bandwidth, axis->bandwidth);
        joined.latency = MAX(joined.latency, axis->latency);
        joined.link = MAX(joined.link, axis->link);
        joined.size *= axis->size;
    }
    return joined;
}

static int fastest_axis(const struct mesh *mesh, unsigned axes)
{
    int fastest = 0;
    for (int axis = 1; axis < mesh->rank; axis++)
        if (axes >> axis & 1 &&
            (!(axes >> fastest & 1) || mesh->axes[axis].bandwidth > mesh->axes[fastest].bandwidth))
            fastest = axis;
    return fastest;
}

static double measured_seconds(const struct mesh *mesh, enum collective collective, const struct axis *axis,
                               double payload)
{
    if (!mesh->profile)
        return NOT_GIVEN;
    return profile_measured_seconds(mesh->profile, collective, axis->size, axis->link, payload);
}

static double ring_seconds(const struct mesh *mesh, enum collective collective, const struct axis *axis,
                           double payload)
{
    double measured = measured_seconds(mesh, collective, axis, payload);
    if (measured >= 0)
        return measured;
    if (collective == COLLECTIVE_PERMUTE)
        return axis->latency + payload / axis->bandwidth;
    int steps = (collective == COLLECTIVE_ALL_REDUCE ? 2 : 1) * (axis->size - 1);
    return steps * (axis->latency + payload / axis->size / axis->bandwidth);
}

/* One ring an axis. The fastest carries the whole payload, and each slower one a share of it. */
double collective_seconds(const struct mesh *mesh, enum collective collective, unsigned axes, int64_t payload)
{
    axes &= mesh_split_axes(mesh);
    if (!axes || collective == COLLECTIVE_SLICE)
        return 0;
    double total = 0, share = (double)payload;
    struct axis joined = joined_axis(mesh, axes);
    if (collective == COLLECTIVE_PERMUTE || measured_seconds(mesh, collective, &joined, share) >= 0)
        return ring_seconds(mesh, collective, &joined, share);
    while (axes) {
        int axis = fastest_axis(mesh, axes);
        total += ring_seconds(mesh, collective, &mesh->axes[axis], share);
        if (collective != COLLECTIVE_ALL_TO_ALL)
            share /= mesh->axes[axis].size;
        axes &= ~(1U << axis);
    }
    return total;
}
