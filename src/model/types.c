/* The architectures, each a row of choices. Defaults are those of transformers 5. */
#include "shardplan/model/config.h"

#define JSON(...) #__VA_ARGS__

// clang-format off
#define LLAMA_TRUNK \
    .embedding = "model.embed_tokens", .layers = "model.layers", .final_norm = "model.norm", .head = "lm_head", \
    .attention_norm = "input_layernorm", .attention = "self_attn", .attention_out = "o_proj", \
    .down = "down_proj"

static const struct model_names llama = {
    LLAMA_TRUNK, .mlp_norm = "post_attention_layernorm", .gate = "gate_proj", .up = "up_proj",
    .experts_block = "mlp", .expert_gate = "gate_proj", .expert_up = "up_proj", .expert_down = "down_proj",
};
static const struct model_names mixtral = {
    LLAMA_TRUNK, .mlp_norm = "post_attention_layernorm",
    .experts_block = "block_sparse_moe", .expert_gate = "w1", .expert_up = "w3", .expert_down = "w2",
};
static const struct model_names gemma = {
    LLAMA_TRUNK, .after_attention_norm = "post_attention_layernorm", .mlp_norm = "pre_feedforward_layernorm",
    .gate = "gate_proj", .up = "up_proj", .after_mlp_norm = "post_feedforward_layernorm",
};
static const struct model_names phi = {
    LLAMA_TRUNK, .qkv = "qkv_proj", .mlp_norm = "post_attention_layernorm", .gate_up = "gate_up_proj",
};
static const struct model_names nemotron = {
    LLAMA_TRUNK, .mlp_norm = "post_attention_layernorm", .up = "up_proj",
};
static const struct model_names gpt2 = {
    .embedding = "transformer.wte", .positions = "transformer.wpe", .layers = "transformer.h",
    .final_norm = "transformer.ln_f", .head = "lm_head",
    .attention_norm = "ln_1", .attention = "attn", .qkv = "c_attn", .attention_out = "c_proj",
    .mlp_norm = "ln_2", .up = "c_fc", .down = "c_proj",
};
static const struct model_names neox = {
    .embedding = "gpt_neox.embed_in", .layers = "gpt_neox.layers", .final_norm = "gpt_neox.final_layer_norm",
    .head = "embed_out",
    .attention_norm = "input_layernorm", .attention = "attention", .qkv = "query_key_value",
    .attention_out = "dense",
    .mlp_norm = "post_attention_layernorm", .up = "dense_h_to_4h", .down = "dense_4h_to_h",
};

