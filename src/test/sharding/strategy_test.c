/* Strategies: against what XLA was measured to do, closed forms, and who holds each element. */
#include "shardplan/sharding/strategy.h"

#include <string.h>

#include "shardplan/base/text.h"
#include "shardplan/target/targets.h"
#include "shardplan/test/command.h"
#include "shardplan/test/graphs.h"

enum { MAX_ARRAYS = 8, X = 1, Y = 2 };
enum { EVERY_EXTRA = WITH_ANY_ORDER | WITH_SCATTER | WITH_PARTIAL_RESULT | WITH_PARTIAL_OPERANDS };

struct bench {
    struct mesh mesh;
    struct options options;
    const struct graph *graph;
    struct catalog *catalog;
};

/* `sizes` has a digit for each axis. */
static struct bench *bench_on(const struct graph *graph, const char *sizes, struct options options)
{
    static const char *const names[] = {"x", "y", "z", "w"};
    struct bench *bench = NEW(test_arena, struct bench, 1);
    *bench = (struct bench){
        .mesh.profile = NEW(test_arena, struct profile, 1), .options = options, .graph = graph};
    for (int axis = 0; sizes[axis]; axis++)
        bench->mesh.axes[bench->mesh.rank++] =
            (struct axis){.name = names[axis], .size = sizes[axis] - '0', .bandwidth = 1e9};
    bench->catalog = catalog_new(test_arena, graph, &bench->mesh, &bench->options, &xla_target);
    return bench;
}

static struct bench *bench_new(const char *file, const char *sizes, struct options options)
{
    return bench_on(test_graph_file(arena_printf(test_arena, "testdata/ops/%s.hlo", file)), sizes, options);
}

/* A spec, with "+y" after it if it is partial along that axis. */
static spec spec_from(const struct bench *bench, const char **text, struct shape shape)
{
    const char *start = strchr(*text, '[');
    *text = strchr(start, ']') + 1;
    spec s = test_spec(&bench->mesh, arena_strndup(test_arena, start, (size_t)(*text - start)), shape.rank);
    return **text == '+' ? spec_with_partial(s, 1U << ((*text)[1] - 'x')) : s;
}

/* The FLOPs and steps of the strategy with these specs, or why there is none. */
static const char *outcome_of(const struct bench *bench, const char *name, const char *specs)
{
    const struct instr *instr = test_instr(bench->graph, name);
    spec operands[MAX_ARRAYS], results[MAX_ARRAYS];
    for (int i = 0; i < instr->operand_count; i++)
        operands[i] = spec_from(bench, &specs, instr->operands[i]->shape);
    for (int i = 0; i < instr->result_count; i++)
        results[i] = spec_from(bench, &specs, instr->results[i].shape);
    const char *why;
    const struct strategy *strategy = catalog_match(bench->catalog, instr, operands, results, &why);
    if (!strategy)
        return why;
    struct text text = {.arena = test_arena};
    text_printf(&text, "%.0f FLOP", strategy->flops);
    EACH (step, strategy->steps)
        text_printf(&text, ", %s %s%s %d", collective_name(step->collective), step->axes & X ? "x" : "",
                    step->axes & Y ? "y" : "", (int)step->payload);
    return text_string(&text);
}

struct row {
    const char *file, *name, *specs, *outcome;
};

