/* XLA as a target: a table of the ops whose rules it does not keep. */
#include "shardplan/base/token.h"
#include "shardplan/target/targets.h"
#include "shardplan/target/xla/faults.h"

static void split_evenly(struct rule *rule)
{
    EACH (factor, rule->factors)
        factor->even = true;
}

/* XLA gathers the indices of a scatter rather than pad them. */
static void split_indices_evenly(struct rule *rule)
{
    struct rule_array indices = rule_array(rule, rule->instr->result_count);
    for (int d = 0; d < indices.shape.rank; d++)
        EACH (factor, indices.maps[d].factors)
            rule->factors.at[*factor].even = true;
}

/* XLA pairs the devices of table and indices differently then, and permutes both. */
static const char *lookup_fault(const struct splitter *splitter, const struct split *split)
{
    unsigned reduced = split_reduced(splitter->rule, split), axes = placing_axes(&split->factors);
    if (reduced && axes != reduced && axes != mesh_split_axes(splitter->mesh))
        return "a gather or scatter that splits both a sum and another dimension must use every mesh axis";
    return NULL;
}

static const struct limit {
    bool per_shard; /* XLA would gather its operands */
    void (*restrict_rule)(struct rule *rule);
    const char *(*fault)(const struct splitter *splitter, const struct split *split);
} limits[OP_COUNT] = {
    [OP_CONVOLUTION] = {.restrict_rule = xla_restrict_convolution, .fault = xla_convolution_fault},
    [OP_GATHER] = {.fault = lookup_fault},
    [OP_SCATTER] = {.restrict_rule = split_indices_evenly, .fault = lookup_fault},
    [OP_SCALED_DOT] = {.per_shard = true},
    [OP_TOPK] = {.per_shard = true},
    [OP_FFT] = {.per_shard = true},
    [OP_BATCH_NORM_INFERENCE] = {.per_shard = true},
    [OP_BATCH_NORM_TRAINING] = {.per_shard = true},
    [OP_BATCH_NORM_GRAD] = {.per_shard = true},
};

/* Known kernels that XLA has no partitioner for. */
static const char *const gathered_calls[] = {
    "__cudnn$*",
    "__cublas$*",
    "__op$block_scaled_dot",
    "te_*",
    "TopK",
    "mhlo.topk",
    "ApproxTopK",
    "PartialReduce",
    "Qr",
    "Eigh",
    "LuDecomposition",
    "ProductOfElementaryHouseholderReflectors",
};

bool xla_runs_per_shard(const struct instr *instr)
{
    if (instr->op != OP_CUSTOM_CALL)
        return limits[instr->op].per_shard;
    /* A call that carries Shardy's rule has a partitioner of its own. */
    if (instr->rule_text)
        return !rule_text_is_shardy(instr->rule_text);
    for (int i = 0; i < COUNT(gathered_calls); i++)
        if (glob_matches(gathered_calls[i], instr->target))
            return true;
    return false;
}

void xla_restrict_rule(struct rule *rule)
{
    if (xla_runs_per_shard(rule->instr))
        split_evenly(rule);
    if (limits[rule->instr->op].restrict_rule)
        limits[rule->instr->op].restrict_rule(rule);
}

const char *xla_split_fault(const struct splitter *splitter, const struct split *split)
{
    const struct rule *rule = splitter->rule;
    const struct limit *limit = &limits[rule->instr->op];
    /* Beside an axis that is idle or splits something else, XLA finishes otherwise, and sometimes wrongly. */
    unsigned reduced = split_reduced(rule, split), scattered = placing_axes(&split->scatter);
    if (scattered && scattered != reduced &&
        (rule->instr->op != OP_DOT || reduced != mesh_split_axes(splitter->mesh)))
        return "only a dot that sums over every axis can finish by both reduce-scatter and all-reduce";
    return limit->fault ? limit->fault(splitter, split) : NULL;
}

const struct target xla_target = {
    .name = "xla",
    .fuses = FUSES_CHEAP_OPS,
    .ops_follow = true,
    .slices_locally = true,
    .restrict_rule = xla_restrict_rule,
    .split_fault = xla_split_fault,
    .strategies = splitter_list,
    .match = splitter_match,
    .steps_from = steps_from,
};
