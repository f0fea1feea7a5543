/* A mixture of experts at an even load. As in GShard, tokens are routed within groups. A group's choices are
 * sorted by expert and cut into equal shares, so no token is dropped and no expert waits for another. */
#include "shardplan/model/parts.h"

/* Enough to split a sequence's groups over the devices of context and tensor parallelism. */
enum { MOST_GROUPS = 256 };

/* [b,n,u,d], with u tokens a group. A decoding step has one token a sequence, so it groups sequences. */
static struct value *into_groups(struct transformer *t, struct value *x)
{
    const struct model_config *c = t->config;
    int64_t batch = axis_size(x, 'b'), tokens = axis_size(x, 's'), groups = 1;
    if (t->options->task == TASK_DECODE) {
        while (tokens < batch && (batch % tokens || tokens * c->active_experts % c->experts))
            tokens++;
        batch /= tokens;
    }
    for (; groups < MOST_GROUPS && tokens % 2 == 0 && tokens / 2 * c->active_experts % c->experts == 0;
         groups *= 2)
        tokens /= 2;
    return build_reshape(t->b, x, "bnud", SIZES(batch, groups, tokens, c->hidden));
}

/* Each token's experts, and their weights: both [b,n,u,k]. */
struct routing {
    struct value *choices, *gates;
};

static struct routing route(struct transformer *t, struct value *x, const char *name)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    struct value *scores =
        linear(t, x, (struct linear_layer){part_name(t, name, "gate"), "x", {c->experts}, false, NULL});
    scores = build_convert(b, scores, t->wide);
    scores = c->traits & MODEL_SIGMOID_ROUTER ? build_unary(b, OP_LOGISTIC, scores)
                                              : softmax(t, scores, 'x', t->wide);
    const int64_t *size = x->shape.size, *sizes = SIZES(size[0], size[1], size[2], c->active_experts);
    struct instr *top = build_instr(b, OP_TOPK, &scores, 1, 2);
    attr_set(b->arena, top, ATTR_K, SIZES(c->active_experts), 1);
    build_result(top, 0, build_shape(b, t->wide, "bnuk", sizes), "bnuk");
    struct value *choices = build_result(top, 1, build_shape(b, dtype_named("s32"), "bnuk", sizes), "bnuk");
    struct value *gates = build_take(b, scores, 'x', choices);
    if (c->normalises_gates)
        gates = build_binary(b, OP_DIVIDE, gates, build_reduce(b, OP_ADD, gates, "bnu"));
    gates = build_convert(b, build_with(b, OP_MULTIPLY, gates, c->gate_scale), t->compute);
    return (struct routing){choices, labelled(gates, part_name(t, name, "gates"))};
}

/* The experts' matrices are stacked. */
static struct value *project(struct transformer *t, struct value *x, const char *name, const char *part)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    bool widens = axis_index(x, 'd') >= 0;
    const char *label = arena_printf(b->arena, "%s.experts.*.%s", name, part);
    struct value *w = weight(t, part_name(t, label, "weight"), widens ? "efd" : "edf",
                             SIZES(c->experts, widens ? c->expert_mlp : c->hidden, x->shape.size[4]));
    return labelled(build_einsum(b, x, build_convert(b, w, t->compute), widens ? "ebnqf" : "ebnqd"), label);
}

/* [b,n,j,d], with j sorted by expert, through the experts. */
static struct value *run_experts(struct transformer *t, struct value *x, const char *name)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    const struct model_names *names = c->type->names;
    const int64_t *size = x->shape.size;
    x = build_reshape(b, x, "bneqd", SIZES(size[0], size[1], c->experts, size[2] / c->experts, c->hidden));
    x = labelled(build_transpose(b, x, "ebnqd"), part_name(t, name, "dispatched"));
    struct value *gate = activate(t, project(t, x, name, names->expert_gate));
    x = build_binary(b, OP_MULTIPLY, gate, project(t, x, name, names->expert_up));
    x = project(t, x, name, names->expert_down);
    return build_reshape(b, build_transpose(b, x, "bneqd"), "bnjd", size);
}

struct value *experts(struct transformer *t, struct value *x)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    const char *name = enter_module(t, c->type->names->experts_block);
    struct value *grouped = into_groups(t, x);
    struct routing routing = route(t, grouped, name);
    const int64_t *size = routing.choices->shape.size;
    int64_t slots = size[2] * size[3], spare = (c->experts - slots % c->experts) % c->experts;
    if (spare * 10 > slots && !b->diag->warnings.count)
        diag_warn(
            b->diag, "idle-experts", NULL,
            "the step has too few tokens to load %d experts evenly, so it is priced as if each of them had "
            "%d; the real time is less",
            c->experts, (int)((slots + spare) / c->experts));
    struct value *order =
        build_argsort(b, build_reshape(b, routing.choices, "bnj", SIZES(size[0], size[1], slots)));
    struct value *tokens = build_pad(b, build_with(b, OP_DIVIDE, order, c->active_experts), 'j', 0, spare);
    struct value *y = run_experts(t, build_take(b, grouped, 'u', tokens), name);
    y = build_take(b, y, 'j', build_reshape(b, build_argsort(b, order), "bnuk", size));
    y = build_binary(b, OP_MULTIPLY, labelled(y, part_name(t, name, "combined")), routing.gates);
    y = build_reshape(b, build_reduce(b, OP_ADD, y, "bnud"), x->axes, x->shape.size);
    if (!c->shared_experts)
        return y;
    return build_binary(
        b, OP_ADD, y,
        mlp(t, x, part_name(t, name, "shared_experts"), (int64_t)c->shared_experts * c->expert_mlp));
}