/* On x=2, y=4, as XLA's partitioner does them. */
static const struct row priced[] = {
    {"dots", "dot", "[x,-] [-,y] [x,y]", "3072 FLOP"},
    {"dots", "dot", "[x,y] [y,-] [x,-]", "3072 FLOP, all-reduce y 768"},
    {"dots", "dot", "[x,y] [y,-] [x*y,-]", "3072 FLOP, reduce-scatter y 768"},
    {"dots", "dot", "[-,x*y] [x*y,-] [x,y]", "3072 FLOP, reduce-scatter xy 1536"},
    {"dots", "dot", "[-,x*y] [x*y,-] [y,-]", "3072 FLOP, reduce-scatter y 1536, all-reduce x 384"},
    {"dots", "dot", "[y*x,-] [-,-] [y*x,-]", "3072 FLOP"},
    {"dots", "odd_dot", "[x,y] [y,-] [x,-]", "640 FLOP, all-reduce y 320"},
    {"convolutions", "same", "[-,-,-,-] [-,-,-,-] [-,-,-,-]", "2166784 FLOP"},
    {"convolutions", "same", "[-,x,y,-] [-,-,-,-] [-,x,y,-]",
     "294912 FLOP, collective-permute x 1024, collective-permute x 1024, collective-permute y 2560, "
     "collective-permute y 2560"},
    {"convolutions", "causal", "[x,y,-] [-,-,-] [x,y,-]", "6144 FLOP, collective-permute y 256"},
    {"convolutions", "strided_gradient", "[x,y,-] [x,y,-] [-,-,-]",
     "3072 FLOP, collective-permute y 128, all-reduce xy 768"},
    {"reductions", "argmax", "[-,x,y] [-,x,y] [] [] [-] [-]",
     "0 FLOP, all-gather y 128, all-gather x 256, all-gather y 128, all-gather x 256"},
    {"indexing", "embed", "[y,-] [x,-,-] [x,-,-]", "0 FLOP, all-reduce y 6144"},
    {"indexing", "embed_gradient", "[y,-] [x,-,-] [x,-,-] [y,-]", "0 FLOP, all-reduce x 768"},
    {"library", "uniform", "[] [] [y,-]", "0 FLOP, all-reduce x 128"},
    {"moves", "divided", "[x*y,-] [x,y,-]", "0 FLOP"},
};

START_TEST(strategy_is_priced_as_xla_runs_it)
{
    struct bench *bench = bench_new(priced[_i].file, "24", options_default());
    ck_assert_str_eq(outcome_of(bench, priced[_i].name, priced[_i].specs), priced[_i].outcome);
}
END_TEST

static const struct row refused[] = {
    {"dots", "dot", "[x,y] [-,-] [x,-]", "operand 1 is [-,-], but the other specs need it to be [y,-]"},
    {"dots", "dot", "[x,-] [-,x] [x,-]", "operand 1 is [-,x], but the other specs need it to be [-,-]"},
    {"dots", "dot", "[-,y] [y,-] [-,-]+y", "only under --merge-reductions"},
    {"dots", "odd_dot", "[-,y] [y,-] [y,-]", "reduce-scatter cannot split a dimension unevenly"},
    {"moves", "sort", "[-,-,x] [-,-,x] [-,-,x] [-,-,x]", "dimension 2 of operand 0 must stay whole"},
    {"moves", "divided", "[y,-] [-,y,-]", "more tiles than it has elements"},
    {"moves", "joined", "[-,y,-] [y,-]", "not the same elements on both sides"},
    {"reductions", "sum", "[-,x,y] [] [y]", "only a dot that sums over every axis"},
    {"indexing", "odd_gradient", "[-,-] [x] [x,-] [-,-]", "can only split evenly"},
    {"convolutions", "grouped", "[x,-,-] [-,-,-] [x,-,-]", "needs whole"},
    {"convolutions", "row", "[-,x,-,-] [-,-,-,y] [-,x,-,y]", "both the features and a spatial dimension"},
    {"convolutions", "scales", "[-,-,y] [-,-,y] [-,-,y]", "unless every mesh axis splits it"},
    {"convolutions", "valid", "[-,x,-] [-,-,-] [-,x,-]", "windows do not line up"},
    /* XLA runs these to wrong values. */
    {"reductions", "sum_from_one", "[-,y] [] [-]", "dimension 1 of operand 0 must stay whole"},
    {"convolutions", "causal", "[-,x,-] [-,-,y] [-,x,y]", "both the features and a spatial dimension"},
    {"convolutions", "point_dilated", "[-,x,-] [-,-,y] [-,x,y]", "both the features and a spatial dimension"},
    {"convolutions", "point_reversed", "[-,x,-] [-,-,y] [-,x,y]",
     "both the features and a spatial dimension"},
    {"convolutions", "squeezed", "[-,x,-] [x,-,-] [-,-,-]", "unless every mesh axis splits it"},
    {"convolutions", "squeezed", "[-,-,x] [-,-,x] [-,-,x]", "unless every mesh axis splits it"},
    {"convolutions", "rotated", "[x*y,-,-] [-,-,x*y] [-,-,x*y]", "needs whole"},
    {"convolutions", "rotated_gradient", "[-,-,-,x*y] [-,-,-,x*y] [x*y,-,-,-]", "needs whole"},
    {"convolutions", "kernel_gradient", "[-,y,-] [-,y,-] [-,-,-]", "unless every mesh axis splits it"},
    {"convolutions", "depthwise_gradient", "[x,-,-] [x,-,-] [-,-,-]", "unless every mesh axis splits it"},
};

