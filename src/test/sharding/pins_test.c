/* Specs in each notation, and how pins, annotations, ties and rules bind to a graph. */
#include "shardplan/base/random.h"
#include "shardplan/base/text.h"
#include "shardplan/base/token.h"
#include "shardplan/mesh/build.h"
#include "shardplan/read/options.h"
#include "shardplan/sharding/notation.h"
#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"

static const char GRAPH[] =
    "{\"mesh\": [{\"name\": \"data\", \"size\": 2}, {\"name\": \"idle\", \"size\": 1}, {\"name\": \"model\", "
    "\"size\": 4}],"
    " \"instructions\": ["
    "{\"name\": \"w1\", \"op\": \"parameter\", \"shape\": \"f32[8,8]\", \"label\": \"params['w1']\"},"
    "{\"name\": \"w2\", \"op\": \"parameter\", \"shape\": \"f32[8,8]\", \"sharding\": \"[data,-]\"},"
    "{\"name\": \"wb\", \"op\": \"parameter\", \"shape\": \"f32[8]\"},"
    "{\"name\": \"a\", \"op\": \"add\", \"operands\": [\"w1\", \"w2\"]},"
    "{\"name\": \"k\", \"op\": \"custom-call\", \"custom_call_target\": \"kernel\", \"operands\": [\"a\"], "
    "\"shape\": \"f32[8,8]\"}],"
    " \"outputs\": [{\"name\": \"a\", \"label\": \"result[0]\"}, \"k\", \"wb\"],"
    " \"aliases\": [{\"output\": \"a\", \"parameter\": \"w1\"}, {\"parameter\": \"w2\"}]}";

struct fixture {
    struct diag diag;
    struct mesh mesh;
    const struct graph *graph;
    struct options options;
    struct pins pins;
};

static struct fixture *fixture(const char *program, const char *mesh)
{
    struct fixture *f = NEW(test_arena, struct fixture, 1);
    f->diag.arena = test_arena;
    f->options = options_default();
    f->graph = test_graph(program);
    ck_assert_msg(mesh_parse(test_arena, mesh, NOWHERE, &f->mesh, &f->diag), "%s", f->diag.message);
    return f;
}

static void give(struct fixture *f, const char *option, const char *text)
{
    ck_assert(option_set(option_find(option),
                         &(struct option_input){test_arena, &f->options, &f->mesh, text, NOWHERE, &f->diag}));
}

static bool bind_all(struct fixture *f)
{
    f->graph = graph_bind(test_arena, f->graph, &f->options.bindings, &f->diag);
    return f->graph && pins_bind(test_arena, f->graph, &f->mesh, &f->options, &f->pins, &f->diag);
}

static const char *parameter_pin(const struct fixture *f, int number)
{
    const struct value *value = region_parameter(f->graph->entry, number);
    const struct pin *pin = f->pins.values[value->id];
    return pin ? spec_text(test_arena, &f->mesh, pin->spec, value->shape.rank) : "free";
}

/* The spec with its open dimensions and its replicated axes as masks, or else the error. */
static const char *parsed(struct fixture *f, const char *text)
{
    struct notation notation = {.arena = test_arena, .mesh = &f->mesh, .graph = f->graph, .diag = &f->diag};
    struct pin pin = {.text = text};
    int rank;
    if (!pin_parse(&notation, &pin, &rank))
        return f->diag.message;
    return arena_printf(test_arena, "%s open %u replicated %u",
                        rank == ANY_RANK ? "any" : spec_text(test_arena, &f->mesh, pin.spec, rank), pin.open,
                        pin.replicated);
}

