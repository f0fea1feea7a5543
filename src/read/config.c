/* The file's keys are laid over its type's defaults, so a key that the type does not read is never seen.
 * Types have different names for one setting: a look-up lists them all, separated by spaces. */
#include "shardplan/read/config.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#include "shardplan/base/choice.h"
#include "shardplan/base/text.h"
#include "shardplan/base/token.h"

enum { MOST_LAYERS = 1024, MOST_HEADS = 1 << 14, MOST_SIZE = 1 << 24, GPT2_MLP_RATIO = 4 };

struct reader {
    struct arena *arena;
    struct diag *diag; /* keeps the first error, and reading goes on */
    const char *file;
    json_t *given, *keys;
    struct model_config *config;
};

struct setting {
    json_t *json; /* NULL if absent or null */
    struct place place;
};

static struct setting setting_in(const struct reader *r, json_t *object, const char *names)
{
    for (const char *at = names; *at; at += strspn(at, " ")) {
        const char *name = arena_strndup(r->arena, at, strcspn(at, " "));
        json_t *json = json_object_get(object, name);
        if (json)
            return (struct setting){json_is_null(json) ? NULL : json, {.file = r->file, .path = name}};
        at += strlen(name);
    }
    return (struct setting){.place = {.file = r->file}};
}

static struct setting setting(const struct reader *r, const char *names)
{
    return setting_in(r, r->keys, names);
}

static bool type_reads(const struct reader *r, const char *names)
{
    return setting(r, names).place.path != NULL;
}

static void refuse(const struct reader *r, struct setting s, const char *wanted)
{
    diag_error(r->diag, s.place, "expected %s", wanted);
    diag_hint(r->diag, "correct it, or leave the key out for transformers' default");
}

static int count_or(const struct reader *r, const char *names, int least, int most, int absent)
{
    struct setting s = setting(r, names);
    double number = json_number_value(s.json);
    if (!s.json && absent >= 0)
        return absent;
    if (json_is_number(s.json) && number == floor(number) && number >= least && number <= most)
        return (int)number;
    refuse(r, s, arena_printf(r->arena, "a whole number from %d to %d", least, most));
    return least;
}

static int size(const struct reader *r, const char *names, int most)
{
    return count_or(r, names, 1, most, -1);
}

static double positive_or(const struct reader *r, struct setting s, double absent)
{
    if (s.json && json_number_value(s.json) <= 0)
        refuse(r, s, "a number above 0");
    return json_number_value(s.json) > 0 ? json_number_value(s.json) : absent;
}

static bool truth_or(const struct reader *r, const char *names, bool absent)
{
    struct setting s = setting(r, names);
    if (s.json && !json_is_boolean(s.json))
        refuse(r, s, "true or false");
    return s.place.path ? json_is_true(s.json) : absent;
}

static enum activation read_activation(const struct reader *r)
{
    static const char *const names[] = {"silu",      "swish", "gelu", "gelu_new", "gelu_pytorch_tanh",
                                        "gelu_fast", "relu",  "relu2"};
    static const enum activation kinds[] = {ACTIVATION_SILU,      ACTIVATION_SILU,      ACTIVATION_GELU,
                                            ACTIVATION_GELU_TANH, ACTIVATION_GELU_TANH, ACTIVATION_GELU_TANH,
                                            ACTIVATION_RELU,      ACTIVATION_RELU2};
    struct setting s = setting(r, "hidden_act hidden_activation activation_function");
    if (!json_is_string(s.json)) {
        refuse(r, s, "the name of an activation");
        return ACTIVATION_SILU;
    }
    return kinds[MAX(
        0, choice_parse("activation", json_string_value(s.json), names, COUNT(names), s.place, r->diag))];
}

static void read_sizes(const struct reader *r)
{
    struct model_config *c = r->config;
    c->layers = size(r, "num_hidden_layers n_layer", MOST_LAYERS);
    c->hidden = size(r, "hidden_size n_embd", MOST_SIZE);
    c->vocabulary = size(r, "vocab_size", MOST_SIZE);
    c->mlp = type_reads(r, "n_inner") ? count_or(r, "n_inner", 1, MOST_SIZE, GPT2_MLP_RATIO * c->hidden)
                                      : size(r, "intermediate_size", MOST_SIZE);
    c->positions = c->type->names->positions ? size(r, "n_positions", MOST_SIZE) : 0;
    c->tied = truth_or(r, "tie_word_embeddings", false);
    c->parallel_residual = truth_or(r, "use_parallel_residual", false);
    c->activation = read_activation(r);
    c->epsilon = positive_or(r, setting(r, "rms_norm_eps layer_norm_epsilon layer_norm_eps norm_eps"), 0);
    c->logit_cap = positive_or(r, setting(r, "final_logit_softcapping"), 0);
    c->traits = c->type->traits |
                (truth_or(r, "attention_bias", false) ? MODEL_QKV_BIAS | MODEL_OUT_BIAS : 0) |
                (truth_or(r, "mlp_bias", false) ? MODEL_MLP_BIAS : 0);
    if (truth_or(r, "add_cross_attention", false))
        refuse(r, setting(r, "add_cross_attention"), "false, since only decoders are built");
}

