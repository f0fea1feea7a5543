/* Finds the spec that lays tiles on devices as one of XLA's tile assignments does. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/sharding/notation.h"

/* The array's dimensions, and then those over which tiles repeat. */
enum { MOST_DIMENSIONS = MAX_RANK + 4 };

struct numbers {
    int count;
    int at[MOST_DIMENSIONS];
};

struct assignment {
    struct numbers tiles;
    int rank, devices;
    int *position; /* by device: its row-major index in `tiles` */
};

/* -1 if there is none, or it is out of range. */
static int parse_number(const char **at)
{
    char *end;
    *at += strspn(*at, " ");
    if (!isdigit((unsigned char)**at))
        return -1;
    long number = strtol(*at, &end, 10);
    *at = end;
    return number <= MAX_DEVICES ? (int)number : -1;
}

/* numbers := [number ("," number)*] close */
static bool parse_numbers(const char **at, const char *close, struct numbers *numbers)
{
    for (numbers->count = 0; !take_token(at, close);) {
        if (numbers->count == MOST_DIMENSIONS || (numbers->count && !take_token(at, ",")))
            return false;
        if ((numbers->at[numbers->count++] = parse_number(at)) < 0)
            return false;
    }
    return true;
}

/* 0 if it is too large. */
static int product(const struct numbers *numbers)
{
    int64_t product = 1;
    for (int i = 0; i < numbers->count && product <= MAX_DEVICES; i++)
        product *= numbers->at[i];
    return product <= MAX_DEVICES ? (int)product : 0;
}

/* Of a row-major index in this shape. */
static int coordinate(const struct numbers *shape, int index, int dimension)
{
    for (int minor = dimension + 1; minor < shape->count; minor++)
        index /= shape->at[minor];
    return index % shape->at[dimension];
}

static bool place_device(struct assignment *assignment, int device, int position)
{
    if (device < 0 || device >= assignment->devices || assignment->position[device] >= 0)
        return false;
    assignment->position[device] = position;
    return true;
}

/* iota := "[" numbers ["T(" numbers]: the devices in order, in that shape, transposed. */
static bool parse_iota(const char **at, struct assignment *assignment)
{
    struct numbers shape, order = {0};
    if (!take_token(at, "[") || !parse_numbers(at, "]", &shape) || product(&shape) != assignment->devices)
        return false;
    for (; order.count < shape.count; order.count++)
        order.at[order.count] = order.count;
    if (take_token(at, "T(") && (!parse_numbers(at, ")", &order) || order.count != shape.count))
        return false;
    uint64_t seen = 0;
    for (int i = 0; i < order.count; i++)
        seen |= order.at[i] < order.count ? (uint64_t)1 << order.at[i] : 0;
    if (__builtin_popcountll(seen) != order.count)
        return false;
    for (int device = 0; device < assignment->devices; device++) {
        int position = 0;
        for (int i = 0; i < order.count; i++)
            position = position * shape.at[order.at[i]] + coordinate(&shape, device, order.at[i]);
        assignment->position[device] = position;
    }
    return true;
}

static bool parse_devices(const char **at, struct assignment *assignment)
{
    if (take_token(at, "<="))
        return parse_iota(at, assignment);
    memset(assignment->position, -1, (size_t)assignment->devices * sizeof *assignment->position);
    for (int position = 0; position < assignment->devices; position++)
        if ((position && !take_token(at, ",")) || !place_device(assignment, parse_number(at), position))
            return false;
    return true;
}

/* assignment := "[" numbers ("<=" iota | device ("," device)*) ["last_tile_dim_replicate" |
 * "last_tile_dims={...}"] */
static bool parse_assignment(struct arena *arena, const char *at, struct assignment *assignment)
{
    if (!take_token(&at, "[") || !parse_numbers(&at, "]", &assignment->tiles))
        return false;
    assignment->devices = product(&assignment->tiles);
    assignment->position = NEW(arena, int, assignment->devices);
    if (!assignment->devices || !parse_devices(&at, assignment))
        return false;
    assignment->rank = assignment->tiles.count - take_token(&at, "last_tile_dim_replicate");
    if (take_token(&at, "last_tile_dims={"))
        for (assignment->rank--; *at && *at != '}'; at++)
            assignment->rank -= *at == ',';
    return assignment->rank >= 0 && assignment->rank <= MAX_RANK && strchr(at, '}');
}

