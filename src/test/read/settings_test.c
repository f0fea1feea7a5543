/* Profiles and pins files: the frozen samples, other ways to save them, mistakes, and the trip through a
 * plan. */
#include <string.h>

#include "shardplan/read/settings.h"
#include "shardplan/test/command.h"
#include "shardplan/write/settings.h"

#define DEVICE "device: {flops: 1}\n"

static struct source source_of(const char *text)
{
    return (struct source){"file", text, strlen(text)};
}

static const struct profile *profile_of(const char *text)
{
    struct diag diag = {.arena = test_arena};
    struct source source = source_of(text);
    const struct profile *profile = read_profile(test_arena, &source, &diag);
    ck_assert_msg(profile, "%d:%d: %s", diag.place.line, diag.place.column, diag.message);
    return profile;
}

/* Takes the reference. */
static const char *json_text(json_t *json)
{
    char *text = NEW(test_arena, char, 4096);
    json_dumpb(json, text, 4095, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(json);
    return text;
}

START_TEST(profile_of_version_1_opens)
{
    const struct profile *profile = profile_of(file_text("testdata/formats/profile.yaml"));
    ck_assert_str_eq(profile->name, "sample");
    ck_assert_double_eq(profile_flops(profile, "f32"), 156e12);
    ck_assert_double_eq(profile_flops(profile, "f64"), 19.5e12);
    ck_assert_int_eq(profile->memory, (int64_t)80 << 30);
    ck_assert_double_eq(profile->memory_bandwidth, 2e12);
    ck_assert_double_eq(profile->links.at[0].peer_bandwidth, 100e9);
    ck_assert_double_eq(profile->links.at[1].bandwidth, 25e9);
    ck_assert_double_eq(profile->axes.at[0].latency, 7e-6);
    ck_assert_str_eq(profile->axes.at[1].name, "model");
    ck_assert_double_eq(profile_measured_seconds(profile, COLLECTIVE_ALL_REDUCE, 4, 0, 1 << 20), 30e-6);
}
END_TEST

START_TEST(pins_of_version_1_open)
{
    struct diag diag = {.arena = test_arena};
    struct options options = options_default();
    struct source source = source_of(file_text("testdata/formats/pins.yaml"));
    ck_assert(read_pins(test_arena, &source, &options, &diag));
    ck_assert_int_eq(options.pins.count, 2);
    ck_assert_str_eq(options.pins.at[0].match, "w*");
    ck_assert_str_eq(options.pins.at[1].spec, "[data,?]");
    ck_assert_int_eq(options.pins.at[1].place.line, 5);
    ck_assert_str_eq(options.bindings.rules.at[0].rule, "bqhd,bkhd,bkhd->bqhd");
    ck_assert_str_eq(options.bindings.rules.at[0].whole.at[1], "d");
}
END_TEST

static const char *const same_profiles[] = {
    "device:\n  flops: 1 GFLOP/s\nlinks:\n  - devices: 4\n    bandwidth: 2 GB/s\n  - bandwidth: 2 GB/s\n",
    "device:\r\n  flops: 1e9\r\n\r\nlinks:\r\n- devices: \"4\"\r\n  bandwidth: 2gb/s\r\n- bandwidth: 2e9",
    "device:\n\tflops:\t1e9\nlinks:\n\t-\tdevices: 4\n\t\tbandwidth: 2e9\n\t\n\t- bandwidth: 2e9\n",
    "device:\n\u00a0flops:\u00a01e9\nlinks: [{devices: 4, bandwidth: 2\u00a0GB/s}, {bandwidth: 2e9}]",
    "---\nDevice: {FLOPS: 1e9, memory: ~}\nlinks: [{devices: 4, bandwidth: &b 2e9}, {bandwidth: *b}]\n---\n",
    "device: {flops: 1e9}\nlinks: [&l {devices: 4, bandwidth: 2e9}, {<<: *l, devices: null}]\n",
    "device: {flops: 1e9}\nlinks: [{<<: [{devices: 4}, {devices: 5, bandwidth: 2e9}]}, {bandwidth: 2e9}]\n",
    "{\"device\": {\"flops\": 1e9}, \"links\": [{\"devices\": 4, \"bandwidth\": 2e9}, {\"bandwidth\": 2e9}]}",
};

START_TEST(profile_is_the_same_however_saved)
{
    ck_assert_str_eq(
        json_text(profile_to_json(profile_of(same_profiles[_i]))),
        "{\"name\":\"custom\",\"device\":{\"flops\":1000000000},\"links\":[{\"devices\":4,\"bandwidth\":"
        "2000000000,\"latency\":0},{\"bandwidth\":2000000000,\"latency\":0}]}");
}
END_TEST

static const struct {
    const char *flag, *text, *message;
} mistakes[] = {
    {"profile", "", ":1:1: error: the file is empty"},
    {"profile", "version: 2\nnovelty: 1\n", ":1:10: error: the file has version 2"},
    {"profile", "device: {flops: 1\n", ":2:1: error: malformed YAML"},
    {"profile", "name: \x01\n", ":1:7: error: malformed YAML"},
    {"profile", "name: \"a\\0\"\n", "NUL"},
    {"profile", "```yaml\n" DEVICE "```\n", "Markdown fence"},
    {"profile", "name: a\n", "'device' is missing"},
    {"profile", "device:\n  flop: 1\n", ":2:3: error: unknown key 'flop'\n  hint: did you mean 'flops'?"},
    {"profile", "device: {flops:1}\n", "space after the colon"},
    {"profile", "device: {flops: 1, flops: 2}\n", ":1:20: error: the key 'flops' is given twice"},
    {"profile", "device: {flops: {f32: 1, F32: 2}}\n", "'f32' is given twice"},
    {"profile", "device: {flops: {half: 1}}\n", "unknown type 'half'"},
    {"profile", "device: {flops: 0}\n", "above 0"},
    {"profile", "device: {flops: 80 GiB}\n", ":1:17: error: '80 GiB' is not a rate"},
    {"profile", "device: [1]\n", "expected keys with values, but found a list"},
    {"profile", DEVICE "---\n" DEVICE, ":3:1: error: the file holds a second YAML document"},
    {"profile", "device: &a {flops: *a}\n", "no finished anchor"},
    {"profile", DEVICE "links: [{bandwidth: 1}, {bandwidth: 2}]\n", "no more devices"},
    {"profile", DEVICE "mesh: [{name: a, size: 2}, {name: a, size: 2}]\n",
     ":2:28: error: the mesh has two axes"},
    {"profile",
     DEVICE "mesh: [&a {size: 1}, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a, *a]\n",
     "more than 16"},
    {"profile", DEVICE "collectives: [{collective: allreduce, devices: 2, points: [1]}]\n",
     "a size and a time"},
    {"profile", DEVICE "collectives: [{collective: permute, devices: 2, points: [[2, 1], [1, 1]]}]\n",
     "rising"},
    {"profile", DEVICE "collectives: [{collective: permute, devices: 2, points: [[0, 1]]}]\n", "above 0"},
    {"profile", DEVICE "collectives: [&t {collective: permute, devices: 2, points: [[1, 1]]}, *t]\n",
     "earlier"},
    {"profile", DEVICE "grid: {tile: 32}\n", "'dram_bandwidth' is missing"},
    {"profile", "device: {flops: 1, efficiency: {products: 70}}\n", ":1:43: error: '70' is more than 100%"},
    {"profile", "device: {flops: 1, efficiency: {memory: 0%}}\n", "above 0"},
    {"profile", "device: {flops: 1, efficiency: 70%}\n", "expected keys with values"},
    {"profile", DEVICE "overlap: yes\n", "unknown overlap 'yes'"},
    {"profile", DEVICE "overlap_slowdown: 1.15\n", "more than 100%"},
    {"profile", DEVICE "links: [{bandwidth: 1, topology: ring}]\n", "unknown topology 'ring'"},
    {"profile", DEVICE "links: [{bandwidth: 1, launch_time: 1}]\n", "'topology: switch'"},
    {"profile", DEVICE "links: [{bandwidth: 1, topology: switch, wrap_side: 4}]\n", "'topology: torus'"},
    {"profile", DEVICE "links: [{bandwidth: 1, topology: torus}]\n", "'dimensions' is missing"},
    {"profile", DEVICE "links: [{devices: 2, bandwidth: 1}, {bandwidth: 1, topology: torus}]\n",
     "only the first"},
    {"pins", "version: 3\n", "version 3"},
    {"pins", "pins:\n  - {match: *w, spec: a}\n", "put it in quotes"},
    {"pins", "pins:\n  - {match: w}\n", ":2:5: error: 'spec' is missing"},
    {"pins", "pins:\n  - {match: w, spec: {a: b}}\n", "in quotes"},
    {"pins", "pins:\n  - {match: w, spec: '[q,-]'}\n", ":2:5: error: the mesh x=2 has no axis 'q'"},
    {"pins", "rules:\n  - {target: f, rule: a->a, whole: [[a]]}\n", "expected a single value"},
};

START_TEST(mistake_gets_a_place_and_a_hint)
{
    const char *path = scratch_file("file.yaml", mistakes[_i].text);
    struct command_result result =
        run_command("testdata/formats/graph.json --mesh 2 --%s %s", mistakes[_i].flag, path);
    ck_assert_int_eq(result.status, 2);
    assert_contains(result.err, path);
    assert_contains(result.err, mistakes[_i].message);
    assert_contains(result.err, "\n  hint: ");
}
END_TEST

START_TEST(spec_may_go_without_quotes)
{
    struct diag diag = {.arena = test_arena};
    struct options options = options_default();
    struct source source = source_of("pins: [{match: w, spec: [-, x*y, null, [a, b], []]}]");
    ck_assert(read_pins(test_arena, &source, &options, &diag));
    ck_assert_str_eq(options.pins.at[0].spec, "[-,x*y,-,[a,b],-]");
}
END_TEST

START_TEST(builtin_profiles_are_the_files)
{
    for (const struct source *source = builtin_profiles; source->name; source++) {
        const char *text = command_output("profiles %s", source->name);
        ck_assert_str_eq(text, file_text(arena_printf(test_arena, "mesh-profiles/%s.yaml", source->name)));
        ck_assert_str_eq(profile_of(text)->name, source->name);
        assert_contains(command_output("profiles"), profile_of(text)->description);
    }
}
END_TEST

/* Every option, in the order and the spelling in which they are written. */
#define STORED_OPTIONS                                                                                       \
    "{\"memory_budget\":1024,\"soft_budget\":true,\"tie\":[\"0=1\"],\"trip_count\":[\"3\",\"loop*=7\"],"     \
    "\"ignore_shardings\":true,\"uneven_io\":true,\"batch_axis\":\"b\",\"batch_input\":[\"x*\"],\"zero\":2," \
    "\"micro_batches\":4,\"merge_reductions\":true,\"forbid\":[\"all-gather:b\",\"all-to-all:a\"],"          \
    "\"no_replicated_parameters\":true,\"no_mixed_axes\":true,\"no_recomputed_dots\":true,"                  \
    "\"split_batched_dots\":true,\"solver\":\"random\",\"seed\":5,\"gap\":0.02,\"effort\":0.5,\"time_"       \
    "limit\":9,"                                                                                             \
    "\"device_ids\":[0,2,1,3],\"pins\":[{\"match\":\"w\",\"spec\":\"[a]\"}],"                                \
    "\"rules\":[{\"target\":\"f\",\"rule\":\"ij->ij\",\"whole\":[\"j\"]}]}"
#define STORED_MESH "[{\"name\":\"a\",\"size\":2},{\"name\":\"b\",\"size\":2}]"

static bool read_stored(const char *axes, const char *profile, const char *stored, struct mesh *mesh,
                        struct options *options, struct diag *diag)
{
    json_t *plan = json_loads(
        arena_printf(test_arena, "{\"mesh\":%s,\"profile\":%s,\"options\":%s}", axes, profile, stored), 0,
        NULL);
    bool read = read_settings(test_arena, plan, "plan", mesh, options, diag);
    json_decref(plan);
    return read;
}

START_TEST(settings_survive_a_plan)
{
    const char *path = _i ? "mesh-profiles/wormhole.yaml" : "testdata/formats/profile.yaml";
    const struct profile *original = profile_of(file_text(path));
    const char *profile = json_text(profile_to_json(original));
    struct diag diag = {.arena = test_arena};
    struct mesh mesh;
    struct options options;
    ck_assert_msg(read_stored(STORED_MESH, profile, STORED_OPTIONS, &mesh, &options, &diag), "%s",
                  diag.message);
    ck_assert_str_eq(json_text(mesh_to_json(&mesh)), STORED_MESH);
    ck_assert_str_eq(json_text(profile_to_json(mesh.profile)), profile);
    ck_assert_str_eq(json_text(options_to_json(test_arena, &options, &mesh)), STORED_OPTIONS);
    ck_assert_double_eq(mesh.profile->links.at[0].latency, original->links.at[0].latency);
    ck_assert_int_eq(mesh.profile->tables.count, original->tables.count);
    ck_assert_int_eq(mesh.profile->tile, original->tile);
    ck_assert_int_eq(options.batch_axes, 2);
    ck_assert_int_eq(options.forbidden[COLLECTIVE_ALL_TO_ALL], 1);
    ck_assert_int_eq(options.trips.at[1].trips, 7);
}
END_TEST

static const struct {
    const char *mesh, *options, *path;
} stored_mistakes[] = {
    {"[]", "{}", "mesh"},
    {"[{\"name\":\"a\",\"size\":0}]", "{}", "mesh[0].size"},
    {STORED_MESH, "null", "options"},
    {STORED_MESH, "{\"novelty\":1}", "options.novelty"},
    {STORED_MESH, "{\"tie\":\"0=1\"}", "options.tie"},
    {STORED_MESH, "{\"forbid\":[\"all-gather:c\"]}", "options.forbid[0]"},
    {STORED_MESH, "{\"uneven_io\":3}", "options.uneven_io"},
    {STORED_MESH, "{}", "profile"},
};

START_TEST(stored_mistake_gets_its_key_path)
{
    struct diag diag = {.arena = test_arena};
    struct mesh mesh;
    struct options options;
    ck_assert(
        !read_stored(stored_mistakes[_i].mesh, "{}", stored_mistakes[_i].options, &mesh, &options, &diag));
    ck_assert_str_eq(diag.place.path, stored_mistakes[_i].path);
}
END_TEST

SUITE(settings)
{
    tcase_add_test(tc, profile_of_version_1_opens);
    tcase_add_test(tc, pins_of_version_1_open);
    tcase_add_loop_test(tc, profile_is_the_same_however_saved, 0, COUNT(same_profiles));
    tcase_add_loop_test(tc, mistake_gets_a_place_and_a_hint, 0, COUNT(mistakes));
    tcase_add_test(tc, spec_may_go_without_quotes);
    tcase_add_test(tc, builtin_profiles_are_the_files);
    tcase_add_loop_test(tc, settings_survive_a_plan, 0, 2);
    tcase_add_loop_test(tc, stored_mistake_gets_its_key_path, 0, COUNT(stored_mistakes));
}
