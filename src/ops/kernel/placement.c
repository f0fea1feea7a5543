/* Calls that say where an array lies, in which memory or layout, and one that makes an array without filling
 * it. All keep any spec. */
#include <string.h>

#include "shardplan/ops/config.h"
#include "shardplan/ops/family.h"
#include "shardplan/ops/kernel.h"

static bool keeps_shape(const struct instr *instr)
{
    return instr->operand_count == 1 && instr->result_count == 1 &&
           shape_equal(instr->operands[0]->shape, instr->results[0].shape);
}

enum destination placement_destination(const struct instr *instr)
{
    if (instr->op != OP_CUSTOM_CALL || !keeps_shape(instr))
        return NO_DESTINATION;
    if (strcmp(instr->target, "MoveToHost") == 0)
        return TO_HOST;
    if (strcmp(instr->target, "MoveToDevice") == 0)
        return TO_DEVICE;
    if (strcmp(instr->target, "annotate_device_placement") != 0)
        return NO_DESTINATION;
    const char *attributes = instr_extra(instr, "frontend_attributes"), *key = "_xla_buffer_placement";
    bool is_host = attributes &&
                   (config_is(attributes, key, "pinned_host") || config_is(attributes, key, "unpinned_host"));
    return is_host ? TO_HOST : TO_DEVICE;
}

bool crosses_to_other_memory(const struct instr *instr)
{
    enum destination destination = placement_destination(instr);
    return destination != NO_DESTINATION && instr->operands[0]->on_host != (destination == TO_HOST);
}

static bool is_idle_placement(const struct instr *instr)
{
    return placement_destination(instr) != NO_DESTINATION && !crosses_to_other_memory(instr);
}

static bool only_makes_one(const struct instr *instr)
{
    return instr->operand_count == 0 && instr->result_count == 1;
}

static const struct kernel kernels[] = {
    {"*", KERNEL, rule_elementwise, .suits = crosses_to_other_memory},
    {"*", VIEW, rule_elementwise, .suits = is_idle_placement},
    {"LayoutConstraint", KERNEL, rule_elementwise, .suits = keeps_shape},
    {"AllocateBuffer", STORES | LEADS, rule_elementwise, .suits = only_makes_one},
};

const struct kernel_family placement_kernels = ROWS(kernels);
