/* Goes backwards from the ops of a micro-batch, and asks the whole values that they read for their parts. */
#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/micro_batches.h"

struct wanting {
    struct arena *arena;
    struct batch_split *split;
    bool cuts_slots, changed;
};

static void want(struct wanting *s, const struct value *value, struct cut cut)
{
    struct wanted_parts *wanted = &s->split->wanted[value->id];
    if (cut.dimension < 0 || s->split->share[value->id] != SHARE_WHOLE)
        return;
    EACH (part, wanted->list)
        if (same_cut(part->cut, cut))
            return;
    PUSH(s->arena, wanted->list, (struct wanted_part){cut, NULL});
}

/* Masks and random bits are then never made for the whole batch. */
static void pass_want_back(struct wanting *s, const struct value *value, struct wanted_part *part)
{
    const struct instr *instr = value->instr;
    if (is_flow(instr) || instr->op == OP_OPT_BARRIER) {
        int id = slot_of(value)->id;
        if (s->cuts_slots && s->split->share[id] == SHARE_WHOLE) {
            s->split->share[id] = SHARE_PART;
            s->split->cut[id] = part->cut;
            s->changed = true;
        }
        return;
    }
    if (instr->result_count > 1 || (instr->operand_count == 0 && instr->op != OP_IOTA) ||
        instr_has(instr, TRAIT_ONCE))
        return;
    struct rule rule = rule_of(s->arena, instr);
    struct cut *cuts = NEW(s->arena, struct cut, instr->operand_count + 1);
    if (!cut_through(&rule, instr->operand_count, part->cut, s->split->count, cuts))
        return;
    part->operands = cuts;
    for (int i = 0; i < instr->operand_count; i++)
        want(s, instr->operands[i], cuts[i]);
}

static void want_operands(struct wanting *s, struct instr *instr)
{
    for (int i = 0; i < instr->operand_count; i++) {
        const struct value *to =
            instr->op == OP_OPT_BARRIER ? &instr->results[i] : receiver_of((struct use){instr, i});
        if (to && s->split->share[to->id] == SHARE_PART)
            want(s, instr->operands[i], s->split->cut[to->id]);
        else if (s->split->operand_cuts[instr->id])
            want(s, instr->operands[i], s->split->operand_cuts[instr->id][i]);
    }
}

bool find_wanted_parts(struct arena *arena, const struct graph *graph, struct batch_split *split,
                       bool cuts_slots)
{
    struct wanting *s = &(struct wanting){arena, split, cuts_slots, false};
    EACH (value, graph->values)
        s->split->wanted[(*value)->id].list.count = 0;
    for (int id = graph->instrs.count - 1; id >= 0; id--) {
        struct instr *instr = graph->instrs.at[id];
        for (int i = 0; i < instr->result_count; i++)
            EACH (part, s->split->wanted[instr->results[i].id].list)
                pass_want_back(s, &instr->results[i], part);
        want_operands(s, instr);
    }
    return s->changed;
}