static const struct {
    const char *mesh, *text, *expected;
} notations[] = {
    {"x=2,y=4", "[]", "[] open 0"},
    {"x=2,y=4", " [ y * x , - ] ", "[y*x,-] open 0"},
    {"x=2,y=4", "[x*?,-,?]", "[x,-,-] open 5"},
    {"x=2,y=4", "P(('x', 'y'), None)", "[x*y,-] open 0"},
    {"x=2,y=4", "PartitionSpec('y',)", "[y] open 0"},
    {"x=2,y=4", "Replicated", "any open 0"},
    {"x=1,y=4", "[x*y,-]", "[y,-] open 0"},
    {"x=2,y=4", "[x,x]", "twice"},
    {"x=2,y=4", "[z]", "no axis 'z'"},
    {"x=2,y=4", "x,y", "not a spec"},
    {"x=2,y=4", "[x,,y]", "not a spec"},
    {"x=2,y=4", "[?*x]", "not a spec"},
    {"x=2,y=4", "[x]]", "not a spec"},

    {"data=2,model=4", "<@mesh, [{\"model\", \"data\"}, {}]>", "[model*data,-] open 0"},
    {"model=2,data=8", "<@mesh, [{\"data\", ?}p1, {?}]>", "[data,-] open 3"},
    {"x=2,y=4", "<@mesh, [{\"idle\", \"model\"}, {?}], replicated={\"data\"}>", "[y,-] open 2 replicated 1"},
    {"x=2,y=4", "<mesh<[\"data\"=2]>, [{\"data\"}]>", "need another mesh"},
    {"x=2,y=4", "<mesh<[\"p\"=2, \"q\"=4]>, [{\"q\"}]>", "[y] open 0"},
    {"x=4,y=2", "<@mesh, [{\"data\"}]>", "need another mesh"},
    {"x=8", "<@mesh, [{\"data\"}]>", "need another mesh"},
    {"model=2,y=4", "<@mesh, [{\"data\"}]>", "need another mesh"},
    {"x=2,y=4", "<@mesh, [{\"model\":(1)2}]>", "a part of axis"},

    {"x=2,y=4", "{replicated}", "any open 0"},
    {"x=2,y=4", "{maximal device=0}", "any open 0"},
    {"x=2,y=4", "{devices=[2,4]<=[8]}", "[x,y] open 0"},
    {"x=2,y=4", "{devices=[4,2]<=[2,4]T(1,0)}", "[y,x] open 0"},
    {"x=2,y=4", "{devices=[4,1,2]<=[2,4]T(1,0) last_tile_dim_replicate}", "[y,-] open 0"},
    {"x=2,y=4", "{devices=[2,1,4]<=[8] last_tile_dims={replicated}} unspecified_dims=[1]", "[x,-] open 2"},
    {"x=2,y=2,z=2", "{devices=[2,4]0,1,2,3,4,5,6,7}", "[x,y*z] open 0"},
    {"x=2,y=4", "{devices=[4,2]<=[8]}", "need another mesh"},
    {"x=2,y=2", "{devices=[2,4]<=[8]}", "need another mesh"},
    {"x=4", "{devices=[4]0,1,3,2}", "need another mesh"},
    {"x=4", "{devices=[4]0,1,1,2}", "not a sharding"},
    {"x=4", "{devices=[4]<=[2,2]T(1,1)}", "not a sharding"},
    {"x=4", "{devices=[0]<=[0]}", "not a sharding"},
};

START_TEST(spec_is_read)
{
    assert_contains(parsed(fixture(GRAPH, notations[_i].mesh), notations[_i].text), notations[_i].expected);
}
END_TEST

/* Spells a random spec as XLA does: tile counts, then the mesh with its axes in the order of their use. */
START_TEST(tile_assignment_gives_back_its_spec)
{
    enum { AXES = 4, RANK = 3 };
    static const int sizes[AXES] = {2, 3, 2, 4};
    struct fixture *f = fixture(GRAPH, "a=2,b=3,c=2,d=4");
    struct random random = {(uint64_t)_i};
    int dimension_of[AXES], first = random_below(&random, AXES);
    for (int axis = 0; axis < AXES; axis++)
        dimension_of[axis] = random_below(&random, RANK + 1);
    struct text tiles = {.arena = test_arena}, order = {.arena = test_arena};
    spec expected = SPEC_WHOLE;
    for (int dimension = 0; dimension <= RANK; dimension++) {
        int count = 1;
        for (int i = 0, axis = first; i < AXES; i++, axis = (axis + 3) % AXES) {
            if (dimension_of[axis] != dimension)
                continue;
            count *= sizes[axis];
            text_printf(&order, ",%d", axis);
            expected = dimension < RANK ? spec_append(expected, dimension, axis) : expected;
        }
        text_printf(&tiles, ",%d", count);
    }
    const char *text = arena_printf(test_arena, "{devices=[%s]<=[2,3,2,4]T(%s) last_tile_dim_replicate}",
                                    text_string(&tiles) + 1, text_string(&order) + 1);
    assert_contains(parsed(f, text), spec_text(test_arena, &f->mesh, expected, RANK));
}
END_TEST

