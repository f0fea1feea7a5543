/* Models from their configurations. `make test-models` compares their values with transformers'. */
#include <string.h>

#include "shardplan/test/command.h"
#include "shardplan/test/plans.h"
#include "shardplan/test/suite.h"

#define TINY "testdata/configs/tiny-llama.json --sequence 32 --batch 8 --threads 1"
#define PLAIN_STEP "--remat none --accumulate 1"
#define SMALL_SIZES                                                                                          \
    "\"hidden_size\": 32, \"intermediate_size\": 64, \"num_hidden_layers\": 2, \"num_attention_heads\": 4, " \
    "\"num_key_value_heads\": 2, \"vocab_size\": 99, \"head_dim\": 8, \"sliding_window\": 8, "               \
    "\"num_local_experts\": 4, \"num_experts_per_tok\": 2, \"moe_intermediate_size\": 16, "                  \
    "\"first_k_dense_replace\": 1, \"kv_lora_rank\": 16, \"q_lora_rank\": 16"

/* tiny-llama.json */
enum { LAYERS = 4, HIDDEN = 64, KEYS = 32, MLP = 128, WORDS = 256, SEQUENCE = 32, TOKENS = 8 * SEQUENCE };
enum { LAYER_MATRICES = HIDDEN * (2 * HIDDEN + 2 * KEYS + 3 * MLP) };

/* As transformers 5.17 counts them, with every key at its default. */
static const struct {
    const char *type;
    json_int_t parameters;
} types[] = {
    {"llama", 6738415616},         {"mistral", 7241732096},     {"mixtral", 46702792704},
    {"qwen2", 12049846272},        {"qwen3", 12049461248},      {"qwen3_moe", 15350731776},
    {"gemma2", 2614341888},        {"gemma3_text", 2628658432}, {"phi3", 3821079552},
    {"gpt2", 124439808},           {"gpt_neox", 20554567680},   {"nemotron", 17642041344},
    {"deepseek_v3", 671026404352},
};

static const char *config_of(const char *type, const char *keys)
{
    return scratch_file("config.json", arena_printf(test_arena, "{\"model_type\": \"%s\"%s%s}", type,
                                                    *keys ? ", " : "", keys));
}

static double collective(json_t *plan, const char *kind, const char *figure)
{
    json_t *all = json_object_get(json_object_get(plan, "cost"), "collectives");
    return json_number_value(json_object_get(json_object_get(all, kind), figure));
}

START_TEST(parameters_are_transformers_before_padding)
{
    const char *plan =
        command_output("%s --sequence 8 --batch 256 --task decode --layout tp=4 --memory-budget none",
                       config_of(types[_i].type, "\"unheard_of\": [1]"));
    assert_contains(plan, arena_printf(test_arena, "\"parameters\": %lld}", types[_i].parameters));
}
END_TEST

START_TEST(every_type_is_planned_and_checked)
{
    static const char *const steps[] = {
        "--layout dp=2,cp=2,tp=2 --zero 1 --remat attention --accumulate 2 --attention plain",
        "--layout fsdp=2,tp=4 --remat dots --accumulate 1",
        "--mesh 4 --remat full --accumulate 1",
        "--layout dp=2,tp=2 --task prefill",
        "--mesh 4 --task decode",
    };
    const char *config = config_of(types[_i].type, SMALL_SIZES);
    for (int i = 0; i < COUNT(steps); i++) {
        const char *plan = command_output("%s --sequence 16 --batch 8 --threads 1 %s", config, steps[i]);
        command_output("check %s %s --strict --werror", config, scratch_file("plan.json", plan));
    }
}
END_TEST

/* Each product costs twice more in the backward pass; the kernel's backward costs 2.5 times its forward. */
START_TEST(flops_have_their_closed_form)
{
    double products = 2.0 * TOKENS * (LAYERS * LAYER_MATRICES + WORDS * HIDDEN);
    double attention = 4.0 * TOKENS * SEQUENCE * HIDDEN * LAYERS;
    json_t *plain = command_json(TINY " --layout dp=2,tp=2 --attention plain " PLAIN_STEP);
    ck_assert_double_eq(4 * plan_figure(plain, "flops_per_device"), 3 * (products + attention));
    json_t *flash = command_json(TINY " --layout fsdp=2,cp=2 " PLAIN_STEP);
    ck_assert_double_eq(4 * plan_figure(flash, "flops_per_device"), 3 * products + 3.5 * attention / 2);
    ck_assert_double_eq_tol(plan_figure(flash, "tokens_per_second") * plan_figure(flash, "total_seconds"),
                            TOKENS, 1e-6);
}
END_TEST

