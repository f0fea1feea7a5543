/* The embedding, the layers and the head. */
#include <math.h>

#include "shardplan/model/parts.h"

static const double PADDING_LOGIT = -1e30;

static struct value *layer_norm(struct transformer *t, struct value *x, const char *module)
{
    return module ? norm(t, x, enter_module(t, module)) : x;
}

static struct value *add_layer(struct transformer *t, struct value *x)
{
    const struct model_config *c = t->config;
    const struct model_names *names = c->type->names;
    t->layer_name = arena_printf(t->b->arena, "%s.%d", names->layers, t->layer);
    build_forget_constants(t->b);
    struct value *y = layer_norm(t, x, names->attention_norm);
    y = layer_norm(t, c->kv_rank ? latent_attention(t, y) : self_attention(t, y),
                   names->after_attention_norm);
    struct value *middle =
        labelled(build_binary(t->b, OP_ADD, x, y), part_name(t, t->layer_name, "residual"));
    y = layer_norm(t, c->parallel_residual ? x : middle, names->mlp_norm);
    y = c->kinds[t->layer].has_experts ? experts(t, y) : mlp(t, y, enter_module(t, "mlp"), c->mlp);
    y = layer_norm(t, y, names->after_mlp_norm);
    return labelled(build_binary(t->b, OP_ADD, middle, y), t->layer_name);
}

static struct value *vocabulary_matrix(struct transformer *t, const char *name)
{
    const struct model_config *c = t->config;
    int64_t multiple = MAX(t->options->pad_for, 1),
            padding = (multiple - c->vocabulary % multiple) % multiple;
    t->parameters -= padding * c->hidden;
    return weight(t, part_name(t, name, "weight"), "vd", SIZES(c->vocabulary + padding, c->hidden));
}

static struct value *embed(struct transformer *t, struct value *table, struct value *tokens)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    struct value *x = build_take(b, build_convert(b, table, t->compute), 'v', tokens);
    if (c->traits & MODEL_SCALED_EMBEDDING)
        x = build_with(b, OP_MULTIPLY, x, sqrt(c->hidden));
    if (c->positions) {
        struct value *learnt = weight(t, part_name(t, c->type->names->positions, "weight"), "pd",
                                      SIZES(c->positions, c->hidden));
        learnt = build_convert(b, learnt, t->compute);
        x = build_binary(b, OP_ADD, x, build_take(b, learnt, 'p', positions(t, axis_size(x, 's'))));
    }
    return labelled(x, c->type->names->embedding);
}

/* Inference needs only the last token's. */
static struct value *logits_of(struct transformer *t, struct value *x, struct value *table)
{
    struct build *b = t->b;
    const struct model_config *c = t->config;
    const struct model_names *names = c->type->names;
    build_forget_constants(b);
    b->scope = names->final_norm;
    if (t->options->task != TASK_TRAIN)
        x = build_slice(b, x, 's', axis_size(x, 's') - 1, 1);
    x = norm(t, x, names->final_norm);
    b->scope = names->head;
    table = build_convert(b, c->tied ? table : vocabulary_matrix(t, names->head), t->compute);
    x = labelled(build_einsum(b, x, table, "bsv"), names->head);
    x = soft_cap(t, build_convert(b, x, t->wide), c->logit_cap);
    if (axis_size(x, 'v') == c->vocabulary)
        return x;
    struct value *words = build_iota(b, "v", table->shape.size, 'v');
    struct value *is_real =
        build_compare(b, DIRECTION_LT, words, build_scalar(b, words->shape.type, c->vocabulary));
    return build_select(b, is_real, x, build_scalar(b, t->wide, PADDING_LOGIT));
}

static void add_step(struct transformer *t, bool reads_apart)
{
    struct build *b = t->b;
    const struct dtype *integer = dtype_named("s32");
    enum task task = t->options->task;
    const int64_t *sizes = SIZES(t->options->batch, task == TASK_DECODE ? 1 : t->options->sequence);
    struct value *tokens = build_parameter(b, "input_ids", integer, "bs", sizes);
    struct value *labels = task == TASK_TRAIN ? build_parameter(b, "labels", integer, "bs", sizes) : NULL;
    t->position = task == TASK_DECODE ? build_parameter(b, "position", integer, "", NULL) : NULL;
    b->scope = t->config->type->names->embedding;
    struct value *table = vocabulary_matrix(t, b->scope), *x = embed(t, table, tokens);
    for (t->layer = 0; t->layer < t->config->layers; t->layer++)
        x = add_layer(t, x);
    x = logits_of(t, x, table);
    if (labels)
        train(t, x, labels, reads_apart);
    else
        build_output(b, x, "logits", NULL);
}

struct graph *model_build(struct arena *arena, const struct model_config *config,
                          const struct model_options *options, bool reads_apart, struct diag *diag)
{
    struct build b = build_new(arena, diag);
    const struct dtype *compute = dtype_named(precision_names[options->precision]),
                       *wide = dtype_named("f32");
    struct transformer t = {&b,      config, options,
                            compute, wide,   .stored = options->task == TASK_TRAIN ? wide : compute};
    add_step(&t, reads_apart);
    struct graph *graph = build_finish(&b, config->type->name);
    struct model model = {config, t.parameters,
                          (int64_t)options->batch * (options->task == TASK_DECODE ? 1 : options->sequence)};
    if (graph)
        graph->model = COPY(arena, struct model, &model, 1);
    return graph;
}