static void read_heads(const struct reader *r)
{
    struct model_config *c = r->config;
    c->heads = size(r, "num_attention_heads n_head", MOST_HEADS);
    c->kv_heads = count_or(r, "num_key_value_heads", 1, MOST_HEADS, c->heads);
    c->value_size = c->head_size = count_or(r, "head_dim", 1, MOST_HEADS, c->hidden / c->heads);
    if (type_reads(r, "kv_lora_rank")) {
        c->kv_rank = size(r, "kv_lora_rank", MOST_SIZE);
        c->q_rank = count_or(r, "q_lora_rank", 1, MOST_SIZE, 0);
        c->rotary_size = size(r, "qk_rope_head_dim", MOST_HEADS);
        c->head_size = size(r, "qk_nope_head_dim", MOST_HEADS) + c->rotary_size;
        c->value_size = size(r, "v_head_dim", MOST_HEADS);
    } else if (c->head_size == 0 || (!type_reads(r, "head_dim") && c->hidden % c->heads)) {
        refuse(r, setting(r, "num_attention_heads n_head"), "a number of heads that divides the hidden size");
    }
    if (c->heads % c->kv_heads)
        refuse(r, setting(r, "num_key_value_heads"),
               arena_printf(r->arena, "a number that divides the %d attention heads, not %d", c->heads,
                            c->kv_heads));
    double scale = positive_or(r, setting(r, "query_pre_attn_scalar"), MAX(c->head_size, 1));
    c->score_scale = truth_or(r, "scale_attn_weights", true) ? 1 / sqrt(scale) : 1;
    c->scales_by_depth = truth_or(r, "scale_attn_by_inverse_layer_idx", false);
    c->score_cap = positive_or(r, setting(r, "attn_logit_softcapping"), 0);
}

static struct rotary read_rotary(const struct reader *r, json_t *object, const char *base_names)
{
    struct rotary rotary = {.base = positive_or(r, setting_in(r, object, "rope_theta"),
                                                positive_or(r, setting(r, base_names), 1)),
                            .factor = positive_or(r, setting_in(r, object, "factor"), 1),
                            .low_factor = positive_or(r, setting_in(r, object, "low_freq_factor"), 1),
                            .high_factor = positive_or(r, setting_in(r, object, "high_freq_factor"), 4),
                            .original_positions = positive_or(
                                r, setting_in(r, object, "original_max_position_embeddings"), 8192)};
    const char *kind = json_string_value(setting_in(r, object, "rope_type type").json);
    static const char *const kinds[] = {"default", "linear", "llama3"};
    int found = kind ? choice_find(kind, kinds, COUNT(kinds)) : ROTARY_PLAIN;
    if (found < 0)
        r->config->inexact = "its rotary positions are not scaled as the configuration says";
    rotary.scaling = MAX(found, 0);
    return rotary;
}

/* transformers 5 writes "rope_parameters", in Gemma 3 one for each kind of layer. */
static void read_positions(const struct reader *r)
{
    struct model_config *c = r->config;
    json_t *all = setting_in(r, r->given, "rope_scaling").json;
    all = all ? all : json_object_get(r->given, "rope_parameters");
    json_t *full = json_object_get(all, "full_attention");
    c->sliding_rotary = c->rotary = read_rotary(r, full ? full : all, "rope_theta rotary_emb_base");
    if (type_reads(r, "rope_local_base_freq"))
        c->sliding_rotary = read_rotary(r, json_object_get(all, "sliding_attention"), "rope_local_base_freq");
    struct setting share = setting(r, "partial_rotary_factor rotary_pct");
    double fraction = positive_or(r, share, 1);
    if (share.place.path)
        fraction = positive_or(r, setting_in(r, all, "partial_rotary_factor"), fraction);
    if (!c->positions && !c->kv_rank)
        c->rotary_size = (int)(c->head_size * MIN(fraction, 1));
    if (c->rotary_size % 2)
        refuse(
            r, setting(r, "qk_rope_head_dim head_dim num_attention_heads"),
            arena_printf(r->arena, "heads with an even number of rotary elements, not %d", c->rotary_size));
}

static void read_experts(const struct reader *r)
{
    struct model_config *c = r->config;
    c->experts = count_or(r, "num_local_experts num_experts n_routed_experts", 0, MOST_HEADS, 0);
    if (!c->experts)
        return;
    c->active_experts = size(r, "num_experts_per_tok", c->experts);
    c->shared_experts = count_or(r, "n_shared_experts", 0, MOST_LAYERS, 0);
    c->expert_mlp = count_or(r, "moe_intermediate_size", 1, MOST_SIZE, c->mlp);
    c->normalises_gates = truth_or(r, "norm_topk_prob", true);
    c->gate_scale = positive_or(r, setting(r, "routed_scaling_factor"), 1);
    c->inexact = "each expert takes an equal share of the tokens, whatever the router chose";
}