START_TEST(policies_trade_time_for_memory)
{
    static const char *const policies[] = {"none", "attention", "dots", "qkv", "full"};
    double flops[COUNT(policies)], peaks[COUNT(policies)];
    for (int i = 0; i < COUNT(policies); i++) {
        json_t *plan = command_json(
            TINY " --batch 64 --layout dp=2 --attention plain --accumulate 1 --remat %s", policies[i]);
        flops[i] = 2 * plan_figure(plan, "flops_per_device") / (8 * TOKENS * LAYERS);
        peaks[i] = plan_figure(plan, "peak_memory_bytes");
    }
    double scores = 2 * SEQUENCE * HIDDEN, rest = 2 * HIDDEN * (HIDDEN + 2 * MLP);
    ck_assert_double_eq(flops[1] - flops[0], scores);
    ck_assert_double_eq(flops[2], flops[0]);
    ck_assert_double_eq(flops[3] - flops[0], 2 * scores + rest);
    ck_assert_double_eq(flops[4] - flops[3], 2 * HIDDEN * (HIDDEN + 2 * KEYS));
    ck_assert(peaks[1] < peaks[0] && peaks[2] < peaks[0] && peaks[3] < peaks[2] && peaks[4] < peaks[3]);
}
END_TEST

/* Megatron-LM's: two all-reduces a layer in each pass, and one each for the embedding and the head. The loss
 * adds three of a number a token. */
START_TEST(tensor_parallelism_reduces_twice_a_pass)
{
    json_t *plan = command_json(TINY " --layout tp=4 --no-sequence-parallel " PLAIN_STEP);
    ck_assert_double_eq(collective(plan, "all-reduce", "payload_bytes"),
                        (4 * LAYERS + 2) * TOKENS * HIDDEN * 2 + 3 * TOKENS * 4);
    ck_assert_double_eq(collective(plan, "all-gather", "count"), 0);
    plan = command_json(TINY " --layout tp=4 " PLAIN_STEP);
    ck_assert_double_eq(collective(plan, "reduce-scatter", "count"), 4 * LAYERS + 2);
}
END_TEST

/* For each micro-batch: a gather for either pass, and a reduce-scatter. The embedding has no backward
 * product. */
START_TEST(fsdp_gathers_twice_and_scatters_once)
{
    static const char *const policies[] = {"none", "dots", "full"};
    double bytes = 2.0 * (LAYERS * LAYER_MATRICES + 2 * WORDS * HIDDEN);
    for (int count = 1; count <= 2; count++) {
        json_t *plan = command_json(TINY " --layout fsdp=4 --remat %s --accumulate %d", policies[_i], count);
        ck_assert_double_eq(collective(plan, "all-gather", "payload_bytes"),
                            count * (2 * bytes - 2 * WORDS * HIDDEN));
        ck_assert_double_eq(collective(plan, "reduce-scatter", "payload_bytes"), count * bytes);
    }
}
END_TEST

/* However many micro-batches there are, each gradient is reduced once, from its f32 accumulator. The loss is
 * one number a micro-batch. */
START_TEST(data_parallelism_reduces_once_a_step)
{
    double matrices = 4.0 * (LAYERS * LAYER_MATRICES + 2 * WORDS * HIDDEN),
           norms = 4.0 * (2 * LAYERS + 1) * HIDDEN;
    for (int count = 2; count <= 4; count *= 2) {
        const char *plan =
            command_output(TINY " --layout dp=2 --remat full --accumulate %d --zero %d", count, _i);
        ck_assert_double_eq(collective(parse_json(plan), "reduce-scatter", "payload_bytes"), _i * matrices);
        ck_assert_double_eq(collective(parse_json(plan), "all-reduce", "payload_bytes"),
                            !_i * matrices + norms + 4 * count);
        command_output("check testdata/configs/tiny-llama.json %s --strict", scratch_file("plan.json", plan));
    }
}
END_TEST

START_TEST(a_sum_stays_partial_through_a_loop)
{
    static const char graph[] = "testdata/faults/accumulate-in-loop.json";
    const char *plan = command_output("%s --mesh 8 --merge-reductions", graph);
    json_t *merged = parse_json(plan), *plain = command_json("%s --mesh 8", graph);
    ck_assert_double_eq(
        collective(merged, "all-reduce", "count") + collective(merged, "reduce-scatter", "count"), 1);
    ck_assert_double_eq(
        collective(plain, "all-reduce", "count") + collective(plain, "reduce-scatter", "count"), 16);
    command_output("check %s %s --strict", graph, scratch_file("plan.json", plan));
}
END_TEST

START_TEST(experts_take_four_all_to_alls_a_layer)
{
    json_t *plan = command_json("%s --sequence 16 --batch 8 --layout dp=4,ep=4 " PLAIN_STEP,
                                config_of("mixtral", SMALL_SIZES));
    ck_assert_double_eq(collective(plan, "all-to-all", "count"), 4 * 2);
    ck_assert_double_eq(collective(plan, "all-to-all", "payload_bytes"), 4 * 2 * (8 * 16 * 2 * 32 * 2) / 4.0);
}
END_TEST