static const struct {
    const char *pin, *spec;
    bool allowed;
} allowances[] = {
    {"[x,-]", "[x,-]", true},     {"[x,-]", "[x,y]", false},
    {"[x,?]", "[x,y]", true},     {"[x,?]", "[x*y,-]", false},
    {"[x*?,-]", "[x*y,-]", true}, {"[x*?,-]", "[y*x,-]", false},
    {"[x,?]", "[-,-]", false},    {"<@m, [{?}, {?}], replicated={\"y\"}>", "[x,y]", false},
};

START_TEST(pin_allows_only_its_specs)
{
    struct fixture *f = fixture(GRAPH, "x=2,y=4");
    struct pin pin = {.text = allowances[_i].pin};
    int rank;
    ck_assert(
        pin_parse(&(struct notation){.arena = test_arena, .mesh = &f->mesh, .diag = &f->diag}, &pin, &rank));
    spec s = test_spec(&f->mesh, allowances[_i].spec, rank);
    ck_assert_int_eq(pin_allows(&pin, s), allowances[_i].allowed);
}
END_TEST

static const struct {
    const char *glob, *name;
    bool matches;
} globs[] = {
    {"*['q']['kernel']", "params['q']['kernel']", true},
    {"[ab]", "a", false},
    {"a*b*c", "abxbxc", true},
    {"a*b", "abx", false},
    {"w?", "w\u00b5", true},
    {"w?", "w", false},
    {"**", "", true},
};

START_TEST(glob_has_two_special_characters)
{
    ck_assert_int_eq(glob_matches(globs[_i].glob, globs[_i].name), globs[_i].matches);
}
END_TEST

START_TEST(last_pin_wins_and_pins_beat_annotations)
{
    struct fixture *f = fixture(GRAPH, "x=2,y=4");
    ck_assert(bind_all(f));
    ck_assert_str_eq(parameter_pin(f, 1), "[x,-]");
    f->options.ignore_shardings = true;
    ck_assert(bind_all(f));
    ck_assert_str_eq(parameter_pin(f, 1), "free");

    f->options.ignore_shardings = false;
    give(f, "pin", "%w*=[-,y]");
    give(f, "pin", "params['w1']=[y*x,-]");
    give(f, "pin", "result[0]=replicated");
    ck_assert(bind_all(f));
    ck_assert_str_eq(parameter_pin(f, 0), "[y*x,-]");
    ck_assert_str_eq(parameter_pin(f, 1), "[-,y]");
    ck_assert_str_eq(parameter_pin(f, 2), "free");
    ck_assert(f->pins.any_order && f->pins.outputs[0] && !f->pins.outputs[1]);
    ck_assert_int_eq(f->diag.warnings.count, 1);
    ck_assert_str_eq(f->diag.warnings.at[0].value, "wb");
}
END_TEST

START_TEST(tie_overrides_the_pairing)
{
    struct fixture *f = fixture(GRAPH, "x=2,y=4");
    if (_i)
        give(f, "tie", "1=0");
    for (int round = 0; round < 2; round++) {
        ck_assert(bind_all(f));
        ck_assert_int_eq(f->graph->outputs[0].tied, _i);
        ck_assert_int_eq(f->graph->outputs[1].tied, 1 - _i);
        ck_assert_int_eq(f->graph->outputs[2].tied, -1);
    }
}
END_TEST

