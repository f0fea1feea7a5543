#include "shardplan/plan/warnings.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/base/map.h"
#include "shardplan/ops/kernel.h"

static bool has_array(const struct instr *instr)
{
    bool any = false;
    for (int i = 0; i < instr->operand_count; i++)
        any |= !is_scalar(instr->operands[i]);
    for (int i = 0; i < instr->result_count; i++)
        any |= !is_scalar(&instr->results[i]);
    return any;
}

static bool is_first(struct map *warned, const char *code, const struct instr *instr)
{
    const char *key = arena_printf(warned->arena, "%s %s", code, instr_op_name(instr));
    bool first = !map_find(warned, key);
    map_put(warned, key, warned);
    return first;
}

static const char *name_of(const struct instr *instr)
{
    return instr->result_count ? instr->results[0].name : instr->name;
}

static void warn_of_rule(const struct instr *instr, const struct rule *rule, struct map *warned,
                         struct diag *diag)
{
    bool is_call = instr->op == OP_CUSTOM_CALL;
    const char *kind = is_call ? "custom call" : "op";
    if (!rule->known && is_first(warned, "no-rule", instr))
        diag_warn(diag, "no-rule", name_of(instr),
                  "%s '%s' has no sharding rule, so its operands and results are kept whole%s", kind,
                  instr_op_name(instr), is_call ? " (a pins file can give it one)" : "");
    if (rule->is_unpriced && is_first(warned, "unpriced", instr))
        diag_warn(diag, "unpriced", name_of(instr), "the step time leaves out the arithmetic of %s '%s'%s",
                  kind, instr_op_name(instr), is_call ? " (a rule in a pins file can state its flops)" : "");
    if (rule->mask_is_unknown && is_first(warned, "unknown-mask", instr))
        diag_warn(diag, "unknown-mask", name_of(instr),
                  "the program does not show the mask of the attention in '%s', so it is priced unmasked, at "
                  "twice the FLOPs of a causal one (lowered for one device, it would show)",
                  instr_op_name(instr));
}

static void warn_of_host(const struct instr *instr, const struct profile *profile, struct map *warned,
                         struct diag *diag)
{
    if (crosses_to_other_memory(instr) && profile->host_bandwidth == 0 && is_first(warned, "unpriced", instr))
        diag_warn(diag, "unpriced", name_of(instr),
                  "the step time leaves out copies to and from the host (the profile has no host_bandwidth)");
    if (placement_destination(instr) == TO_HOST && !instr->results[0].on_host &&
        is_first(warned, "host-compute", instr))
        diag_warn(
            diag, "host-compute", name_of(instr),
            "'%s' is sent to the host, but ops compute with it before it comes back, so it counts as the "
            "device's memory",
            name_of(instr));
}

void warn_of_rules(struct arena *arena, const struct graph *graph, const struct rule *const *rules,
                   struct diag *diag)
{
    struct map warned = {.arena = arena};
    EACH (instr, graph->instrs) {
        const struct rule *rule = rules[(*instr)->id];
        if (rule && has_array(*instr))
            warn_of_rule(*instr, rule, &warned, diag);
    }
}

/* How many devices do each part of its work. */
static int repeats_of(const struct plan *plan, const struct instr *instr)
{
    unsigned axes = 0;
    for (int i = 0; i < instr->operand_count; i++)
        axes |= spec_used(plan->specs[instr->operands[i]->id]);
    return mesh_group_size(plan->setup->mesh, mesh_split_axes(plan->setup->mesh) & ~axes);
}

static bool could_use_more(const struct setup *setup, const struct instr *instr, int repeats)
{
    int devices = mesh_group_size(setup->mesh, mesh_split_axes(setup->mesh)) / repeats;
    EACH (strategy, *catalog_strategies(setup->catalog, instr, WITH_ANY_ORDER))
        if (mesh_group_size(setup->mesh, strategy->axes) > devices)
            return true;
    return false;
}

static void warn_of_repeated_attention(const struct plan *plan, struct diag *diag)
{
    EACH (at, plan->graph->instrs) {
        const struct instr *instr = *at;
        const struct rule *rule =
            instr->op == OP_CUSTOM_CALL ? catalog_rule(plan->setup->catalog, instr) : NULL;
        int repeats = rule && rule->work == WORK_ATTENTION ? repeats_of(plan, instr) : 1;
        if (repeats == 1 || could_use_more(plan->setup, instr, repeats))
            continue;
        diag_warn(
            diag, "repeated-attention", name_of(instr),
            "%d devices do each part of the attention in '%s': the other axes do not divide what is left "
            "of its batch and heads%s%s",
            repeats, instr_op_name(instr), rule->why_whole ? ", and " : " and queries",
            rule->why_whole ? rule->why_whole : "");
        return;
    }
}

void warn_of_plan(const struct plan *plan, struct diag *diag)
{
    struct map warned = {.arena = diag->arena};
    EACH (instr, plan->setup->graph->instrs)
        warn_of_host(*instr, plan->setup->mesh->profile, &warned, diag);
    warn_of_repeated_attention(plan, diag);
}
