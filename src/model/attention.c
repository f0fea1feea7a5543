/* The projections around attention: grouped-query, and DeepSeek's latent kind. */
#include <inttypes.h>

#include "shardplan/model/parts.h"

struct qkv {
    struct value *at[3];
};

static struct value *into_heads(struct transformer *t, struct value *x, const char *axes, int64_t heads)
{
    const int64_t *size = x->shape.size;
    int64_t width = x->shape.rank == 3 ? size[2] / heads : size[3];
    return build_reshape(t->b, x, axes, SIZES(size[0], size[1], heads, width));
}

/* A joined matrix has an axis for q, k and v, so that each can be split by heads. Where they differ in size
 * it is three weights. */
static struct qkv project(struct transformer *t, struct value *x, const char *name)
{
    static const char *const apart[] = {"q_proj", "k_proj", "v_proj"};
    const struct model_config *c = t->config;
    const char *joined = c->type->names->qkv;
    struct linear_layer matrix = {joined ? part_name(t, name, joined) : NULL,
                                  "ih",
                                  {3, (int64_t)c->heads * c->head_size},
                                  c->traits & MODEL_QKV_BIAS,
                                  NULL};
    struct qkv qkv;
    if (joined && c->heads == c->kv_heads) {
        if (c->traits & MODEL_QKV_BY_HEAD)
            matrix =
                (struct linear_layer){matrix.name, "hic", {c->heads, 3, c->head_size}, matrix.has_bias, NULL};
        struct value *all = linear(t, x, matrix);
        for (int i = 0; i < COUNT(qkv.at); i++)
            qkv.at[i] = pick(t, all, 'i', i);
        return qkv;
    }
    int64_t row = 0;
    for (int i = 0; i < COUNT(qkv.at); i++, row += matrix.sizes[0]) {
        matrix.axes = i ? "g" : "h";
        matrix.sizes[0] = (int64_t)(i ? c->kv_heads : c->heads) * c->head_size;
        if (joined)
            matrix.rows = arena_printf(t->b->arena, "[%" PRId64 ":%" PRId64 "]", row, row + matrix.sizes[0]);
        else
            matrix.name = part_name(t, name, apart[i]);
        qkv.at[i] = linear(t, x, matrix);
    }
    return qkv;
}

/* Renames [b,s,g,c] for attention. With more devices than heads, each head is repeated for its devices. */
static struct value *as_keys(struct transformer *t, struct value *x, const char *axes)
{
    const int64_t *size = x->shape.size;
    int64_t copies = 1;
    while (size[2] * copies % MAX(t->options->pad_for, 1) && size[2] * copies < t->config->heads)
        copies++;
    if (copies > 1)
        x = build_broadcast(t->b, x, "bsgrc", SIZES(size[0], size[1], size[2], copies, size[3]));
    return build_reshape(t->b, x, axes, SIZES(size[0], size[1], size[2] * copies, size[3]));
}

static struct value *project_out(struct transformer *t, struct value *context, const char *name)
{
    const struct model_config *c = t->config;
    const int64_t *size = context->shape.size;
    return linear(t, build_reshape(t->b, context, "bsh", SIZES(size[0], size[1], size[2] * size[3])),
                  (struct linear_layer){part_name(t, name, c->type->names->attention_out),
                                        "d",
                                        {c->hidden},
                                        c->traits & MODEL_OUT_BIAS,
                                        NULL});
}

struct value *self_attention(struct transformer *t, struct value *x)
{
    const struct model_config *c = t->config;
    const char *name = enter_module(t, c->type->names->attention);
    struct qkv qkv = project(t, x, name);
    struct value *q = into_heads(t, qkv.at[0], "bshc", c->heads);
    struct value *k = into_heads(t, qkv.at[1], "bsgc", c->kv_heads);
    struct value *v = into_heads(t, qkv.at[2], "bsgc", c->kv_heads);
    if (c->traits & MODEL_HEAD_NORMS) {
        q = norm(t, q, part_name(t, name, "q_norm"));
        k = norm(t, k, part_name(t, name, "k_norm"));
    }
    q = rotate(t, q, 0);
    k = through_cache(t, as_keys(t, rotate(t, k, 0), "btgc"), "key_cache");
    v = through_cache(t, as_keys(t, v, "btgw"), "value_cache");
    return project_out(t, attend(t, q, k, v), name);
}

