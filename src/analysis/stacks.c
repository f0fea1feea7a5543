/* The layers' dimension spreads from a scan's stacks through the factors of each op's rule, and through other
 * loops that walk along it. Where it stops, the transform joins the pieces or slices the whole. */
#include "shardplan/analysis/stacks.h"

#include "shardplan/analysis/cloning.h"
#include "shardplan/analysis/flow.h"

struct spreader {
    struct arena *arena;
    const enum cloning *cloning;
    struct stacks stacks;
    const struct scan **scans; /* by instruction id */
    VEC(const struct value *) pending;
};

/* One array of zeros may start the stacks of several scans, so it is made anew for each piece instead. */
static void mark(struct spreader *spreader, const struct value *value, struct stack stack)
{
    if (stack.dimension < 0 || spreader->stacks.values[value->id].cut ||
        spreader->cloning[value->instr->id] == CLONED_FROM_SCALARS)
        return;
    spreader->stacks.values[value->id] = stack;
    PUSH(spreader->arena, spreader->pending, value);
}

static void mark_loop(struct spreader *spreader, const struct scan *scan, const struct scan_cut *cut)
{
    spreader->stacks.ops[scan->loop->id] = (struct stacked_op){cut, scan, NULL};
    EACH (walk, scan->walks) {
        mark(spreader, walk->array, (struct stack){cut, walk->dimension});
        if (walk->slot >= 0)
            mark(spreader, &scan->loop->results[walk->slot], (struct stack){cut, walk->dimension});
    }
}

static void enter_loop(struct spreader *spreader, const struct scan *scan, const struct value *value)
{
    struct stack stack = spreader->stacks.values[value->id];
    EACH (walk, scan->walks) {
        bool is_it = walk->array == value || (value->instr == scan->loop && value->index == walk->slot);
        if (is_it && walk->dimension == stack.dimension && scan->trips == stack.cut->scan->trips) {
            mark_loop(spreader, scan, stack.cut);
            return;
        }
    }
}

enum op piece_combiner(const struct instr *instr)
{
    if (instr->result_count != 1 || (instr->op != OP_DOT && instr->op != OP_REDUCE))
        return OP_COUNT;
    if (combiner_of(instr) == COMBINER_SUM)
        return OP_ADD;
    enum op op = instr->applied_count ? region_return(instr->applied[0])->operands[0]->instr->op : OP_COUNT;
    bool is_idempotent = op == OP_MAXIMUM || op == OP_MINIMUM || op == OP_AND || op == OP_OR;
    return is_idempotent && combiner_of(instr) == COMBINER_OTHER ? op : OP_COUNT;
}

/* The dimension that the factor leads: -1 if the array lacks it, and -2 if it is a minor part of one. */
static int dimension_led_by(struct rule_array array, int factor)
{
    for (int d = 0; d < array.shape.rank; d++)
        for (int i = 0; i < array.maps[d].factors.count; i++)
            if (array.maps[d].factors.at[i] == factor)
                return i == 0 ? d : -2;
    return -1;
}

/* Nothing but its shapes repeats the op's sizes, or instr_resize can mend what does. */
static bool can_be_cut(const struct instr *instr)
{
    enum op op = instr->op;
    return op_has(op, TRAIT_ELEMENTWISE) || op_has(op, TRAIT_MOVES) || op == OP_DOT || op == OP_REDUCE ||
           op == OP_CONCATENATE || op == OP_CONSTRAINT || op == OP_BITCAST_CONVERT;
}

static void enter_op(struct spreader *spreader, const struct instr *instr, int number, struct stack stack)
{
    struct rule rule = rule_of(spreader->arena, instr);
    const struct dimension_map *map = &rule_array(&rule, number).maps[stack.dimension];
    if (!rule.known || map->factors.count == 0)
        return;
    int factor = map->factors.at[0], *dimensions = NEW(spreader->arena, int, rule_array_count(&rule));
    struct factor of = rule.factors.at[factor];
    if (of.size % stack.cut->scan->trips != 0 || (of.kind != FACTOR_PARALLEL && of.kind != FACTOR_REDUCTION))
        return;
    for (int i = 0; i < rule_array_count(&rule); i++) {
        struct rule_array array = rule_array(&rule, i);
        dimensions[i] = dimension_led_by(array, factor);
        if (dimensions[i] == -2 ||
            (dimensions[i] < 0 && array.is_result && piece_combiner(instr) == OP_COUNT))
            return;
    }
    spreader->stacks.ops[instr->id] = (struct stacked_op){stack.cut, NULL, dimensions};
    for (int i = 0; i < rule_array_count(&rule); i++)
        mark(spreader,
             i < instr->operand_count ? instr->operands[i] : &instr->results[i - instr->operand_count],
             (struct stack){stack.cut, dimensions[i]});
}

static void enter(struct spreader *spreader, const struct instr *instr, int number, const struct value *value)
{
    while (instr->region->owner)
        instr = instr->region->owner;
    if (spreader->stacks.ops[instr->id].cut)
        return;
    if (spreader->scans[instr->id])
        enter_loop(spreader, spreader->scans[instr->id], value);
    else if (can_be_cut(instr))
        enter_op(spreader, instr, number, spreader->stacks.values[value->id]);
}

/* A result that is fed back is cut as its argument is. */
static void cross_ties(struct spreader *spreader, const struct graph *graph)
{
    const struct instr *end = region_return(graph->entry);
    for (int i = 0; i < end->operand_count; i++) {
        const struct value *input = tied_input(graph, i), *output = end->operands[i];
        if (!input || !shape_same_sizes(input->shape, output->shape))
            continue;
        if (spreader->stacks.values[input->id].cut)
            mark(spreader, output, spreader->stacks.values[input->id]);
        else if (spreader->stacks.values[output->id].cut)
            mark(spreader, input, spreader->stacks.values[output->id]);
    }
}

struct stacks stacks_analyse(struct arena *arena, const struct graph *graph, struct scan_cuts cuts)
{
    struct spreader spreader = {
        arena,
        cloning_analyse(arena, graph, NEW(arena, bool, graph->values.count)),
        {NEW(arena, struct stack, graph->values.count), NEW(arena, struct stacked_op, graph->instrs.count)},
        NEW(arena, const struct scan *, graph->instrs.count),
        {0}};
    for (int i = 0; i < graph->entry->instrs.count && cuts.count > 0; i++)
        spreader.scans[graph->entry->instrs.at[i]->id] = scan_of(arena, graph->entry->instrs.at[i]);
    EACH (cut, cuts)
        mark_loop(&spreader, cut->scan, cut);
    while (spreader.pending.count > 0) {
        const struct value *value = spreader.pending.at[--spreader.pending.count];
        enter(&spreader, value->instr, value->instr->operand_count + value->index, value);
        EACH (use, value->uses)
            enter(&spreader, use->instr, use->operand, value);
        if (spreader.pending.count == 0)
            cross_ties(&spreader, graph);
    }
    return spreader.stacks;
}
