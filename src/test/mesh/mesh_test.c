/* Meshes as people type them, the links under their axes, and the prices of collectives. */
#include <string.h>

#include "shardplan/mesh/build.h"
#include "shardplan/read/settings.h"
#include "shardplan/test/command.h"

#define NODES_OF_4 "links: [{devices: 4, bandwidth: 100, latency: 1}, {bandwidth: 10, latency: 5}]\n"
#define TABLE(fields) "collectives: [{collective: all-reduce, " fields ", points: [[100, 8], [300, 12]]}]\n"

enum { X = 1, Y = 2 };

static const struct profile *profile_of(const char *yaml)
{
    struct diag diag = {.arena = test_arena};
    const struct profile *profile =
        read_profile(test_arena, &(struct source){"profile", yaml, strlen(yaml)}, &diag);
    ck_assert_msg(profile, "%s", diag.message);
    return profile;
}

static bool build(const char *network, const char *shape, const char *ids, struct mesh *mesh,
                  struct diag *diag)
{
    const struct profile *profile = profile_of(arena_printf(test_arena, "device: {flops: 1}\n%s", network));
    *mesh = (struct mesh){0};
    return mesh_parse(test_arena, shape, NOWHERE, mesh, diag) &&
           (!ids || mesh_parse_device_ids(test_arena, ids, NOWHERE, mesh, diag)) &&
           mesh_connect(mesh, profile, NOWHERE, diag);
}

static struct mesh mesh_of(const char *network, const char *shape, const char *ids)
{
    struct diag diag = {.arena = test_arena};
    struct mesh mesh;
    ck_assert_msg(build(network, shape, ids, &mesh, &diag), "%s", diag.message);
    return mesh;
}

static const struct {
    const char *typed, *mesh;
} spellings[] = {
    {"8", "x=8"},
    {"2x4", "x=2,y=4"},
    {"2X4", "x=2,y=4"},
    {"2\u00d74", "x=2,y=4"},
    {"2,4", "x=2,y=4"},
    {" 2 x 4 ", "x=2,y=4"},
    {"(2, 4)", "x=2,y=4"},
    {"2*2*2*2", "x=2,y=2,z=2,w=2"},
    {"data=2,model=4", "data=2,model=4"},
    {"y=2 x=4", "y=2,x=4"},
    {"{'data': 2, 'model': 4}", "data=2,model=4"},
    {"y=2,4", "y=2,z=4"},
};

START_TEST(mesh_is_read)
{
    struct mesh mesh = mesh_of(NODES_OF_4, spellings[_i].typed, NULL);
    ck_assert_str_eq(mesh_text(test_arena, &mesh), spellings[_i].mesh);
}
END_TEST

static const struct {
    const char *shape, *ids, *cause;
} refusals[] = {
    {"2x", NULL, "not a mesh"},
    {"2.5x4", NULL, "not a mesh"},
    {"-2x4", NULL, "not a mesh"},
    {"data", NULL, "not a mesh"},
    {"0x4", NULL, "0 devices"},
    {"2x2x2x1x2x2x2", NULL, "more than 5 axes"},
    {"1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1", NULL, "more than 16 axes"},
    {"99999999999999999999", NULL, "more than 1048576"},
    {"a=2,a=2", NULL, "two axes"},
    {"a*b=2", NULL, "cannot name"},
    {"4x4", NULL, "no link"},
    {"2x2", "0,1,2", "not an order"},
    {"2x2", "0,1,1,2", "not an order"},
    {"2x2", "0,1,2,4", "not an order"},
};

START_TEST(bad_mesh_is_refused)
{
    struct diag diag = {.arena = test_arena};
    struct mesh mesh;
    ck_assert(
        !build("links: [{devices: 8, bandwidth: 1}]", refusals[_i].shape, refusals[_i].ids, &mesh, &diag));
    assert_contains(diag.message, refusals[_i].cause);
    ck_assert_ptr_nonnull(diag.hint);
}
END_TEST

