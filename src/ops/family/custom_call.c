/* Calls of code that the program does not hold, and ops that we do not know. */
#include <string.h>

#include "shardplan/ops/family.h"

static bool is_workspace(struct rule_array array)
{
    return array.is_result && array.shape.rank == 1 && array.shape.type->bits == 8;
}

static int add_even_factor(struct rule *rule, int64_t size)
{
    int factor = rule_add_factor(rule, size, FACTOR_PARALLEL);
    rule->factors.at[factor].even = true;
    return factor;
}

/* Shares a dimension among all arrays but workspaces, if each has it in the same size. */
static bool share_if_alike(struct rule *rule, int dimension)
{
    struct shape first = rule_array(rule, 0).shape;
    for (int i = 0; i < rule_array_count(rule); i++) {
        struct rule_array array = rule_array(rule, i);
        bool alike = dimension < array.shape.rank && array.shape.size[dimension] == first.size[dimension];
        if (!alike && !is_workspace(array))
            return false;
    }
    int factor = add_even_factor(rule, first.size[dimension]);
    for (int i = 0; i < rule_array_count(rule); i++)
        if (!is_workspace(rule_array(rule, i)))
            rule_map(rule, &rule_array(rule, i).maps[dimension], factor);
    return true;
}

static void share_batch(struct rule *rule, int64_t count)
{
    int dimension = 0;
    while (dimension < count && share_if_alike(rule, dimension))
        dimension++;
}

/* One of XLA's own decompositions of a batch of matrices. */
static void rule_decomposition(struct rule *rule, const struct instr *instr)
{
    share_batch(rule, instr->operands[0]->shape.rank - 2);
}

/* XLA splits a LAPACK or cuSOLVER call by the batch dimensions that it declares, and no other. */
static void rule_batched(struct rule *rule, const struct instr *instr)
{
    share_batch(rule, attr_int(instr, ATTR_NUM_BATCH_DIMS, 0));
}

/* Where an array of a cuDNN attention has its heads. Results and statistics have them second; so have
 * queries, keys and values, unless they are laid out with the tokens second. */
static int heads_dimension(const struct instr *instr, struct rule_array array)
{
    bool tokens_second = instr->operands[0]->shape.size[1] != instr->results[0].shape.size[1];
    return tokens_second && !array.is_result && array.shape.rank == 4 ? 2 : 1;
}

/* The factor is the key heads, of which each serves a run of query heads. */
static void share_heads(struct rule *rule, const struct instr *instr)
{
    struct rule_array keys = rule_array(rule, 1);
    int64_t heads = keys.shape.size[heads_dimension(instr, keys)];
    for (int i = 0; i < rule_array_count(rule); i++) {
        struct rule_array array = rule_array(rule, i);
        if (heads == 0 ||
            (array.shape.rank > 2 && array.shape.size[heads_dimension(instr, array)] % heads != 0))
            return;
    }
    int factor = add_even_factor(rule, heads);
    for (int i = 0; i < rule_array_count(rule); i++) {
        struct rule_array array = rule_array(rule, i);
        if (array.shape.rank > 2)
            rule_map(rule, &array.maps[heads_dimension(instr, array)], factor);
    }
}

/* Shapes do not tell the layout when there are as many tokens as heads, nor which operand is a bias. */
static void rule_attention(struct rule *rule, const struct instr *instr)
{
    if (instr->operand_count < 3 || instr->operands[0]->shape.rank != 4 ||
        instr->operands[1]->shape.rank != 4 || instr->results[0].shape.rank != 4)
        return;
    struct shape query = instr->operands[0]->shape;
    share_if_alike(rule, 0);
    if (query.size[1] != query.size[2] && !strstr(instr->target, "Bias"))
        share_heads(rule, instr);
}

/* A name that ends with a star stands for a family. */
static const struct {
    const char *name;
    rule_function *rule;
} targets[] = {
    {"__cudnn$fmha*", rule_attention}, {"lapack_*", rule_batched},
    {"blas_*", rule_batched},          {"cusolver_*", rule_batched},
    {"cusparse_*", rule_batched},      {"cu_lu_pivots_to_permutation", rule_batched},
    {"hipsolver_*", rule_batched},     {"hip_lu_pivots_to_permutation", rule_batched},
    {"TopK", rule_select_top},         {"mhlo.topk", rule_select_top},
    {"ApproxTopK", rule_select_top},   {"PartialReduce", rule_select_top},
    {"Qr", rule_decomposition},        {"ProductOfElementaryHouseholderReflectors", rule_decomposition},
    {"Eigh", rule_decomposition},      {"LuDecomposition", rule_decomposition},
};

static rule_function *built_in_rule(const char *target)
{
    for (int i = 0; i < COUNT(targets); i++) {
        const char *name = targets[i].name;
        size_t length = strcspn(name, "*");
        if (strncmp(target, name, length) == 0 && (name[length] || !target[length]))
            return targets[i].rule;
    }
    return NULL;
}

static void rule_custom_call(struct rule *rule, const struct instr *instr)
{
    if (instr->rule_text) {
        struct diag ignored = {.arena = rule->arena};
        if (rule_parse(rule, instr->rule_text, NOWHERE, &ignored))
            return;
        *rule = rule_new(rule->arena, instr);
    }
    rule_function *built_in = built_in_rule(instr->target);
    rule->known = built_in && instr->operand_count > 0 && instr->result_count > 0;
    if (rule->known)
        built_in(rule, instr);
}

static const struct op_attr custom_call_attrs[] = {
    {"num_batch_dims", FORM_INT, ATTR_NUM_BATCH_DIMS, .generic = "num_batch_dims"},
};

static const struct op_info ops[] = {
    {OP_CUSTOM_CALL, "custom-call", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, .rule = rule_custom_call,
     .attrs = ROWS(custom_call_attrs)},
    {OP_UNKNOWN, "unknown", ANY_ARITY, KERNEL | ONCE | TUPLE, check_given, .rule = NULL, .stablehlo = ""},
};

const struct op_family custom_call_ops = ROWS(ops);
