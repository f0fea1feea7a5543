/* A transformer's architecture and sizes. */
#ifndef SHARDPLAN_MODEL_CONFIG_H
#define SHARDPLAN_MODEL_CONFIG_H

#include "shardplan/base/diag.h"

/* What a checkpoint calls the parts of the model, and of each layer. A part that it lacks is NULL. */
struct model_names {
    const char *embedding, *positions, *layers, *final_norm, *head;
    const char *attention_norm, *attention, *qkv, *attention_out, *after_attention_norm;
    const char *mlp_norm, *gate_up, *gate, *up, *down, *after_mlp_norm;
    const char *experts_block, *expert_gate, *expert_up, *expert_down;
};

enum model_trait {
    MODEL_LAYER_NORM = 1 << 0,       /* which centres and has a bias; otherwise RMS */
    MODEL_NORM_PLUS_ONE = 1 << 1,    /* a norm scales by 1 + its weight */
    MODEL_HEAD_NORMS = 1 << 2,       /* on queries and keys */
    MODEL_SCALED_EMBEDDING = 1 << 3, /* by the root of the hidden size */
    MODEL_INPUT_MAJOR = 1 << 4,      /* a layer's matrices are stored [in, out] */
    MODEL_QKV_BY_HEAD = 1 << 5,      /* the joined matrix has q, k and v of one head together */
    MODEL_QKV_BIAS = 1 << 6,         /* whatever the configuration says, as are the next two */
    MODEL_OUT_BIAS = 1 << 7,
    MODEL_MLP_BIAS = 1 << 8,
    MODEL_SIGMOID_ROUTER = 1 << 9,
};

struct model_type {
    const char *name;
    const struct model_names *names;
    unsigned traits;
    /* A JSON object of each key that transformers reads for this type, with its default. */
    const char *defaults;
};

/* The last row has no name. */
extern const struct model_type model_types[];

enum activation { ACTIVATION_SILU, ACTIVATION_GELU, ACTIVATION_GELU_TANH, ACTIVATION_RELU, ACTIVATION_RELU2 };

struct rotary {
    double base;
    enum { ROTARY_PLAIN, ROTARY_LINEAR, ROTARY_LLAMA3 } scaling;
    double factor, low_factor, high_factor, original_positions;
};

struct layer_kind {
    bool slides, has_experts;
};

struct model_config {
    const struct model_type *type;
    unsigned traits;
    int layers, hidden, heads, kv_heads, head_size, mlp, vocabulary, positions;
    const struct layer_kind *kinds; /* by layer */
    bool tied, parallel_residual;
    enum activation activation;
    double epsilon;

    int window;
    double score_scale, score_cap, logit_cap; /* a cap of 0 is none */
    bool scales_by_depth;
    int rotary_size; /* of each head */
    struct rotary rotary, sliding_rotary;

    /* Latent attention, if kv_rank is not 0. Of head_size, the last rotary_size elements are rotated. */
    int q_rank, kv_rank, value_size;

    int experts, active_experts, shared_experts, expert_mlp;
    bool normalises_gates;
    double gate_scale;

    /* Why the graph, though it does the same work, would not give transformers' values; or NULL. */
    const char *inexact;
};

#endif
