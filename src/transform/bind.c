#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/base/text.h"
#include "shardplan/base/token.h"
#include "shardplan/ops/rule.h"
#include "shardplan/transform/bind.h"
#include "shardplan/transform/copy.h"

static const struct place TIE_PLACE = {.file = "--tie"};

static bool check_tie(const struct graph *graph, const struct tie_request *tie, struct diag *diag)
{
    const struct instr *results = region_return(graph->entry);
    if (tie->output >= results->operand_count || tie->parameter >= graph->entry->parameter_count)
        return diag_error(diag, TIE_PLACE,
                          "%d=%d is out of range: the program has %d results and %d parameters", tie->output,
                          tie->parameter, results->operand_count, graph->entry->parameter_count) ||
               diag_hint(diag, "write OUT=IN, with positions that count from 0");
    struct shape output = results->operands[tie->output]->shape;
    struct shape parameter = region_parameter(graph->entry, tie->parameter)->shape;
    if (!shape_same_sizes(output, parameter) ||
        (graph->inputs[tie->parameter].donated && shape_bytes(output) != shape_bytes(parameter)))
        return diag_error(diag, TIE_PLACE, "result %d is %s, but parameter %d is %s", tie->output,
                          shape_text(diag->arena, output), tie->parameter,
                          shape_text(diag->arena, parameter)) ||
               diag_hint(diag, "write OUT=IN, for a result and a parameter of one shape");
    return true;
}

/* The results of one shape that have no parameter, with the first of them last. */
struct free_results {
    VEC(int) positions;
};

static void pair_donated(struct arena *arena, struct graph *graph, const int *result_of)
{
    const struct instr *results = region_return(graph->entry);
    struct map by_shape = {.arena = arena};
    for (int output = results->operand_count - 1; output >= 0; output--) {
        if (graph->outputs[output].tied >= 0)
            continue;
        const char *shape = shape_text(arena, results->operands[output]->shape);
        void **slot = map_slot(&by_shape, shape, strlen(shape));
        struct free_results *list = *slot ? *slot : NEW(arena, struct free_results, 1);
        *slot = list;
        PUSH(arena, list->positions, output);
    }
    for (int parameter = 0; parameter < graph->entry->parameter_count; parameter++) {
        if (!graph->inputs[parameter].donated || result_of[parameter] >= 0)
            continue;
        const char *shape = shape_text(arena, region_parameter(graph->entry, parameter)->shape);
        struct free_results *list = map_get(&by_shape, shape, strlen(shape));
        if (list && list->positions.count)
            graph->outputs[list->positions.at[--list->positions.count]].tied = parameter;
    }
}

/* A donated buffer can hold one result, so a tie takes it from the result that had it. */
static bool bind_ties(struct arena *arena, struct graph *graph, const struct bindings *bindings,
                      struct diag *diag)
{
    int *result_of = NEW(arena, int, graph->entry->parameter_count);
    memset(result_of, -1, (size_t)graph->entry->parameter_count * sizeof *result_of);
    for (int output = 0; output < region_return(graph->entry)->operand_count; output++)
        if (graph->outputs[output].tied >= 0)
            result_of[graph->outputs[output].tied] = output;
    EACH (tie, bindings->ties) {
        if (!check_tie(graph, tie, diag))
            return false;
        int *tied = &graph->outputs[tie->output].tied;
        if (*tied >= 0)
            result_of[*tied] = -1;
        if (graph->inputs[tie->parameter].donated && result_of[tie->parameter] >= 0)
            graph->outputs[result_of[tie->parameter]].tied = -1;
        *tied = tie->parameter;
        result_of[tie->parameter] = tie->output;
    }
    pair_donated(arena, graph, result_of);
    return true;
}

static const char *rule_text(struct arena *arena, const struct rule_request *rule)
{
    struct text text = {.arena = arena};
    text_put(&text, rule->rule);
    EACH (factor, rule->whole)
        text_printf(&text, "%s%s", factor == rule->whole.at ? " whole=" : ",", *factor);
    if (rule->flops)
        text_printf(&text, " flops=%s", rule->flops);
    return text_string(&text);
}

static bool is_called(const struct region *region, const char *target)
{
    EACH (at, region->instrs) {
        const struct instr *instr = *at;
        bool called = instr->op == OP_CUSTOM_CALL && glob_matches(target, instr->target);
        for (int i = 0; i < instr->region_count && !called; i++)
            called = is_called(instr->regions[i], target);
        if (called || (instr->op == OP_MANUAL && is_called(instr->applied[0], target)))
            return true;
    }
    return false;
}

/* The last rule for a target wins. The body of a shard_map is bound when it is priced. */
static bool bind_rules(struct arena *arena, struct graph *graph, const struct bindings *bindings,
                       struct diag *diag)
{
    bool *has_rule = NEW(arena, bool, bindings->rules.count ? graph->instrs.count : 0);
    for (int i = bindings->rules.count - 1; i >= 0; i--) {
        const struct rule_request *rule = &bindings->rules.at[i];
        const char *text = rule_text(arena, rule);
        EACH (each, graph->instrs) {
            struct instr *instr = *each;
            if (instr->op != OP_CUSTOM_CALL || !glob_matches(rule->target, instr->target))
                continue;
            if (has_rule[instr->id])
                continue;
            has_rule[instr->id] = true;
            instr->rule_text = text;
            if (!rule_text_check(arena, instr, rule->place, diag))
                return false;
        }
        if (!is_called(graph->entry, rule->target))
            diag_warn(diag, "unused-rule", NULL, "the rule for '%s' matches no custom call", rule->target);
    }
    return true;
}

const struct graph *graph_bind(struct arena *arena, const struct graph *graph,
                               const struct bindings *bindings, struct diag *diag)
{
    /* Ties change only the outputs, so without rules the instructions can be shared. */
    struct graph *bound =
        bindings->rules.count ? graph_copy(arena, graph) : COPY(arena, struct graph, graph, 1);
    bound->outputs = COPY(arena, struct output, graph->outputs, region_return(graph->entry)->operand_count);
    return bind_ties(arena, bound, bindings, diag) && bind_rules(arena, bound, bindings, diag) ? bound : NULL;
}
