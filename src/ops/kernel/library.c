/* Linear algebra and selection that a library runs on a batch of arrays, and an exchange between devices. */
#include "shardplan/ops/family.h"
#include "shardplan/ops/kernel.h"

static bool is_scratch(struct rule_array array)
{
    return array.is_result && is_workspace(array.shape);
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
        if (!alike && !is_scratch(array))
            return false;
    }
    int factor = add_even_factor(rule, first.size[dimension]);
    for (int i = 0; i < rule_array_count(rule); i++)
        if (!is_scratch(rule_array(rule, i)))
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
    rule->is_unpriced = true;
}

/* XLA splits a LAPACK or cuSOLVER call by the batch dimensions that it declares, and no other. */
static void rule_batched(struct rule *rule, const struct instr *instr)
{
    share_batch(rule, attr_int(instr, ATTR_NUM_BATCH_DIMS, 0));
    rule->is_unpriced = true;
}

static const struct kernel kernels[] = {
    {"lapack_*", KERNEL | LEADS, .rule = rule_batched},
    {"blas_*", KERNEL | LEADS, .rule = rule_batched},
    {"cusolver_*", KERNEL | LEADS, .rule = rule_batched},
    {"cusparse_*", KERNEL | LEADS, .rule = rule_batched},
    {"cu_lu_pivots_to_permutation", KERNEL | LEADS, .rule = rule_batched},
    {"hipsolver_*", KERNEL | LEADS, .rule = rule_batched},
    {"hip_lu_pivots_to_permutation", KERNEL | LEADS, .rule = rule_batched},
    {"TopK", KERNEL | LEADS, .rule = rule_select_top},
    {"mhlo.topk", KERNEL | LEADS, .rule = rule_select_top},
    {"ApproxTopK", KERNEL | LEADS, .rule = rule_select_top},
    {"PartialReduce", KERNEL | LEADS, .rule = rule_select_top},
    {"Qr", KERNEL | LEADS, .rule = rule_decomposition},
    {"ProductOfElementaryHouseholderReflectors", KERNEL | LEADS, .rule = rule_decomposition},
    {"Eigh", KERNEL | LEADS, .rule = rule_decomposition},
    {"LuDecomposition", KERNEL | LEADS, .rule = rule_decomposition},
    {"ragged_all_to_all", KERNEL | LEADS | ONCE, rule_whole, .is_ragged_all_to_all = true},
};

const struct kernel_family library_kernels = ROWS(kernels);
