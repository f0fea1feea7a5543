/* A grid of cores: layouts in whole tiles, tt-mlir's picker, and the optimum of the same space. */
#include "shardplan/target/grid/layout.h"
#include "shardplan/test/graphs.h"
#include "shardplan/test/plans.h"

#define WORMHOLE "mesh-profiles/wormhole.yaml"

static struct outcome plan_on_grid(const char *path, enum solver solver, int64_t budget)
{
    struct options options = options_default();
    options.solver = solver;
    options.budget = budget;
    return test_search(test_setup(test_graph_file(path), "8x8", WORMHOLE, &options));
}

static const char *layout_text(const struct plan *plan, const char *name)
{
    const struct mesh *mesh = plan->setup->mesh;
    const struct value *value = test_value(plan->graph, name);
    spec s = plan->specs[value->id];
    struct core_grid grid = layout_grid(mesh, value->shape, s);
    return arena_printf(test_arena, "%s %dx%d [%d,%d] %d", layout_name(layout_of(mesh, value->shape, s)),
                        grid.rows, grid.columns, (int)shard_size(mesh, value->shape, s, 0),
                        (int)shard_size(mesh, value->shape, s, 1), (int)shard_bytes(mesh, value->shape, s));
}

START_TEST(greedy_gives_mnist_its_known_layouts)
{
    const struct plan *plan = plan_on_grid("testdata/graphs/mnist.json", SOLVER_GREEDY, 1364 << 10).plan;
    ck_assert_str_eq(layout_text(plan, "h"), "width 1x8 [1,32] 4096");
    ck_assert_str_eq(layout_text(plan, "biased"), "width 1x8 [1,32] 4096");
    ck_assert_str_eq(layout_text(plan, "relu"), "width 1x8 [1,32] 4096");
    ck_assert_str_eq(layout_text(plan, "y"), "width 1x1 [1,10] 4096");
    ck_assert_str_eq(layout_text(plan, "logits"), "width 1x1 [1,10] 4096");
    ck_assert_str_eq(layout_text(plan, "w1"), "interleaved 0x0 [784,256] 0");
}
END_TEST

/* Returns how many ops have a sharded result. */
static int assert_one_layout_an_op(const struct plan *plan)
{
    int sharded = 0;
    EACH (at, plan->graph->values) {
        const struct value *value = *at;
        const struct instr *instr = value->instr;
        enum layout layout = layout_of(plan->setup->mesh, value->shape, plan->specs[value->id]);
        ck_assert_int_ne(layout, LAYOUT_NONE);
        if (instr->op == OP_RESHARD || instr->result_count > 1)
            continue;
        sharded += layout != LAYOUT_INTERLEAVED;
        for (int i = 0; i < instr->operand_count; i++) {
            enum layout read =
                layout_of(plan->setup->mesh, instr->operands[i]->shape, plan->specs[instr->operands[i]->id]);
            ck_assert_msg(read == LAYOUT_INTERLEAVED || read == layout, "%s", value->name);
        }
    }
    return sharded;
}

static const struct {
    const char *path;
    int64_t l1;
} models[] = {
    {"testdata/graphs/mnist.json", 1364 << 10},
    {"testdata/models/mlp_infer.hlo.gz", 1364 << 10},
    {"testdata/models/mlp_infer.mlir.gz", 8 << 10},
    {"testdata/models/scan_remat_train.hlo.gz", 64 << 10},
    {"testdata/models/resnet_train.mlir.gz", 1364 << 10},
    {"testdata/models/cond_train.hlo.gz", 12 << 10},
};

START_TEST(auto_is_never_costlier_and_both_fit)
{
    struct outcome greedy = plan_on_grid(models[_i].path, SOLVER_GREEDY, models[_i].l1);
    struct outcome best = plan_on_grid(models[_i].path, SOLVER_AUTO, models[_i].l1);
    ck_assert_double_le(best.evaluation.cost.objective_seconds, greedy.evaluation.cost.objective_seconds);
    ck_assert_int_le(greedy.evaluation.peak_bytes, models[_i].l1);
    ck_assert_int_le(best.evaluation.peak_bytes, models[_i].l1);
    assert_one_layout_an_op(greedy.plan);
    ck_assert_int_gt(assert_one_layout_an_op(best.plan), 0);
}
END_TEST

START_TEST(pins_must_be_layouts)
{
    const char *start = "testdata/graphs/mnist.json --profile wormhole";
    ck_assert_str_eq(plan_spec(command_json("%s --pin 'w1=[x,y]'", start), "w1"), "[x,y]");
    struct command_result result = run_command("%s --pin 'w1=[y,x]'", start);
    ck_assert_int_eq(result.status, 2);
    assert_contains(result.err, "'w1' cannot be [y,x] on a grid of cores");
}
END_TEST

/* Every move into a layout is an all-to-all. */
START_TEST(layouts_are_reached_without_forbidden_moves)
{
    json_t *plan = command_json("testdata/graphs/mnist.json --profile wormhole --forbid all-to-all");
    ck_assert_int_eq(plan_count(plan, "all-to-all"), 0);
    ck_assert_str_eq(plan_spec(plan, "w1"), "[-,-]");
}
END_TEST

START_TEST(on_devices_greedy_uses_them_all)
{
    const char *start = "testdata/models/cond_train.hlo.gz --profile " SLOW_DEVICE " --solver greedy";
    ck_assert_double_eq(plan_figure(command_json("%s --mesh 2x4", start), "flops_per_device"),
                        plan_figure(command_json("%s --mesh 1", start), "flops_per_device") / 8);
}
END_TEST

SUITE(grid)
{
    tcase_add_test(tc, greedy_gives_mnist_its_known_layouts);
    tcase_add_loop_test(tc, auto_is_never_costlier_and_both_fit, 0, COUNT(models));
    tcase_add_test(tc, pins_must_be_layouts);
    tcase_add_test(tc, layouts_are_reached_without_forbidden_moves);
    tcase_add_test(tc, on_devices_greedy_uses_them_all);
}