static int tile_of(const struct assignment *assignment, const struct mesh *mesh, int place, int dimension)
{
    int position = assignment->position[mesh->device_ids ? mesh->device_ids[place] : place];
    return coordinate(&assignment->tiles, position, dimension);
}

/* A step along an axis shows which dimension it splits, and the longer jump in tiles is the major axis. */
static spec guess_spec(const struct assignment *assignment, const struct mesh *mesh)
{
    spec s = SPEC_WHOLE;
    for (int dimension = 0; dimension < assignment->rank;) {
        int major = -1, longest = 0;
        for (int axis = 0; axis < mesh->rank; axis++) {
            bool is_free = (mesh_split_axes(mesh) & ~spec_used(s)) >> axis & 1;
            int jump = is_free ? tile_of(assignment, mesh, mesh_stride(mesh, axis), dimension) : 0;
            if (jump > longest) {
                longest = jump;
                major = axis;
            }
        }
        if (major < 0)
            dimension++;
        else
            s = spec_append(s, dimension, major);
    }
    return s;
}

static bool agrees(const struct assignment *assignment, const struct mesh *mesh, spec s)
{
    for (int dimension = 0; dimension < assignment->rank; dimension++) {
        struct axis_list axes = spec_axes(s, dimension);
        if (spec_tiles(mesh, s, dimension) != assignment->tiles.at[dimension])
            return false;
        for (int place = 0; axes.count && place < assignment->devices; place++) {
            int tile = 0;
            for (int i = 0; i < axes.count; i++) {
                int size = mesh->axes[axes.at[i]].size;
                tile = tile * size + place / mesh_stride(mesh, axes.at[i]) % size;
            }
            if (tile != tile_of(assignment, mesh, place, dimension))
                return false;
        }
    }
    return true;
}

/* The annotations may be for the mesh's own order of devices, or from before that was chosen. A shard_map's
 * body names devices too, and is written back in the usual order. */
static bool find_spec(const struct assignment *assignment, struct mesh mesh, bool is_manual, spec *s)
{
    if (assignment->devices != mesh_devices(&mesh))
        return false;
    *s = guess_spec(assignment, &mesh);
    if (!is_manual && agrees(assignment, &mesh, *s))
        return true;
    mesh.device_ids = NULL;
    *s = guess_spec(assignment, &mesh);
    return agrees(assignment, &mesh, *s);
}

static bool parse_open_dimensions(struct pin *pin)
{
    const char *at = strstr(pin->text, "unspecified_dims=[");
    struct numbers open = {0};
    if (at && (!take_token(&at, "unspecified_dims=[") || !parse_numbers(&at, "]", &open)))
        return false;
    for (int i = 0; i < open.count; i++)
        pin->open |= open.at[i] < MAX_RANK ? 1U << open.at[i] : 0;
    return true;
}

/* An array on one chosen device is planned as whole, and one whose sharding says nothing of tiles as free. */
bool pin_parse_tiles(const struct notation *notation, struct pin *pin, int *rank)
{
    const char *at = strchr(pin->text, '{') + 1;
    struct assignment assignment = {.rank = ANY_RANK};
    bool is_free = take_token(&at, "manual") || take_token(&at, "unknown") || take_token(&at, "unreduced");
    bool is_tiled = !is_free && !take_token(&at, "replicated") && !take_token(&at, "maximal") &&
                    !take_token(&at, "single_device");
    pin->open = is_free ? ~0U : 0;
    if (!parse_open_dimensions(pin) ||
        (is_tiled && (!take_token(&at, "devices=") || !parse_assignment(notation->arena, at, &assignment))))
        return diag_error(notation->diag, pin->place, "'%.200s' is not a sharding of one array", pin->text) ||
               diag_hint(notation->diag, "write one like {devices=[2,4]<=[8]}, or give --ignore-shardings");
    *rank = assignment.rank;
    if (!is_tiled || find_spec(&assignment, *notation->mesh, notation->exact_sizes, &pin->spec))
        return true;
    const char *reason = assignment.devices == mesh_devices(notation->mesh)
                             ? "has no axes that give"
                             : "has another number of devices than";
    diag_error(notation->diag, pin->place, "the program's shardings need another mesh: %s %s %.200s",
               mesh_text(notation->arena, notation->mesh), reason, pin->text);
    return hint_other_mesh(notation, (struct own_axes){0}, assignment.devices);
}
