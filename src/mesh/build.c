/* Parses meshes and device orders, and finds the links under each axis. */
#include "shardplan/mesh/build.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/choice.h"
#include "shardplan/base/token.h"
#include "shardplan/mesh/torus.h"

enum { LONGEST_AXIS_NAME = 64 };

static const char MESH_HINT[] = "write sizes like 2x4, or names and sizes like data=2,model=4";
static const char *const DEFAULT_NAMES[MAX_AXES + 1] = {"x", "y", "z", "w", "v", "u", "t", "s", "r",
                                                        "q", "p", "o", "n", "m", "l", "k", "j"};
static const char DIGITS[] = "0123456789";

/* A name is written bare in specs and flags, and between quotes in programs. */
static bool is_axis_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (iscntrl((unsigned char)*at) || strchr("\"'\\[](){}<>*,=?:@", *at))
            return false;
    return *name && strcmp(name, "-") != 0 && strlen(name) <= LONGEST_AXIS_NAME;
}

bool mesh_add_axis(struct mesh *mesh, const char *name, int64_t size, struct place place, struct diag *diag)
{
    struct stage_axis *stages = &mesh->stages;
    if (stages->name && !name)
        name = DEFAULT_NAMES[MIN(mesh->rank + (stages->size > 0), MAX_AXES)];
    bool holds_stages = stages->name && strcmp(name, stages->name) == 0;
    if (mesh->rank == MAX_AXES && !holds_stages)
        return diag_error(diag, place, "the mesh has more than %d axes", MAX_AXES) ||
               diag_hint(diag, "leave out those of size 1");
    if (size > 1 && __builtin_popcount(mesh_split_axes(mesh)) == MAX_SPLIT_AXES && !holds_stages)
        return diag_error(diag, place, "the mesh has more than %d axes of two or more devices",
                          MAX_SPLIT_AXES) ||
               diag_hint(diag, "merge axes that are always used together");
    if (name && !is_axis_name(name))
        return diag_error(diag, place, "'%.80s' cannot name an axis", name) ||
               diag_hint(diag, "use up to %d letters, digits and underscores", LONGEST_AXIS_NAME);
    if (holds_stages ? stages->size > 0 : name && mesh_find_axis(mesh, name) >= 0)
        return diag_error(diag, place, "the mesh has two axes named '%s'", name) ||
               diag_hint(diag, "give each axis its own name");
    if (size < 1)
        return diag_error(diag, place, "an axis cannot have %" PRId64 " devices", size) ||
               diag_hint(diag, "give each axis a size of at least 1");
    if (size > MAX_DEVICES / mesh_devices(mesh) / MAX(stages->size, 1))
        return diag_error(diag, place, "the mesh has more than %d devices", MAX_DEVICES) ||
               diag_hint(diag, "use smaller axes");
    if (holds_stages)
        *stages = (struct stage_axis){name, (int)size, mesh->rank};
    else
        mesh->axes[mesh->rank++] = (struct axis){.name = name, .size = (int)size};
    return true;
}

/* Without what Python prints around a tuple, a list or a dict. */
static const char *without_punctuation(struct arena *arena, const char *text)
{
    char *bare = NEW(arena, char, strlen(text) + 1), *end = bare;
    for (; *text; text++)
        if (!strchr("()[]{}'\"", *text))
            *end++ = *text;
    return trimmed(arena, bare, strlen(bare));
}

/* After a size: a comma, a sign of multiplication, or only blanks. NULL if there is none. */
static const char *skip_separator(const char *after_size)
{
    const char *at = after_blanks(after_size);
    if (*at == ',')
        return after_blanks(at + 1);
    size_t sign = strncmp(at, "\u00d7", 2) == 0 ? 2 : *at && strchr("xX*", *at);
    if (sign && isdigit((unsigned char)*after_blanks(at + sign)))
        return after_blanks(at + sign);
    return at > after_size || !*at ? at : NULL;
}

/* mesh := axis (separator axis)*    axis := [name ('=' | ':')] digits */
bool mesh_parse(struct arena *arena, const char *text, struct place place, struct mesh *mesh,
                struct diag *diag)
{
    const char *at = without_punctuation(arena, text);
    do {
        const char *name = NULL;
        size_t length = strcspn(at, "=:,");
        if (!isdigit((unsigned char)*at) && at[length] && at[length] != ',') {
            name = trimmed(arena, at, length);
            at = after_blanks(at + length + 1);
        }
        size_t digits = strspn(at, DIGITS);
        const char *next = digits ? skip_separator(at + digits) : NULL;
        if (!next)
            return diag_error(diag, place, "'%.80s' is not a mesh", text) || diag_hint(diag, "%s", MESH_HINT);
        if (!mesh_add_axis(mesh, name, strtoll(at, NULL, 10), place, diag))
            return false;
        at = next;
    } while (*at);
    return true;
}

bool mesh_parse_device_ids(struct arena *arena, const char *text, struct place place, struct mesh *mesh,
                           struct diag *diag)
{
    int devices = mesh_devices(mesh), count = 0;
    int *ids = NEW(arena, int, devices);
    bool *seen = NEW(arena, bool, devices);
    bool in_order = true;
    const char *at = without_punctuation(arena, text);
    while (isdigit((unsigned char)*at)) {
        char *end;
        long id = strtol(at, &end, 10);
        if (id >= devices || seen[id])
            break;
        seen[id] = true;
        in_order &= id == count;
        ids[count++] = (int)id;
        at = end + strspn(end, ", \t\r\n");
    }
    if (*at || count < devices)
        return diag_error(diag, place, "'%.80s' is not an order of the mesh's %d devices", text, devices) ||
               diag_hint(diag, "list each of 0 to %d once, with commas between them", devices - 1);
    mesh->device_ids = in_order ? NULL : ids;
    return true;
}

