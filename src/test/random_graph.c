#include "shardplan/test/random_graph.h"

#include "shardplan/base/random.h"
#include "shardplan/base/text.h"
#include "shardplan/test/suite.h"

enum move { DOT, TRANSPOSE, RESHAPE, ADD, TANH, SPREAD_SUM, BARRIER, OPAQUE, NEGATE };
enum { MOST_MATRICES = 64 };

/* Matrix i is named vi. */
struct maker {
    struct random random;
    struct text text;
    int count;
    int size[MOST_MATRICES][2];
    bool is_used[MOST_MATRICES];
};

static int use_any(struct maker *maker)
{
    int chosen =
        random_below(&maker->random, 2) ? maker->count - 1 : random_below(&maker->random, maker->count);
    maker->is_used[chosen] = true;
    return chosen;
}

/* Any matrix with these sizes, 0 being any; or else `like`. */
static int use_like(struct maker *maker, int like, int rows, int columns)
{
    int chosen = like;
    for (int i = 0; i < maker->count; i++)
        if (maker->size[i][0] == rows && (!columns || maker->size[i][1] == columns) &&
            random_below(&maker->random, 2))
            chosen = i;
    maker->is_used[chosen] = true;
    return chosen;
}

static void define(struct maker *maker, int rows, int columns, const char *op)
{
    text_printf(&maker->text, "  v%d = f32[%d,%d] %s\n", maker->count, rows, columns, op);
    maker->size[maker->count][0] = rows;
    maker->size[maker->count++][1] = columns;
}

static void add_dot(struct maker *maker, int a)
{
    int contracted = random_below(&maker->random, 2);
    int b = use_like(maker, a, maker->size[a][contracted], 0);
    int other = maker->size[b][0] == maker->size[a][contracted] ? 0 : 1;
    define(maker, maker->size[a][1 - contracted], maker->size[b][1 - other],
           arena_printf(test_arena, "dot(v%d, v%d), lhs_contracting_dims={%d}, rhs_contracting_dims={%d}", a,
                        b, contracted, other));
}

static void add_op(struct maker *maker, enum move move)
{
    int a = use_any(maker), rows = maker->size[a][0], columns = maker->size[a][1];
    if (move == DOT) {
        add_dot(maker, a);
    } else if (move == TRANSPOSE) {
        define(maker, maker->size[a][1], maker->size[a][0],
               arena_printf(test_arena, "transpose(v%d), dimensions={1,0}", a));
    } else if (move == RESHAPE) {
        int factor = rows % 2 ? 1 : 2;
        define(maker, rows / factor, columns * factor, arena_printf(test_arena, "reshape(v%d)", a));
    } else if (move == ADD) {
        define(maker, rows, columns,
               arena_printf(test_arena, "add(v%d, v%d)", a, use_like(maker, a, rows, columns)));
    } else if (move == SPREAD_SUM) {
        text_printf(&maker->text, "  s%d = f32[%d] reduce(v%d, zero), dimensions={1}, to_apply=sum\n",
                    maker->count, rows, a);
        define(maker, rows, columns,
               arena_printf(test_arena, "broadcast(s%d), dimensions={0}", maker->count));
    } else {
        define(maker, rows, columns,
               arena_printf(test_arena, "%s(v%d)%s",
                            move == TANH      ? "tanh"
                            : move == NEGATE  ? "negate"
                            : move == BARRIER ? "opt-barrier"
                                              : "custom-call",
                            a, move == OPAQUE ? ", custom_call_target=\"opaque\"" : ""));
    }
}

/* What nothing uses is returned. The first result is the last matrix. */
static void add_root(struct maker *maker)
{
    struct text shapes = {.arena = test_arena}, names = {.arena = test_arena};
    for (int i = maker->count - 1; i >= 2; i--) {
        if (!maker->is_used[i]) {
            text_printf(&shapes, "%sf32[%d,%d]", shapes.length ? ", " : "", maker->size[i][0],
                        maker->size[i][1]);
            text_printf(&names, "%sv%d", names.length ? ", " : "", i);
        }
    }
    text_printf(&maker->text, "  ROOT results = (%s) tuple(%s)\n", text_string(&shapes), text_string(&names));
}

const char *random_graph_text(uint64_t seed, enum graph_flavour flavour, int op_count)
{
    static const enum move moves[][8] = {
        [GRAPH_ARITHMETIC] = {DOT, DOT, DOT, ADD, TANH, SPREAD_SUM, TRANSPOSE, RESHAPE},
        [GRAPH_ALIASES] = {DOT, DOT, DOT, TRANSPOSE, RESHAPE, RESHAPE, BARRIER, OPAQUE},
        [GRAPH_FUSIONS] = {DOT, DOT, ADD, ADD, TANH, NEGATE, TRANSPOSE, SPREAD_SUM},
    };
    static const int sizes[] = {6, 16, 16, 33, 64, 256};
    struct maker maker = {.random = {seed}, .text = {.arena = test_arena}};
    int shared = sizes[random_below(&maker.random, COUNT(sizes))];
    define(&maker, sizes[random_below(&maker.random, COUNT(sizes))], shared, "parameter(0)");
    define(&maker, shared, sizes[random_below(&maker.random, COUNT(sizes))], "parameter(1)");
    for (int i = 0; i < MIN(op_count, MOST_MATRICES - 2); i++)
        add_op(&maker, moves[flavour][random_below(&maker.random, COUNT(moves[flavour]))]);
    add_root(&maker);
    const int *last = maker.size[maker.count - 1];
    bool donates = last[0] == maker.size[1][0] && last[1] == maker.size[1][1];
    return arena_printf(
        test_arena,
        "HloModule random%s\n"
        "sum {\n  a = f32[] parameter(0)\n  b = f32[] parameter(1)\n  ROOT c = f32[] add(a, b)\n}\n"
        "ENTRY main {\n  zero = f32[] constant(0)\n%s}\n",
        donates ? ", input_output_alias={ {0}: (1, {}, may-alias) }" : "", text_string(&maker.text));
}