START_TEST(bad_specs_are_refused_with_the_reason)
{
    struct bench *bench = bench_new(refused[_i].file, "24", options_default());
    assert_contains(outcome_of(bench, refused[_i].name, refused[_i].specs), refused[_i].outcome);
}
END_TEST

/* On x=2, y=2, z=2. XLA runs the first to wrong values. */
static const struct row refused_on_three_axes[] = {
    {"dots", "batched", "[x,-,y*z] [-,x,y*z] [x*y,-,-]", "only a dot that sums over every axis"},
    {"dots", "dot", "[-,y*z] [y*z,-] [z,-]", "only a dot that sums over every axis"},
    {"indexing", "points", "[z,-] [y,-] [y]", "must use every mesh axis"},
    {"indexing", "points_max", "[z,-] [y,-] [y] [z,-]", "must use every mesh axis"},
    {"convolutions", "depthwise", "[-,x,y] [-,-,y] [-,x,y]", "both the features and a spatial dimension"},
    {"convolutions", "causal", "[-,y,z] [-,z,-] [-,y,-]", "both the features and a spatial dimension"},
};

START_TEST(a_third_axis_rules_out_more)
{
    const struct row *row = &refused_on_three_axes[_i];
    assert_contains(outcome_of(bench_new(row->file, "222", options_default()), row->name, row->specs),
                    row->outcome);
}
END_TEST

static const struct row sums[] = {
    {"dots", "dot", "[x,y] [y,-] [x,-]+y", "3072 FLOP"},
    {"moves", "plus", "[x,-]+y [x,-]+y [x,-]+y", "0 FLOP"},
    {"moves", "plus", "[x,-]+y [x,-]+y [x,y]", "0 FLOP, reduce-scatter y 768"},
    {"moves", "plus", "[x,-]+y [x,-] [x,-]", "operand 1 is [x,-], but the other specs need it to be"},
    {"moves", "map", "[x,-]+y [x,-]+y [x,-]", "the op cannot take a partial sum"},
    {"reductions", "largest", "[-,y] [] [-]+y", "the op cannot leave a partial sum"},
};

START_TEST(partial_sums_pass_only_through_linear_ops)
{
    struct options options = options_default();
    options.merge_reductions = true;
    const char *outcome = outcome_of(bench_new(sums[_i].file, "24", options), sums[_i].name, sums[_i].specs);
    ck_assert_str_eq(arena_strndup(test_arena, outcome, MIN(strlen(outcome), strlen(sums[_i].outcome))),
                     sums[_i].outcome);
}
END_TEST

static const struct strategies *set_of(const struct bench *bench, const char *name, unsigned extras)
{
    return catalog_strategies(bench->catalog, test_instr(bench->graph, name), extras);
}

START_TEST(sets_have_the_sizes_of_closed_forms)
{
    /* Each axis is idle or splits one of three factors. In any order, two axes on one factor count twice. */
    ck_assert_int_eq(set_of(bench_new("dots", "222", options_default()), "dot", 0)->count, 4 * 4 * 4);
    struct bench *bench = bench_new("dots", "214", options_default());
    ck_assert_int_eq(set_of(bench, "dot", WITH_ANY_ORDER)->count, 4 * 4 + 3);
    /* So they do where their links are equal and their sizes are not. */
    ck_assert_int_eq(catalog_specs(bench->catalog, test_value(bench->graph, "dot")->shape, 0)->count,
                     3 * 3 + 2);
    ck_assert_int_eq(set_of(bench, "dot", 0)->at[0].axes, 0);
}
END_TEST

static const char *const files[] = {"moves", "dots", "convolutions", "reductions", "indexing", "library"};