void mesh_name_axes(struct mesh *mesh)
{
    for (int axis = 0; axis < mesh->rank; axis++)
        for (int i = axis; !mesh->axes[axis].name; i = (i + 1) % MAX_AXES)
            if (mesh_find_axis(mesh, DEFAULT_NAMES[i]) < 0)
                mesh->axes[axis].name = DEFAULT_NAMES[i];
}

/* Takes the worst figures between any two neighbours along the axis; false if some have no link. */
static bool take_link_figures(const struct mesh *mesh, int index, struct axis *axis)
{
    int stride = mesh_stride(mesh, index), devices = mesh_devices(mesh);
    for (int i = 0; i < mesh_stage_count(mesh) * devices; i++) {
        int stage = i / devices, position = i % devices;
        if (position / stride % axis->size == 0)
            continue;
        int crossed = profile_link_between(mesh->profile, mesh_device_at(mesh, stage, position - stride),
                                           mesh_device_at(mesh, stage, position));
        if (crossed < 0)
            return false;
        const struct link *link = &mesh->profile->links.at[crossed];
        double bandwidth = link_bandwidth_to(link, axis->size - 1);
        axis->bandwidth = axis->bandwidth > 0 ? MIN(axis->bandwidth, bandwidth) : bandwidth;
        axis->latency = MAX(axis->latency, link->latency);
        axis->link = MAX(axis->link, crossed);
    }
    return true;
}

/* The positions, rising, that differ from position 0 along these axes alone. */
static const int *offsets_along(struct arena *arena, const struct mesh *mesh, unsigned axes)
{
    int *offsets = NEW(arena, int, mesh_group_size(mesh, axes)), count = 1;
    for (int axis = MAX_AXES - 1; axis >= 0; axis--) {
        int size = axis < mesh->rank && axes >> axis & 1 ? mesh->axes[axis].size : 1,
            stride = mesh_stride(mesh, axis);
        for (int i = count; i < count * size; i++)
            offsets[i] = offsets[i - count] + stride;
        count *= size;
    }
    return offsets;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Every device waits for the slowest group. The order within a group is the library's to choose. */
static struct group_links slowest_group(const struct mesh *mesh, unsigned axes)
{
    struct arena *scratch = arena_new();
    const int *members = offsets_along(scratch, mesh, axes), *firsts = offsets_along(scratch, mesh, ~axes);
    int size = mesh_group_size(mesh, axes), groups = mesh_devices(mesh) / size,
        stages = mesh_stage_count(mesh), *ids = NEW(scratch, int, size);
    struct slice slice = slice_of(mesh->profile, stages * groups * size);
    struct group_links worst = {0};
    bool linked = true;
    for (int group = 0; linked && group < stages * groups; group++) {
        for (int i = 0; i < size; i++)
            ids[i] = mesh_device_at(mesh, group / groups, firsts[group % groups] + members[i]);
        if (mesh->device_ids)
            qsort(ids, (size_t)size, sizeof *ids, compare_ids);
        linked = group_links_include(&worst, mesh->profile, &slice, ids, size);
    }
    arena_free(scratch);
    return linked ? worst : (struct group_links){0};
}

/* An axis with figures of its own in the profile is not priced by the links. */
static void connect_groups(struct mesh *mesh)
{
    unsigned by_devices = profile_has_topology(mesh->profile) ? mesh_split_axes(mesh) : 0;
    for (int axis = 0; axis < mesh->rank; axis++) {
        const struct profile_axis *entry = mesh_profile_axis(mesh, axis);
        if (entry && (entry->bandwidth >= 0 || entry->latency >= 0))
            by_devices &= ~(1U << axis);
    }
    memset(mesh->groups, 0, sizeof mesh->groups);
    for (unsigned axes = 0; (axes = next_subset(axes, by_devices));)
        mesh->groups[mesh_set_number(mesh, axes)] = slowest_group(mesh, axes);
}

bool mesh_connect(struct mesh *mesh, const struct profile *profile, struct place place, struct diag *diag)
{
    mesh->profile = profile;
    mesh->tile = profile->tile;
    mesh->shares_dram = profile->tile > 0;
    mesh_name_axes(mesh);
    if (mesh->stages.name && !mesh->stages.size)
        return mesh_parse_axis(mesh, mesh->stages.name, (struct place){.file = "--pipeline-axis"}, diag) >= 0;
    for (int index = 0; index < mesh->rank; index++) {
        struct axis *axis = &mesh->axes[index];
        *axis = (struct axis){.name = axis->name, .size = axis->size};
        bool linked = take_link_figures(mesh, index, axis);
        const struct profile_axis *entry = mesh_profile_axis(mesh, index);
        if (entry && entry->latency >= 0)
            axis->latency = entry->latency;
        if (entry && entry->bandwidth >= 0)
            axis->bandwidth = entry->bandwidth;
        else if (!linked)
            return diag_error(diag, place,
                              "profile '%s' has no link that joins the devices along axis '%s' of %s",
                              profile->name, axis->name, mesh_text(diag->arena, mesh)) ||
                   diag_hint(diag,
                             "use a smaller mesh, or end the profile's links with one that has no 'devices'");
    }
    connect_groups(mesh);
    return true;
}
