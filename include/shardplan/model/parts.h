/* The parts that a transformer is built from. Activations are [b,s,d] unless it says otherwise. */
#ifndef SHARDPLAN_MODEL_PARTS_H
#define SHARDPLAN_MODEL_PARTS_H

#include "shardplan/model/model.h"
#include "shardplan/transform/differentiate.h"

struct transformer {
    struct build *b;
    const struct model_config *config;
    const struct model_options *options;
    const struct dtype *compute, *wide, *stored; /* of activations, of statistics, and of weights */
    VEC(struct value *) weights;
    int64_t parameters;
    struct value *position; /* of the token being decoded */
    int layer;
    const char *layer_name;
};

/* Names what follows after a module of this layer. Returns the module's full name. */
const char *enter_module(struct transformer *t, const char *module);
/* "name.part" */
const char *part_name(const struct transformer *t, const char *name, const char *part);
struct value *labelled(struct value *value, const char *label);

/* A new weight, as it is stored. */
struct value *weight(struct transformer *t, const char *label, const char *axes, const int64_t *sizes);

/* The matrix of a linear layer, which reads the last axis of its input. */
struct linear_layer {
    const char *name;
    const char *axes; /* of its outputs */
    int64_t sizes[3];
    bool has_bias;
    const char *rows; /* if it is only these rows of the checkpoint's: "[0:64]" */
};

struct value *linear(struct transformer *t, struct value *x, struct linear_layer matrix);
/* Element `index` of an axis, without the axis. */
struct value *pick(struct transformer *t, struct value *x, char axis, int index);
/* Over the last axis. */
struct value *norm(struct transformer *t, struct value *x, const char *name);
struct value *activate(struct transformer *t, struct value *x);
/* cap * tanh(x / cap), or x if the cap is 0. */
struct value *soft_cap(struct transformer *t, struct value *x, double cap);
/* Over one axis, which the first of these drops. */
struct value *log_sum_exp(struct transformer *t, struct value *x, char axis);
struct value *softmax(struct transformer *t, struct value *x, char axis, const struct dtype *type);

/* Each token's position, [s]. */
struct value *positions(struct transformer *t, int64_t count);
/* Rotates `config->rotary_size` elements of axis c, from `first` on. */
struct value *rotate(struct transformer *t, struct value *x, int first);

/* This layer's sliding window, or 0. */
int layer_window(const struct transformer *t);
/* Keys or values [b,t,...] to attend to. In inference they also go to the cache. */
struct value *through_cache(struct transformer *t, struct value *x, const char *part);
/* Masks, scales and normalises scores over their axis t. */
struct value *attention_weights(struct transformer *t, struct value *scores);
/* q[b,s,h,c], k[b,t,g,c] and v[b,t,g,w] give [b,s,h,w]. */
struct value *attend(struct transformer *t, struct value *q, struct value *k, struct value *v);

struct value *self_attention(struct transformer *t, struct value *x);
struct value *latent_attention(struct transformer *t, struct value *x);
struct value *mlp(struct transformer *t, struct value *x, const char *name, int64_t size);
struct value *experts(struct transformer *t, struct value *x);

/* Adds the loss, the backward pass and AdamW's update. */
void train(struct transformer *t, struct value *logits, struct value *labels, bool reads_apart);

#endif
