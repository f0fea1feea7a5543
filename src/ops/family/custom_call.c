/* Calls of code that the program does not hold, and ops that we do not know. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/ops/config.h"
#include "shardplan/ops/family.h"
#include "shardplan/ops/kernel.h"

static const struct kernel_family *const families[] = {&attention_kernels, &library_kernels,
                                                       &placement_kernels, &product_kernels};

const struct kernel *kernel_of(const struct instr *instr)
{
    if (instr->op != OP_CUSTOM_CALL || instr->result_count == 0)
        return NULL;
    for (int i = 0; i < COUNT(families); i++)
        EACH (kernel, *families[i])
            if (glob_matches(kernel->target, instr->target) &&
                (kernel->suits ? kernel->suits(instr) : instr->operand_count > 0))
                return kernel;
    return NULL;
}

unsigned custom_call_traits(const struct instr *instr)
{
    const struct kernel *kernel = kernel_of(instr);
    unsigned traits = TUPLE | (kernel ? kernel->traits : KERNEL | LEADS | ONCE);
    if (instr->rule_text)
        traits = rule_text_traits(instr->rule_text, traits);
    return instr->has_side_effect ? traits | ONCE : traits;
}

static int by_offset(const void *left, const void *right)
{
    const struct config_edit *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

struct config_edits kernel_config_edits(struct arena *arena, const char *text, const struct instr *whole,
                                        const struct instr *local)
{
    const struct kernel *kernel = kernel_of(whole);
    struct config_edits edits = {0};
    if (!kernel || !kernel->local_sizes)
        return edits;
    struct config_sizes sizes = kernel->local_sizes(arena, whole, local);
    EACH (size, sizes) {
        const char *digits = config_entry(text, size->key, size->index);
        if (digits)
            PUSH(arena, edits,
                 (struct config_edit){(size_t)(digits - text), strspn(digits, "0123456789"),
                                      arena_printf(arena, "%" PRId64, size->size)});
    }
    if (edits.count)
        qsort(edits.at, (size_t)edits.count, sizeof *edits.at, by_offset);
    return edits;
}

/* A rule that states no FLOPs for a kernel that has some spreads them over its own factors. */
static void inherit_price(struct rule *rule, const struct kernel *kernel)
{
    struct rule own = rule_new(rule->arena, rule->instr);
    kernel->rule(&own, rule->instr);
    rule->is_unpriced = own.is_unpriced;
    rule->mask_is_unknown = own.mask_is_unknown;
    if (own.work == WORK_NONE)
        return;
    double total = 0;
    EACH (term, own.flops) {
        double product = term->scale;
        EACH (factor, term->factors)
            product *= (double)own.factors.at[*factor].size;
        total += product;
    }
    rule_multiplies(rule);
    EACH (factor, rule->factors)
        total /= fmax(1, (double)factor->size);
    rule->flops.at[0].scale = total;
    rule->work = own.work;
}

static bool read_rule_text(struct rule *rule, const struct kernel *kernel)
{
    const char *text = rule->instr->rule_text;
    struct diag ignored = {.arena = rule->arena};
    struct rule read = rule_new(rule->arena, rule->instr);
    read.known = true;
    read.combiner = rule->combiner;
    if (!text || (kernel && kernel->overrules_hint && rule_text_is_shardy(text)) ||
        !rule_parse(&read, text, NOWHERE, &ignored))
        return false;
    *rule = read;
    if (kernel && rule->is_unpriced)
        inherit_price(rule, kernel);
    return true;
}

static void rule_custom_call(struct rule *rule, const struct instr *instr)
{
    const struct kernel *kernel = kernel_of(instr);
    if (read_rule_text(rule, kernel))
        return;
    rule->known = kernel != NULL;
    rule->is_unpriced = !kernel;
    if (kernel)
        kernel->rule(rule, instr);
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