static bool layer_slides(const struct reader *r, int layer)
{
    struct setting types = setting(r, "layer_types");
    if (types.json) {
        const char *type = json_string_value(json_array_get(types.json, (size_t)layer));
        if (!type)
            refuse(r, types, "a list with a kind of attention for each layer");
        return type && strcmp(type, "sliding_attention") == 0;
    }
    int period = count_or(r, "sliding_window_pattern", 1, MOST_LAYERS, 0);
    return period ? (layer + 1) % period != 0 : layer >= count_or(r, "max_window_layers", 0, MOST_SIZE, 0);
}

static bool layer_has_experts(const struct reader *r, int layer)
{
    size_t i;
    json_t *dense;
    json_array_foreach (setting(r, "mlp_only_layers").json, i, dense)
        if (json_is_integer(dense) && json_integer_value(dense) == layer)
            return false;
    return layer >= count_or(r, "first_k_dense_replace", 0, MOST_SIZE, 0) &&
           (layer + 1) % count_or(r, "decoder_sparse_step", 1, MOST_SIZE, 1) == 0;
}

static void read_layers(const struct reader *r)
{
    struct model_config *c = r->config;
    struct layer_kind *kinds = NEW(r->arena, struct layer_kind, c->layers);
    c->window = truth_or(r, "use_sliding_window", true) ? count_or(r, "sliding_window", 1, INT32_MAX, 0) : 0;
    for (int layer = 0; layer < c->layers; layer++) {
        kinds[layer] = (struct layer_kind){c->window && layer_slides(r, layer),
                                           c->experts && layer_has_experts(r, layer)};
        if (!kinds[layer].has_experts && !c->type->names->up && !c->type->names->gate_up)
            refuse(r, setting(r, "num_local_experts"), "at least one expert");
    }
    c->kinds = kinds;
}

/* transformers takes either name of these pairs. */
static void take_aliases(const struct reader *r)
{
    static const char *const aliases[][2] = {{"n_embd", "hidden_size"},
                                             {"n_positions", "max_position_embeddings"},
                                             {"n_head", "num_attention_heads"},
                                             {"n_layer", "num_hidden_layers"},
                                             {"num_experts", "num_local_experts"},
                                             {"num_local_experts", "num_experts"},
                                             {"n_routed_experts", "num_local_experts"}};
    for (int i = 0; i < COUNT(aliases); i++)
        if (json_object_get(r->keys, aliases[i][0]) && json_object_get(r->given, aliases[i][1]))
            json_object_set(r->keys, aliases[i][0], json_object_get(r->given, aliases[i][1]));
}

static const struct model_type *find_type(const struct reader *r)
{
    struct setting s = setting_in(r, r->given, "model_type");
    const char *name = json_string_value(s.json);
    struct text all = {.arena = r->arena};
    for (const struct model_type *type = model_types; type->name; type++) {
        if (name && strcmp(type->name, name) == 0)
            return type;
        text_printf(&all, "%s%s", all.length ? ", " : "", type->name);
    }
    if (name)
        diag_error(r->diag, s.place, "shardplan cannot build a model of type '%.100s'", name);
    else
        diag_error(r->diag, s.place, "expected the name of a model type in \"model_type\"");
    diag_hint(r->diag, "it builds %s; %s", text_string(&all),
              json_object_get(r->given, "text_config")
                  ? "for the language model alone, save this file's \"text_config\" as a file"
                  : "plan any other from its JAX or PyTorch program");
    return NULL;
}

bool is_config(const struct source *source)
{
    return *after_blanks(source->text) == '{' && strstr(source->text, "\"model_type\"") &&
           !strstr(source->text, "\"instructions\"") && !strstr(source->text, "\"shardings\"");
}

const struct model_config *read_config(struct arena *arena, const struct source *source, struct diag *diag)
{
    json_error_t error;
    struct reader r = {arena, diag, source->name, json_loadb(source->text, source->length, 0, &error),
                       .config = NEW(arena, struct model_config, 1)};
    if (!r.given) {
        diag_error(diag, (struct place){source->name, error.line, MAX(error.column, 1), NULL}, "%s",
                   error.text);
        diag_hint(diag,
                  "a configuration is strict JSON: double quotes, no comments, no comma before a closing "
                  "bracket, and nothing cut off");
        return NULL;
    }
    r.config->type = find_type(&r);
    if (r.config->type) {
        r.keys = json_loads(r.config->type->defaults, 0, NULL);
        json_object_update_existing(r.keys, r.given);
        take_aliases(&r);
        read_sizes(&r);
        read_heads(&r);
        read_positions(&r);
        read_experts(&r);
        read_layers(&r);
    }
    json_decref(r.keys);
    json_decref(r.given);
    return diag->status == STATUS_DONE ? r.config : NULL;
}
