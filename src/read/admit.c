/* What no reader can tell until the whole graph stands: whether it is a program over whole arrays. */
#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/ops/op.h"
#include "shardplan/read/graph.h"
#include "shardplan/sharding/notation.h"

/* By name, which also finds the asynchronous forms and those without a row. */
static bool is_collective(const struct instr *instr)
{
    static const char *const names[] = {"all-reduce",     "all-gather",  "all-to-all",
                                        "reduce-scatter", "collective-", "ragged-all-to-all"};
    for (int i = 0; instr->op != OP_CUSTOM_CALL && i < COUNT(names); i++)
        if (starts_with(instr_op_name(instr), names[i]))
            return true;
    return false;
}

static bool is_unreduced(const char *text)
{
    return text && (strstr(text, "unreduced=") || strstr(text, "unreduced}") || strstr(text, "unreduced,"));
}

/* Within the program such a value may be finished early. At an edge, the other side counts on its terms. */
static bool is_finished(const struct annotation *annotation, const char *what, const struct value *value,
                        struct diag *diag)
{
    return !is_unreduced(annotation->text) ||
           diag_error(diag, annotation->place, "%s '%s' is unreduced: each device holds one term of it", what,
                      value->name) ||
           diag_hint(diag,
                     "pass the finished sum across, or the terms along a dimension of their own; within a "
                     "program, --merge-reductions finds sums to leave unfinished");
}

static bool admit_instr(const struct instr *instr, struct diag *diag)
{
    if (is_collective(instr))
        return diag_error(diag, instr->place,
                          "the program is already partitioned: the %s '%s' is outside any shard_map, so its "
                          "shapes are those of one device",
                          instr_op_name(instr), instr->name) ||
               diag_hint(diag,
                         "plan the dump named *before_optimizations*, or lowered.as_text(); write a pmap "
                         "as a jit");
    bool is_argument = instr->op == OP_PARAMETER && !instr->region->owner, ok = true;
    for (int i = 0; ok && (is_argument || instr->op == OP_MANUAL) && i < instr->result_count; i++)
        ok = is_finished(&instr->results[i].annotation,
                         is_argument ? "the argument" : "the shard_map's result", &instr->results[i], diag);
    for (int i = 0; ok && instr->operand_annotations && i < instr->operand_count; i++)
        ok = is_finished(&instr->operand_annotations[i], "the shard_map's operand", instr->operands[i], diag);
    return ok;
}

/* XLA's named shardings each carry their mesh, and the first is the program's. */
static void adopt_mesh(struct arena *arena, struct graph *graph, const char *text)
{
    struct own_axes axes = {0};
    if (!graph->mesh.count && text && take_token(&text, "{mesh") && parse_own_axes(arena, &text, &axes))
        EACH (axis, axes)
            PUSH(arena, graph->mesh, *axis);
}

bool graph_admit(struct arena *arena, struct graph *graph, struct diag *diag)
{
    EACH (instr, graph->instrs)
        if (!admit_instr(*instr, diag))
            return false;
    EACH (value, graph->values)
        adopt_mesh(arena, graph, (*value)->annotation.text);
    const struct instr *end = region_return(graph->entry);
    for (int i = 0; i < end->operand_count; i++) {
        adopt_mesh(arena, graph, graph->outputs[i].annotation.text);
        if (!is_finished(&graph->outputs[i].annotation, "the result", end->operands[i], diag))
            return false;
    }
    return true;
}