const struct model_type model_types[] = {
    {"llama", &llama, 0, JSON({
        "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
        "num_attention_heads": 32, "num_key_value_heads": null, "head_dim": null, "hidden_act": "silu",
        "rms_norm_eps": 1e-06, "tie_word_embeddings": false, "rope_theta": 10000, "attention_bias": false,
        "mlp_bias": false})},
    {"mistral", &llama, 0, JSON({
        "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
        "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": null, "hidden_act": "silu",
        "rms_norm_eps": 1e-06, "tie_word_embeddings": false, "rope_theta": 10000, "sliding_window": 4096})},
    {"mixtral", &mixtral, 0, JSON({
        "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
        "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": null, "hidden_act": "silu",
        "rms_norm_eps": 1e-05, "tie_word_embeddings": false, "rope_theta": 1000000,
        "sliding_window": null, "num_local_experts": 8, "num_experts_per_tok": 2})},
    {"qwen2", &llama, MODEL_QKV_BIAS, JSON({
        "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
        "num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": null, "hidden_act": "silu",
        "rms_norm_eps": 1e-06, "tie_word_embeddings": false, "rope_theta": 10000,
        "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28, "layer_types": null})},
    {"qwen3", &llama, MODEL_HEAD_NORMS, JSON({
        "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
        "num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": 128, "hidden_act": "silu",
        "rms_norm_eps": 1e-06, "tie_word_embeddings": false, "rope_theta": 10000, "attention_bias": false,
        "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28, "layer_types": null})},
    {"qwen3_moe", &llama, MODEL_HEAD_NORMS, JSON({
        "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24,
        "num_attention_heads": 32, "num_key_value_heads": 4, "head_dim": null, "hidden_act": "silu",
        "rms_norm_eps": 1e-06, "tie_word_embeddings": false, "rope_theta": 10000, "attention_bias": false,
        "use_sliding_window": false, "sliding_window": 4096, "decoder_sparse_step": 1,
        "moe_intermediate_size": 768, "num_experts_per_tok": 8, "num_experts": 128,
        "norm_topk_prob": false, "mlp_only_layers": null})},
    {"gemma2", &gemma, MODEL_NORM_PLUS_ONE | MODEL_SCALED_EMBEDDING, JSON({
        "vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
        "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "rms_norm_eps": 1e-06,
        "tie_word_embeddings": true, "rope_theta": 10000, "hidden_activation": "gelu_pytorch_tanh",
        "attention_bias": false, "query_pre_attn_scalar": 256, "sliding_window": 4096,
        "layer_types": null, "final_logit_softcapping": 30, "attn_logit_softcapping": 50,
        "sliding_window_pattern": 2})},
    {"gemma3_text", &gemma, MODEL_NORM_PLUS_ONE | MODEL_SCALED_EMBEDDING | MODEL_HEAD_NORMS, JSON({
        "vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
        "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "rms_norm_eps": 1e-06,
        "tie_word_embeddings": true, "rope_theta": 1000000, "hidden_activation": "gelu_pytorch_tanh",
        "attention_bias": false, "query_pre_attn_scalar": 256, "sliding_window": 4096,
        "layer_types": null, "final_logit_softcapping": null, "sliding_window_pattern": 6,
        "rope_local_base_freq": 10000})},
    {"phi3", &phi, 0, JSON({
        "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192, "num_hidden_layers": 32,
        "num_attention_heads": 32, "num_key_value_heads": null, "head_dim": null, "hidden_act": "silu",
        "rms_norm_eps": 1e-05, "tie_word_embeddings": false, "rope_theta": 10000, "sliding_window": null,
        "partial_rotary_factor": 1})},
    {"gpt2", &gpt2, MODEL_LAYER_NORM | MODEL_INPUT_MAJOR | MODEL_QKV_BIAS | MODEL_OUT_BIAS | MODEL_MLP_BIAS, JSON({
        "vocab_size": 50257, "n_positions": 1024, "n_embd": 768, "n_layer": 12, "n_head": 12,
        "n_inner": null, "activation_function": "gelu_new", "layer_norm_epsilon": 1e-05,
        "scale_attn_weights": true, "scale_attn_by_inverse_layer_idx": false,
        "add_cross_attention": false, "tie_word_embeddings": true})},
    {"gpt_neox", &neox, MODEL_LAYER_NORM | MODEL_QKV_BY_HEAD | MODEL_MLP_BIAS, JSON({
        "vocab_size": 50432, "hidden_size": 6144, "intermediate_size": 24576, "num_hidden_layers": 44,
        "num_attention_heads": 64, "hidden_act": "gelu", "tie_word_embeddings": false,
        "layer_norm_eps": 1e-05, "use_parallel_residual": true, "attention_bias": true,
        "rotary_emb_base": 10000, "rotary_pct": 0.25})},
    {"nemotron", &nemotron, MODEL_LAYER_NORM | MODEL_NORM_PLUS_ONE, JSON({
        "vocab_size": 256000, "hidden_size": 6144, "intermediate_size": 24576, "num_hidden_layers": 32,
        "num_attention_heads": 48, "num_key_value_heads": null, "head_dim": null, "hidden_act": "relu2",
        "tie_word_embeddings": false, "rope_theta": 10000, "norm_eps": 1e-05, "attention_bias": false,
        "mlp_bias": false, "partial_rotary_factor": 0.5})},
    {"deepseek_v3", &llama, MODEL_SIGMOID_ROUTER, JSON({
        "vocab_size": 129280, "hidden_size": 7168, "intermediate_size": 18432, "num_hidden_layers": 61,
        "num_attention_heads": 128, "hidden_act": "silu", "rms_norm_eps": 1e-06,
        "tie_word_embeddings": false, "rope_theta": 10000, "moe_intermediate_size": 2048,
        "n_shared_experts": 1, "n_routed_experts": 256, "routed_scaling_factor": 2.5, "kv_lora_rank": 512,
        "q_lora_rank": 1536, "qk_rope_head_dim": 64, "v_head_dim": 128, "qk_nope_head_dim": 128,
        "num_experts_per_tok": 8, "first_k_dense_replace": 3, "norm_topk_prob": true,
        "attention_bias": false})},
    {0},
};
// clang-format on
