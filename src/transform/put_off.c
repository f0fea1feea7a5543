/* Both loops start as whole copies, and pruning takes from each what the other does. */
#include "shardplan/transform/put_off.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/scan.h"
#include "shardplan/analysis/sources.h"
#include "shardplan/transform/copy.h"
#include "shardplan/transform/make.h"

struct fission {
    const struct scan *scan;
    bool *is_late;           /* by slot: the second loop fills it */
    struct value_list saved; /* what the second loop reads of the first's */
    bool has_product;        /* in the second loop */
};

/* Marks, by instruction id, the ops of the body that the next values of these slots come from. */
static bool *sources_of_slots(struct arena *arena, const struct graph *graph, const struct fission *fission,
                              bool late, const bool *stops)
{
    const struct region *body = fission->scan->loop->regions[WHILE_BODY];
    bool *marked = NEW(arena, bool, graph->instrs.count);
    for (int slot = 0; slot < body->parameter_count; slot++)
        marked[region_return(body)->operands[slot]->instr->id] |= fission->is_late[slot] == late;
    for (int i = body->instrs.count - 2; i >= 0; i--) {
        const struct instr *instr = body->instrs.at[i];
        if (!marked[instr->id] || (stops && stops[instr->id]))
            continue;
        struct value_list reads = instr_reads(arena, instr);
        EACH (value, reads)
            marked[(*value)->instr->id] = true;
    }
    return marked;
}

/* The ops of the first loop that the second cannot do again for nothing, as it can the reading of an entry.
 */
static bool *find_costly(struct arena *arena, const struct graph *graph, const struct fission *fission)
{
    const struct region *body = fission->scan->loop->regions[WHILE_BODY];
    const bool *early = sources_of_slots(arena, graph, fission, false, NULL);
    bool *costly = NEW(arena, bool, graph->instrs.count);
    for (int i = 0; i < body->instrs.count - 1; i++) {
        const struct instr *instr = body->instrs.at[i];
        bool is_cheap =
            instr_has(instr, TRAIT_MOVES) || instr_has(instr, TRAIT_CHEAP) || instr->op == OP_CONSTANT;
        for (int k = 0; k < instr->operand_count; k++)
            is_cheap &= !costly[instr->operands[k]->instr->id];
        costly[instr->id] = i < body->parameter_count ? !fission->is_late[i] && i != fission->scan->counter
                                                      : early[instr->id] && !is_cheap;
    }
    return costly;
}

static struct fission plan_fission(struct arena *arena, const struct graph *graph, const struct scan *scan)
{
    const struct region *body = scan->loop->regions[WHILE_BODY];
    struct fission fission = {scan, NEW(arena, bool, body->parameter_count), {0}, false};
    EACH (walk, scan->walks)
        if (walk->slot >= 0 && walk->accesses.count == 1 &&
            walk->accesses.at[0]->op == OP_DYNAMIC_UPDATE_SLICE)
            fission.is_late[walk->slot] = true;
    const bool *costly = find_costly(arena, graph, &fission);
    const bool *late = sources_of_slots(arena, graph, &fission, true, costly);
    bool *is_saved = NEW(arena, bool, graph->values.count);
    EACH (instr, body->instrs) {
        if (!late[(*instr)->id] || costly[(*instr)->id])
            continue;
        struct value_list reads = instr_reads(arena, *instr);
        fission.has_product |= instr_has(*instr, TRAIT_MULTIPLIES);
        EACH (value, reads) {
            if (costly[(*value)->instr->id] && !is_saved[(*value)->id])
                PUSH(arena, fission.saved, *value);
            is_saved[(*value)->id] = true;
        }
    }
    return fission;
}

/* With its condition and the parameters of its body, and with a slot more for each of `extra`. */
static struct instr *open_copy(struct copier *copier, const struct instr *loop, struct value_list extra)
{
    struct arena *arena = copier->arena;
    struct instr *copy = instr_copy(arena, loop);
    int count = loop->result_count + extra.count;
    copy->origin = copy;
    copy->operands = NEW(arena, struct value *, count);
    copy->results = NEW(arena, struct value, count);
    copy->operand_count = copy->result_count = count;
    for (int i = 0; i < count; i++) {
        bool is_extra = i >= loop->result_count;
        copy->operands[i] =
            is_extra ? extra.at[i - loop->result_count] : copier->twins[loop->operands[i]->id];
        copy->results[i] =
            is_extra ? (struct value){.shape = copy->operands[i]->shape, .name = copy->operands[i]->name}
                     : loop->results[i];
        copy->results[i].instr = copy;
        copy->results[i].index = i;
    }
    for (int r = 0; r < loop->region_count; r++) {
        const struct region *from = loop->regions[r];
        copy->regions[r] = region_new(arena, from->name, copy);
        for (int i = 0; i < (r == WHILE_BODY ? from->parameter_count : from->instrs.count); i++)
            copy_instr(copier, from->instrs.at[i], copy->regions[r]);
        EACH (value, extra)
            make_parameter(maker_for(arena, copy->regions[r], *value), (*value)->shape);
    }
    return copy;
}

