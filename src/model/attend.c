/* The core of attention, as one kernel or as products and a softmax, and its cache. */
#include <string.h>

#include "shardplan/model/parts.h"

/* Its exponential is 0, and unlike minus infinity it leaves no NaN. */
static const double MASKED_SCORE = -1e30;

int layer_window(const struct transformer *t)
{
    const struct model_config *c = t->config;
    return c->kinds[t->layer].slides && c->window < t->options->sequence ? c->window : 0;
}

/* A sliding window's cache is a ring. */
static struct value *write_to_cache(struct transformer *t, struct value *token, const char *label, int length)
{
    struct build *b = t->b;
    int64_t sizes[MAX_RANK];
    memcpy(sizes, token->shape.size, (size_t)token->shape.rank * sizeof *sizes);
    sizes[1] = length;
    struct value *cache = build_parameter(b, label, t->compute, token->axes, sizes);
    struct value *operands[2 + MAX_RANK] = {cache, token};
    for (int d = 0; d < token->shape.rank; d++)
        operands[2 + d] = d == 1 ? build_with(b, OP_REMAINDER, t->position, length)
                                 : build_scalar(b, t->position->shape.type, 0);
    struct value *written =
        build_op(b, OP_DYNAMIC_UPDATE_SLICE, operands, 2 + token->shape.rank, cache->shape, cache->axes);
    build_output(b, written, label, cache);
    return written;
}

struct value *through_cache(struct transformer *t, struct value *x, const char *part)
{
    struct build *b = t->b;
    const char *label = part_name(t, b->scope, part);
    int sequence = t->options->sequence, length = layer_window(t) ? layer_window(t) : sequence;
    if (t->options->task == TASK_DECODE)
        return write_to_cache(t, x, label, length);
    if (t->options->task == TASK_PREFILL)
        build_output(b, build_slice(b, x, 't', sequence - length, length), label, NULL);
    return x;
}

/* [s,t] */
static struct value *causal_mask(struct transformer *t, const struct value *scores)
{
    struct build *b = t->b;
    const int64_t *sizes = SIZES(axis_size(scores, 's'), axis_size(scores, 't'));
    struct value *queries = build_broadcast(b, positions(t, sizes[0]), "st", sizes);
    struct value *distance = build_binary(b, OP_SUBTRACT, queries, build_iota(b, "st", sizes, 't'));
    struct value *seen = build_compare(b, DIRECTION_GE, distance, build_scalar(b, distance->shape.type, 0));
    if (!layer_window(t) || t->position)
        return seen;
    struct value *window = build_scalar(b, distance->shape.type, layer_window(t));
    return build_binary(b, OP_AND, seen, build_compare(b, DIRECTION_LT, distance, window));
}

struct value *attention_weights(struct transformer *t, struct value *scores)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    double scale = c->score_scale / (c->scales_by_depth ? t->layer + 1 : 1);
    scores = soft_cap(t, build_with(b, OP_MULTIPLY, build_convert(b, scores, t->wide), scale), c->score_cap);
    struct value *mask = causal_mask(t, scores);
    return softmax(t, build_select(b, mask, scores, build_scalar(b, t->wide, MASKED_SCORE)), 't', t->compute);
}

static struct value *attend_plainly(struct transformer *t, struct value *q, struct value *k, struct value *v)
{
    struct build *b = t->b;
    const int64_t *size = q->shape.size;
    int64_t groups = axis_size(k, 'g');
    q = build_reshape(b, q, "bsgrc", SIZES(size[0], size[1], groups, size[2] / groups, size[3]));
    struct value *p = attention_weights(t, build_einsum(b, q, k, "bgsrt"));
    return build_reshape(b, build_einsum(b, p, v, "bsgrw"), "bshw",
                         SIZES(size[0], size[1], size[2], axis_size(v, 'w')));
}

/* Of all pairs of a query and a key, those that a kernel visits. */
static double visited_share(const struct transformer *t)
{
    double window = layer_window(t) ? (double)layer_window(t) / t->options->sequence : 1;
    return window - window * window / 2;
}

static void pull_kernel(struct backward *backward, const struct custom_gradient *self, struct value *g)
{
    struct build *b = backward_builder(backward);
    struct value *const *x = self->saved;
    struct value *keys = backward_load(backward, x[1]), *values = backward_load(backward, x[2]);
    struct value *operands[] = {x[0], keys, values, x[3], self->result, g};
    struct instr *kernel = build_instr(b, OP_CUSTOM_CALL, operands, COUNT(operands), 3);
    kernel->target = "flash_attention_backward";
    kernel->rule_text = self->context;
    for (int i = 0; i < kernel->result_count; i++)
        backward_add(backward, x[i], build_result(kernel, i, x[i]->shape, x[i]->axes));
}

/* The backward kernel makes the scores again, so it has five products to the forward one's two. */
static struct value *attend_by_kernel(struct transformer *t, struct value *q, struct value *k,
                                      struct value *v)
{
    static const char rule[] = "%s whole=k,d,e flops=%.17g*b*q*k*g*r*d+%.17g*b*q*k*g*r*e pure attention";
    struct build *b = t->b;
    const int64_t *size = q->shape.size;
    double product = 2 * visited_share(t);
    struct instr *kernel = build_instr(b, OP_CUSTOM_CALL, (struct value *[]){q, k, v}, 3, 2);
    kernel->target = "flash_attention";
    kernel->rule_text = arena_printf(b->arena, rule, "bq(gr)d,bkgd,bkge->bq(gr)e,b(gr)q", product, product);
    struct shape shape =
        build_shape(b, t->compute, "bshw", SIZES(size[0], size[1], size[2], axis_size(v, 'w')));
    struct value *out = build_result(kernel, 0, shape, "bshw");
    struct value *normaliser =
        build_result(kernel, 1, build_shape(b, t->wide, "bhs", SIZES(size[0], size[2], size[1])), "bhs");
    const char *back =
        arena_printf(b->arena, rule, "bq(gr)d,bkgd,bkge,b(gr)q,bq(gr)e,bq(gr)e->bq(gr)d,bkgd,bkge",
                     3 * product, 2 * product);
    PUSH(b->arena, b->gradients, (struct custom_gradient){pull_kernel, out, {q, k, v, normaliser}, back});
    return out;
}

struct value *attend(struct transformer *t, struct value *q, struct value *k, struct value *v)
{
    const char *name = t->b->scope;
    labelled(q, part_name(t, name, "queries"));
    labelled(k, part_name(t, name, "keys"));
    labelled(v, part_name(t, name, "values"));
    t->b->scope = part_name(t, name, "core");
    bool is_plain = t->options->attention == ATTENTION_PLAIN || t->options->task == TASK_DECODE;
    struct value *out = is_plain ? attend_plainly(t, q, k, v) : attend_by_kernel(t, q, k, v);
    t->b->scope = name;
    return labelled(out, part_name(t, name, "context"));
}