static const struct {
    const char *type, *keys, *flags, *message;
} refusals[] = {
    {"bert", "", "--mesh 2", "it builds llama, mistral, mixtral, qwen2"},
    {"gemma3", "\"text_config\": {}", "--mesh 2", "save this file's \"text_config\""},
    {"llama", "\"hidden_size\": \"big\"", "--mesh 2", "hidden_size: error: expected a whole number"},
    {"llama", "\"num_hidden_layers\": 1e9", "--mesh 2", "from 1 to 1024"},
    {"llama", "\"num_key_value_heads\": 5", "--mesh 2", "divides the 32 attention heads"},
    {"llama", "\"hidden_act\": \"sliu\"", "--mesh 2", "did you mean 'silu'"},
    {"llama", "\"head_dim\": 3", "--mesh 2", "even number"},
    {"llama", "\"a\": 1,", "--mesh 2", "strict JSON"},
    {"mixtral", "\"num_experts_per_tok\": 9", "--mesh 2", "from 1 to 8"},
    {"gpt2", "\"n_positions\": 4", "--mesh 2", "only 4 positions"},
    {"llama", "", "--layout tp=3", "tp=3 does not divide the attention heads (32)"},
    {"llama", "", "--layout dp=16", "give a multiple of 16"},
    {"llama", "", "--layout dp=2 --accumulate 8", "in 8 micro-batches"},
    {"llama", "", "--layout dp=2,ep=2", "this model has none"},
    {"mixtral", "", "--layout ep=2", "ep=2 does not divide dp=1"},
    {"llama", "", "--layout dp=2,dp=4", "given twice"},
    {"llama", "", "--layout 2x4", "is not NAME=DEGREE"},
    {"llama", "", "--layout dp=2 --mesh 2", "leaves nothing for --mesh"},
    {"llama", "", "--layout dp=2 --task decode --remat full", "is for training"},
    {"llama", "", "--devices 8 --pin *=[x]", "--devices chooses the mesh"},
    {"llama", "", "--devices 8..64", "takes a range"},
    {"llama", "", "--mesh 2 --sequence 6e7 --batch 6e7", "limit"},
};

START_TEST(bad_input_is_refused)
{
    struct command_result result = run_command(
        "%s --sequence 8 --batch 8 %s", config_of(refusals[_i].type, refusals[_i].keys), refusals[_i].flags);
    ck_assert_int_eq(result.status, 2);
    assert_contains(result.err, refusals[_i].message);
}
END_TEST

START_TEST(models_and_programs_are_told_apart)
{
    assert_contains(run_command("testdata/configs/gpt2.json --mesh 2").err, "a model needs --sequence");
    assert_contains(run_command("testdata/faults/few-kv-heads.json --mesh 2 --batch 4").err, "is a program");
    const char *commented = scratch_file("commented.json", "// mine\n{\"model_type\": \"llama\"}");
    assert_contains(run_command("%s --mesh 2 --batch 4", commented).err, "no comments");
    const char *untyped = scratch_file("untyped.json", "{\"hidden_size\": 64}");
    assert_contains(run_command("%s --mesh 2 --batch 4", untyped).err, "model_type");
    const char *plan = scratch_file("plan.json", command_output(TINY " --layout dp=2"));
    ck_assert_int_eq(run_command("check testdata/configs/gpt2.json %s", plan).status, 1);
    const char *graph = scratch_file(
        "graph.json", command_output("convert testdata/configs/tiny-llama.json --sequence 8 --batch 2"));
    command_output("%s --mesh 2 --werror", graph);
}
END_TEST

SUITE(model)
{
    tcase_add_loop_test(tc, parameters_are_transformers_before_padding, 0, COUNT(types));
    tcase_add_loop_test(tc, every_type_is_planned_and_checked, 0, COUNT(types));
    tcase_add_test(tc, flops_have_their_closed_form);
    tcase_add_test(tc, policies_trade_time_for_memory);
    tcase_add_test(tc, tensor_parallelism_reduces_twice_a_pass);
    tcase_add_loop_test(tc, fsdp_gathers_twice_and_scatters_once, 0, 3);
    tcase_add_loop_test(tc, data_parallelism_reduces_once_a_step, 0, 2);
    tcase_add_test(tc, a_sum_stays_partial_through_a_loop);
    tcase_add_test(tc, experts_take_four_all_to_alls_a_layer);
    tcase_add_loop_test(tc, bad_input_is_refused, 0, COUNT(refusals));
    tcase_add_test(tc, models_and_programs_are_told_apart);
}