static struct instr *make_first_loop(struct copier *copier, const struct fission *fission,
                                     struct region *into)
{
    struct arena *arena = copier->arena;
    const struct instr *loop = fission->scan->loop;
    const struct region *from = loop->regions[WHILE_BODY];
    struct value_list stacks = {0}, next = {0};
    EACH (value, fission->saved)
        PUSH(arena, stacks,
             make_zeros(maker_for(arena, into, *value),
                        shape_with_dimension(arena, (*value)->shape, 0, fission->scan->trips)));
    struct instr *copy = open_copy(copier, loop, stacks);
    struct region *body = copy->regions[WHILE_BODY];
    for (int i = from->parameter_count; i < from->instrs.count - 1; i++)
        copy_instr(copier, from->instrs.at[i], body);
    for (int i = 0; i < loop->result_count; i++)
        PUSH(arena, next, copier->twins[region_return(from)->operands[i]->id]);
    EACH (value, fission->saved) {
        struct value *filled =
            make_update(maker_for(arena, body, *value), region_parameter(body, next.count), 0,
                        region_parameter(body, fission->scan->counter), copier->twins[(*value)->id]);
        PUSH(arena, next, filled);
    }
    struct instr *end = copy_instr(copier, region_return(from), body);
    end->operands = next.at;
    end->operand_count = next.count;
    region_append(arena, into, copy);
    return copy;
}

static struct instr *make_second_loop(struct copier *copier, const struct fission *fission,
                                      struct instr *first, struct region *into)
{
    const struct instr *loop = fission->scan->loop;
    const struct region *from = loop->regions[WHILE_BODY];
    struct instr *copy = open_copy(copier, loop, (struct value_list){0});
    struct region *body = copy->regions[WHILE_BODY];
    for (int i = 0; i < from->instrs.count; i++) {
        if (i >= from->parameter_count)
            copy_instr(copier, from->instrs.at[i], body);
        for (int k = 0; k < fission->saved.count; k++) {
            const struct value *value = fission->saved.at[k];
            if (value->instr == from->instrs.at[i])
                copier->twins[value->id] =
                    make_entry(maker_for(copier->arena, body, value), &first->results[loop->result_count + k],
                               0, region_parameter(body, fission->scan->counter), value->shape);
        }
    }
    region_append(copier->arena, into, copy);
    return copy;
}

static void copy_op(struct copier *copier, const struct instr *instr, bool stays, struct region *into)
{
    const struct scan *scan = stays ? NULL : scan_of(copier->arena, instr);
    struct fission fission = scan && !region_has_side_effect(instr->regions[WHILE_BODY])
                                 ? plan_fission(copier->arena, copier->from, scan)
                                 : (struct fission){0};
    if (!fission.has_product) {
        copy_instr(copier, instr, into);
        return;
    }
    struct instr *first = make_first_loop(copier, &fission, into);
    struct instr *second = make_second_loop(copier, &fission, first, into);
    for (int i = 0; i < instr->result_count; i++)
        copier->twins[instr->results[i].id] = &(fission.is_late[i] ? second : first)->results[i];
}

struct accumulation put_off_stacked_gradients(struct arena *arena, struct accumulation step,
                                              const bool *stays)
{
    struct copier copier = copier_new(arena, step.graph);
    struct graph *graph = graph_like(arena, step.graph);
    const struct region *body = step.loop->regions[WHILE_BODY];
    struct instr *loop = NULL;
    EACH (instr, step.graph->entry->instrs) {
        if (*instr != step.loop) {
            copy_instr(&copier, *instr, graph->entry);
            continue;
        }
        loop = open_copy(&copier, step.loop, (struct value_list){0});
        for (int i = body->parameter_count; i < body->instrs.count; i++)
            copy_op(&copier, body->instrs.at[i], stays[body->instrs.at[i]->id], loop->regions[WHILE_BODY]);
        region_append(arena, graph->entry, loop);
        for (int i = 0; i < loop->result_count; i++)
            copier.twins[step.loop->results[i].id] = &loop->results[i];
    }
    graph_settle(arena, graph);
    return (struct accumulation){graph, loop};
}