static const struct {
    const char *network, *shape, *ids;
    double bandwidths[MAX_AXES];
} links[] = {
    {NODES_OF_4, "2x4", NULL, {10, 100}},
    {NODES_OF_4, "4x2", NULL, {10, 100}},
    {NODES_OF_4, "2x2x2", NULL, {10, 100, 100}},
    {NODES_OF_4, "8", NULL, {10}},
    {NODES_OF_4, "2x3", NULL, {10, 10}}, /* the second group is 3, 4 and 5 */
    {NODES_OF_4, "2x4", "0,2,4,6,1,3,5,7", {100, 10}},
    {"links: [{bandwidth: 100, peer_bandwidth: 40}]", "2x8", NULL, {40, 100}},
    {NODES_OF_4 "mesh: [{size: 2, bandwidth: 3}, {size: 4}]", "4x2", NULL, {3, 100}},
    {"mesh: [{size: 2, bandwidth: 3}, {size: 4, bandwidth: 7}]", "2x2x2", NULL, {3, 3, 7}},
    {"mesh: [{size: 2, bandwidth: 3}, {size: 4, bandwidth: 7}]", "8", NULL, {7}},
};

START_TEST(axis_gets_the_slowest_link_that_it_crosses)
{
    struct mesh mesh = mesh_of(links[_i].network, links[_i].shape, links[_i].ids);
    for (int axis = 0; axis < mesh.rank; axis++)
        ck_assert_double_eq(mesh.axes[axis].bandwidth, links[_i].bandwidths[axis]);
}
END_TEST

/* On 2x4, x has latency 5 and bandwidth 10, and y has 1 and 100. */
static const struct {
    const char *tables;
    enum collective collective;
    unsigned axes;
    int64_t payload;
    double seconds;
} prices[] = {
    {"", COLLECTIVE_ALL_GATHER, Y, 800, 3 * (1 + 2)},
    {"", COLLECTIVE_ALL_REDUCE, Y, 800, 6 * (1 + 2)},
    {"", COLLECTIVE_REDUCE_SCATTER, X | Y, 800, 3 * (1 + 2) + (5 + 10)},
    {"", COLLECTIVE_ALL_TO_ALL, X | Y, 800, 3 * (1 + 2) + (5 + 40)},
    {"", COLLECTIVE_PERMUTE, X | Y, 800, 5 + 80},
    {"", COLLECTIVE_SLICE, Y, 800, 0},
    {"", COLLECTIVE_ALL_REDUCE, 0, 800, 0},
    {TABLE("devices: 4"), COLLECTIVE_ALL_REDUCE, Y, 10, 8},
    {TABLE("devices: 4"), COLLECTIVE_ALL_REDUCE, Y, 150, 9},
    {TABLE("devices: 4"), COLLECTIVE_ALL_REDUCE, Y, 600, 24},
    {TABLE("devices: 4"), COLLECTIVE_ALL_GATHER, Y, 200, 5},
    {TABLE("devices: 4"), COLLECTIVE_ALL_TO_ALL, Y, 800, 3 * (1 + 2)},
    {TABLE("devices: 4"), COLLECTIVE_ALL_REDUCE, X | Y, 800, 32 + 2 * (5 + 10)},
    {TABLE("devices: 4, link: 1"), COLLECTIVE_ALL_REDUCE, Y, 800, 6 * (1 + 2)},
    {TABLE("devices: 8, link: 1"), COLLECTIVE_ALL_REDUCE, X | Y, 200, 10},
};

START_TEST(collective_costs_its_rings_or_its_table)
{
    struct mesh mesh = mesh_of(arena_printf(test_arena, NODES_OF_4 "%s", prices[_i].tables), "2x4", NULL);
    ck_assert_double_eq_tol(
        collective_seconds(&mesh, prices[_i].collective, prices[_i].axes, prices[_i].payload),
        prices[_i].seconds, 1e-12);
}
END_TEST

START_TEST(type_without_a_rate_borrows_one)
{
    const struct profile *profile = profile_of("device: {flops: {f32: 2, BF16: 4}}");
    ck_assert_double_eq(profile_flops(profile, "bf16"), 4);
    ck_assert_double_eq(profile_flops(profile, "f8e4m3fn"), 4);
    ck_assert_double_eq(profile_flops(profile, "s32"), 2);
    ck_assert_double_eq(profile_flops(profile, "f64"), 2);
    ck_assert_double_eq(profile_flops(profile_of("device: {flops: {f16: 4, default: 1}}"), "bf16"), 1);
}
END_TEST

SUITE(mesh)
{
    tcase_add_loop_test(tc, mesh_is_read, 0, COUNT(spellings));
    tcase_add_loop_test(tc, bad_mesh_is_refused, 0, COUNT(refusals));
    tcase_add_loop_test(tc, axis_gets_the_slowest_link_that_it_crosses, 0, COUNT(links));
    tcase_add_loop_test(tc, collective_costs_its_rings_or_its_table, 0, COUNT(prices));
    tcase_add_test(tc, type_without_a_rate_borrows_one);
}