static struct value *latent_queries(struct transformer *t, struct value *x, const char *name)
{
    const struct model_config *c = t->config;
    if (c->q_rank) {
        x = linear(t, x,
                   (struct linear_layer){
                       part_name(t, name, "q_a_proj"), "l", {c->q_rank}, c->traits & MODEL_QKV_BIAS, NULL});
        x = norm(t, x, part_name(t, name, "q_a_layernorm"));
    }
    x = linear(t, x,
               (struct linear_layer){part_name(t, name, c->q_rank ? "q_b_proj" : "q_proj"),
                                     "h",
                                     {(int64_t)c->heads * c->head_size},
                                     false,
                                     NULL});
    return rotate(t, into_heads(t, x, "bshc", c->heads), c->head_size - c->rotary_size);
}

/* Decoding never expands the cache: the matrix that would is applied to the query and to the result. */
static struct value *attend_to_latents(struct transformer *t, struct value *q, struct value *latents,
                                       struct value *rotated, const char *name)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    int64_t plain = c->head_size - c->rotary_size, width = plain + c->value_size;
    struct value *both = weight(t, part_name(t, name, "weight"), "hl", SIZES(c->heads * width, c->kv_rank));
    both = build_reshape(b, both, "hcl", SIZES(c->heads, width, c->kv_rank));
    struct value *content = build_slice(b, q, 'c', 0, plain);
    content = build_einsum(b, content, build_slice(b, both, 'c', 0, plain), "bshl");
    struct value *scores = build_einsum(b, content, latents, "bsht");
    struct value *by_position =
        build_einsum(b, build_slice(b, q, 'c', plain, c->rotary_size), rotated, "bsht");
    struct value *p = attention_weights(t, build_binary(b, OP_ADD, scores, by_position));
    struct value *mixed = build_einsum(b, p, latents, "bshl");
    return build_einsum(b, mixed, build_slice(b, both, 'c', plain, c->value_size), "bshc");
}

struct value *latent_attention(struct transformer *t, struct value *x)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    const char *name = enter_module(t, c->type->names->attention),
               *expander = part_name(t, name, "kv_b_proj");
    int64_t batch = axis_size(x, 'b'), tokens = axis_size(x, 's'), plain = c->head_size - c->rotary_size;
    struct value *q = latent_queries(t, x, name);
    x = linear(t, x,
               (struct linear_layer){part_name(t, name, "kv_a_proj_with_mqa"),
                                     "l",
                                     {c->kv_rank + c->rotary_size},
                                     c->traits & MODEL_QKV_BIAS,
                                     NULL});
    struct value *latents =
        norm(t, build_slice(b, x, 'l', 0, c->kv_rank), part_name(t, name, "kv_a_layernorm"));
    struct value *rotated = build_slice(b, x, 'l', c->kv_rank, c->rotary_size);
    rotated = rotate(t, build_reshape(b, rotated, "bsc", rotated->shape.size), 0);
    struct value *old_latents =
        through_cache(t, build_reshape(b, latents, "btl", latents->shape.size), "latent_cache");
    struct value *old_rotated =
        through_cache(t, build_reshape(b, rotated, "btc", rotated->shape.size), "key_cache");
    if (t->options->task == TASK_DECODE)
        return project_out(t, attend_to_latents(t, q, old_latents, old_rotated, expander), name);
    x = linear(t, latents,
               (struct linear_layer){expander, "g", {c->heads * (plain + c->value_size)}, false, NULL});
    x = into_heads(t, x, "bsgc", c->heads);
    rotated = build_broadcast(b, rotated, "bsgc", SIZES(batch, tokens, c->heads, c->rotary_size));
    struct value *k =
        as_keys(t, build_concatenate(b, build_slice(b, x, 'c', 0, plain), rotated, 'c'), "btgc");
    struct value *v = as_keys(t, build_slice(b, x, 'c', plain, c->value_size), "btgw");
    return project_out(t, attend(t, q, k, v), name);
}