START_TEST(last_rule_reaches_its_custom_call)
{
    struct fixture *f = fixture(GRAPH, "x=2,y=4");
    struct rule_request rule = {.target = "kern*", .rule = "ij->ij"};
    PUSH(test_arena, rule.whole, "j");
    PUSH(test_arena, f->options.bindings.rules, (struct rule_request){.target = "kernel", .rule = "ij->ji"});
    PUSH(test_arena, f->options.bindings.rules, rule);
    PUSH(test_arena, f->options.bindings.rules, (struct rule_request){.target = "other", .rule = "i->i"});
    ck_assert(bind_all(f));
    ck_assert_str_eq(region_return(f->graph->entry)->operands[1]->instr->rule_text, "ij->ij whole=j");
    ck_assert_int_eq(f->diag.warnings.count, 1);
    assert_contains(f->diag.warnings.at[0].message, "'other'");

    PUSH(test_arena, f->options.bindings.rules, (struct rule_request){.target = "kernel", .rule = "ijk->ij"});
    ck_assert(!bind_all(f));
}
END_TEST

static const struct {
    const char *option, *text, *message, *hint;
} mistakes[] = {
    {"pin", "params['w2']=[x,-]", "matches no value", "did you mean 'params['w1']'"},
    {"pin", "*attention*=[x,-]", "matches no value", "a whole label"},
    {"pin", "wb=[x,-]", "'wb' is f32[8]", "one entry"},
    {"pin", "w1=[data,-]", "no axis 'data'", "x, y"},
    {"tie", "3=0", "out of range", "from 0"},
    {"tie", "2=0", "f32[8], but parameter 0 is f32[8,8]", "one shape"},
};

START_TEST(mistake_is_refused)
{
    struct fixture *f = fixture(GRAPH, "x=2,y=4");
    give(f, mistakes[_i].option, mistakes[_i].text);
    ck_assert(!bind_all(f));
    assert_contains(f->diag.message, mistakes[_i].message);
    assert_contains(f->diag.hint, mistakes[_i].hint);
}
END_TEST

START_TEST(annotations_that_replicate_every_parameter_earn_a_warning)
{
    struct fixture *f = fixture("HloModule m\nENTRY e {\n  p = f32[8] parameter(0), sharding={replicated}\n"
                                "  ROOT n = f32[8] negate(p)\n}\n",
                                "x=2");
    ck_assert(bind_all(f));
    ck_assert_int_eq(f->diag.warnings.count, 1);
    ck_assert_str_eq(f->diag.warnings.at[0].code, "replicated-marks");
}
END_TEST

START_TEST(shard_map_keeps_its_annotations)
{
    const char *program =
        file_text(_i ? "testdata/models/shard_map.hlo.gz" : "testdata/models/shard_map.mlir.gz");
    struct fixture *f = fixture(program, "x=2,y=4");
    f->options.ignore_shardings = true;
    ck_assert(bind_all(f));
    const struct instr *manual = NULL;
    EACH (instr, f->graph->instrs)
        manual = (*instr)->op == OP_MANUAL ? *instr : manual;
    ck_assert(manual && f->pins.values[manual->results[0].id]);
    ck_assert(f->pins.operands[manual->id][0]->spec != SPEC_WHOLE);

    give(f, "pin", arena_printf(test_arena, "%s=[y*x,-]", manual->results[0].name));
    ck_assert(!bind_all(f));
    ck_assert_int_eq(f->diag.status, STATUS_NO_PLAN);

    f = fixture(program, "data=4,model=2");
    ck_assert(!bind_all(f));
    assert_contains(f->diag.message, "another mesh");
}
END_TEST

SUITE(pins)
{
    tcase_add_loop_test(tc, spec_is_read, 0, COUNT(notations));
    tcase_add_loop_test(tc, tile_assignment_gives_back_its_spec, 0, 40);
    tcase_add_loop_test(tc, pin_allows_only_its_specs, 0, COUNT(allowances));
    tcase_add_loop_test(tc, glob_has_two_special_characters, 0, COUNT(globs));
    tcase_add_test(tc, last_pin_wins_and_pins_beat_annotations);
    tcase_add_loop_test(tc, tie_overrides_the_pairing, 0, 2);
    tcase_add_test(tc, last_rule_reaches_its_custom_call);
    tcase_add_loop_test(tc, mistake_is_refused, 0, COUNT(mistakes));
    tcase_add_test(tc, annotations_that_replicate_every_parameter_earn_a_warning);
    tcase_add_loop_test(tc, shard_map_keeps_its_annotations, 0, 2);
}