START_TEST(each_listed_strategy_matches_itself)
{
    struct options options = options_default();
    options.merge_reductions = true;
    struct bench *bench = bench_new(files[_i], "232", options);
    int unmatched = 0;
    for (int id = 0; id < bench->graph->instrs.count - 1; id++) {
        const struct instr *instr = bench->graph->instrs.at[id];
        const struct strategies *all = catalog_strategies(bench->catalog, instr, EVERY_EXTRA);
        ck_assert(all->count > 0 && all->count <= MAX_STRATEGIES);
        EACH (listed, *all) {
            const struct strategy *found =
                catalog_match(bench->catalog, instr, listed->operands, listed->results, NULL);
            unmatched += !found || found->flops != listed->flops || found->seconds != listed->seconds ||
                         found->reduced != listed->reduced || found->scattered != listed->scattered;
        }
    }
    ck_assert_int_eq(unmatched, 0);
}
END_TEST

/* The coordinates, on the axes that split the array, of the devices that hold its nth element. */
static int holder_of(const struct mesh *mesh, struct shape shape, spec s, int64_t element)
{
    int holder = 0;
    for (int d = shape.rank - 1; d >= 0; element /= shape.size[d--]) {
        int64_t tile = element % shape.size[d] / shard_size(mesh, shape, s, d);
        struct axis_list axes = spec_axes(s, d);
        for (int i = axes.count - 1; i >= 0; tile /= mesh->axes[axes.at[i--]].size)
            holder |= (int)(1 + tile % mesh->axes[axes.at[i]].size) << (4 * axes.at[i]);
    }
    return holder;
}

static const char *const reshapes[] = {"divided",   "joined",     "joined4", "crossed",
                                       "regrouped", "regrouped2", "heads"};

START_TEST(a_reshape_is_free_exactly_when_no_element_moves)
{
    struct bench *bench = bench_new("moves", "242", options_default());
    const struct instr *instr = test_instr(bench->graph, reshapes[_i]);
    struct shape before = instr->operands[0]->shape, after = instr->results[0].shape;
    int wrong = 0;
    EACH (from, *catalog_specs(bench->catalog, before, WITH_ANY_ORDER)) {
        EACH (to, *catalog_specs(bench->catalog, after, WITH_ANY_ORDER)) {
            bool stays = true;
            for (int64_t element = 0; stays && element < shape_elements(before); element++)
                stays = holder_of(&bench->mesh, before, *from->results, element) ==
                        holder_of(&bench->mesh, after, *to->results, element);
            bool is_free = catalog_match(bench->catalog, instr, from->results, to->results, NULL) != NULL;
            bool even = spec_is_even(&bench->mesh, before, *from->results) &&
                        spec_is_even(&bench->mesh, after, *to->results);
            wrong += is_free ? !stays : stays && even;
        }
    }
    ck_assert_int_eq(wrong, 0);
}
END_TEST

START_TEST(a_large_set_is_trimmed_but_still_matches)
{
    const struct graph *graph = test_graph("ENTRY e { a = f32[2,2,3,4,4,4,4,4,4,4] parameter(0) }");
    struct bench *bench = bench_on(graph, "2222", options_default());
    const struct strategies *all = set_of(bench, "a", 0);
    ck_assert_int_eq(all->count, MAX_STRATEGIES);
    ck_assert_int_eq(all->at[0].axes, 0);
    EACH (strategy, *all)
        ck_assert_int_eq(spec_axes(*strategy->results, 2).count, 0);
    ck_assert_str_eq(outcome_of(bench, "a", "[x,-,y,-,-,-,-,-,-,-]"), "0 FLOP");
}
END_TEST

START_TEST(equal_instructions_share_a_set_unless_an_initial_value_differs)
{
    const struct graph *graph =
        test_graph("r { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }\n"
                   "ENTRY e { x = f32[8] parameter(0)"
                   " zero = f32[] constant(0)  one = f32[] constant(1)"
                   " p = reduce(x, zero), dimensions={0}, to_apply=r"
                   " q = reduce(x, zero), dimensions={0}, to_apply=r"
                   " s = reduce(x, one), dimensions={0}, to_apply=r"
                   " t = tuple(p, q, s) }");
    struct bench *bench = bench_on(graph, "24", options_default());
    ck_assert_ptr_eq(set_of(bench, "p", 0), set_of(bench, "q", 0));
    ck_assert_int_eq(set_of(bench, "p", 0)->count, 5);
    ck_assert_int_eq(set_of(bench, "s", 0)->count, 1);
}
END_TEST

START_TEST(a_barrier_takes_any_specs_and_keeps_them)
{
    const struct graph *graph = test_graph("ENTRY e { a = f32[8] parameter(0)  b = f32[8] parameter(1)"
                                           " t = tuple(a, b)  it = (f32[8], f32[8]) opt-barrier(t) }");
    struct bench *bench = bench_on(graph, "24", options_default());
    ck_assert_str_eq(outcome_of(bench, "it", "[x] [y*x] [x] [y*x]"), "0 FLOP");
    assert_contains(outcome_of(bench, "it", "[x] [y] [x] [x]"), "result 1 is [x]");
    assert_contains(outcome_of(bench, "it", "[x]+y [y] [x]+y [y]"), "partial sum");
}
END_TEST

START_TEST(forbidden_collectives_are_left_out)
{
    struct options options = options_default();
    for (int collective = 0; collective < COLLECTIVE_SLICE; collective++)
        options.forbidden[collective] = Y;
    struct bench *bench = bench_new(files[_i], "24", options);
    unsigned used = 0;
    for (int id = 0; id < bench->graph->instrs.count - 1; id++)
        EACH (strategy, *catalog_strategies(bench->catalog, bench->graph->instrs.at[id], WITH_SCATTER))
            EACH (step, strategy->steps)
                used |= step->axes;
    ck_assert_int_eq(used, X);
}
END_TEST

START_TEST(switches_narrow_a_set_and_never_empty_it)
{
    struct options options = options_default();
    options.no_mixed_axes = options.no_recomputed_dots = options.split_batched_dots = true;
    struct bench *bench = bench_new("dots", "24", options);
    /* Two different factors of three; the batch and one of the other three; the larger axis alone. */
    ck_assert_int_eq(set_of(bench, "dot", 0)->count, 3 * 2);
    ck_assert_int_eq(set_of(bench, "batched", 0)->count, 2 * 3);
    ck_assert_int_eq(set_of(bench, "inner", 0)->count, 1);
    ck_assert_int_eq(set_of(bench, "inner", 0)->at[0].axes, Y);
    assert_contains(outcome_of(bench, "dot", "[x*y,-] [-,-] [x*y,-]"), "several axes on one dimension");
    assert_contains(outcome_of(bench, "dot", "[x,-] [-,-] [x,-]"), "repeats the work");
    assert_contains(outcome_of(bench, "batched", "[-,x,-] [y,-,-] [-,x,y]"), "leaves a batch dimension");
}
END_TEST

SUITE(strategy)
{
    tcase_add_loop_test(tc, strategy_is_priced_as_xla_runs_it, 0, COUNT(priced));
    tcase_add_loop_test(tc, bad_specs_are_refused_with_the_reason, 0, COUNT(refused));
    tcase_add_loop_test(tc, partial_sums_pass_only_through_linear_ops, 0, COUNT(sums));
    tcase_add_loop_test(tc, a_third_axis_rules_out_more, 0, COUNT(refused_on_three_axes));
    tcase_add_test(tc, sets_have_the_sizes_of_closed_forms);
    tcase_add_loop_test(tc, each_listed_strategy_matches_itself, 0, COUNT(files));
    tcase_add_loop_test(tc, a_reshape_is_free_exactly_when_no_element_moves, 0, COUNT(reshapes));
    tcase_add_test(tc, a_large_set_is_trimmed_but_still_matches);
    tcase_add_test(tc, equal_instructions_share_a_set_unless_an_initial_value_differs);
    tcase_add_test(tc, a_barrier_takes_any_specs_and_keeps_them);
    /* Moves and library calls have no collective to avoid. */
    tcase_add_loop_test(tc, forbidden_collectives_are_left_out, 1, COUNT(files) - 1);
    tcase_add_test(tc, switches_narrow_a_set_and_never_empty_it);
}
