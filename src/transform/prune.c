/* Removes dead instructions, loop slots and branch results. */
#include "shardplan/transform/finish.h"

struct pruner {
    struct arena *arena, *scratch;
    int instr_count, value_count;
    bool *instr_is_live, *value_is_live;
    VEC(struct value *) pending;
};

/* The instructions of a region, and their results, get consecutive numbers. */
static void number(struct pruner *p, struct region *region)
{
    EACH (instr, region->instrs) {
        (*instr)->id = p->instr_count++;
        for (int i = 0; i < (*instr)->result_count; i++)
            (*instr)->results[i].id = p->value_count++;
    }
    EACH (instr, region->instrs)
        for (int i = 0; i < (*instr)->region_count; i++)
            number(p, (*instr)->regions[i]);
}

static void need_value(struct pruner *p, struct value *value)
{
    if (p->value_is_live[value->id])
        return;
    p->value_is_live[value->id] = true;
    PUSH(p->scratch, p->pending, value);
}

static void need_instr(struct pruner *p, const struct instr *instr)
{
    for (; instr && !p->instr_is_live[instr->id]; instr = instr->region->owner) {
        p->instr_is_live[instr->id] = true;
        /* A loop needs its initial values slot by slot. */
        const struct instr *reader =
            instr->op == OP_WHILE ? region_return(instr->regions[WHILE_CONDITION]) : instr;
        for (int i = 0; i < reader->operand_count; i++)
            need_value(p, reader->operands[i]);
    }
}

static void follow(struct pruner *p, const struct value *value)
{
    struct instr *instr = value->instr, *owner = instr->region->owner;
    need_instr(p, instr);
    if (instr->op == OP_PARAMETER && owner) {
        need_value(p, &owner->results[instr->id - instr->region->instrs.at[0]->id]);
    } else if (instr->op == OP_WHILE) {
        need_value(p, instr->operands[value->index]);
        need_value(p, region_return(instr->regions[WHILE_BODY])->operands[value->index]);
    } else {
        for (int i = 0; i < instr->region_count; i++)
            need_value(p, region_return(instr->regions[i])->operands[value->index]);
    }
}

static void need_side_effects(struct pruner *p, const struct region *region)
{
    EACH (instr, region->instrs) {
        if ((*instr)->has_side_effect)
            need_instr(p, *instr);
        for (int i = 0; i < (*instr)->region_count; i++)
            need_side_effects(p, (*instr)->regions[i]);
    }
}

static void sweep(struct pruner *p, struct region *region, struct value **moved);

static void sweep_control(struct pruner *p, struct instr *instr, struct value **moved)
{
    const bool *is_live = p->value_is_live + (instr->result_count ? instr->results->id : 0);
    for (int r = 0; r < instr->region_count; r++) {
        struct region *region = instr->regions[r];
        for (int i = 0; i < region->parameter_count; i++)
            p->instr_is_live[region->instrs.at[i]->id] = is_live[i];
        if (instr->op == OP_CONDITIONAL || r == WHILE_BODY)
            instr_keep_operands(region_return(region), is_live);
        sweep(p, region, moved);
    }
    if (instr->op == OP_WHILE)
        instr_keep_operands(instr, is_live);
    /* Readers still point into the old results, which tell them where to look. */
    instr->results = COPY(p->arena, struct value, instr->results, instr->result_count);
    instr_keep_results(instr, is_live);
    for (int i = 0; i < instr->result_count; i++)
        moved[instr->results[i].id] = &instr->results[i];
}

static void sweep(struct pruner *p, struct region *region, struct value **moved)
{
    int kept = 0;
    region->parameter_count = 0;
    EACH (at, region->instrs) {
        struct instr *instr = *at;
        if (!p->instr_is_live[instr->id] && instr->op != OP_RETURN)
            continue;
        for (int i = 0; i < instr->operand_count; i++)
            if (moved[instr->operands[i]->id])
                instr->operands[i] = moved[instr->operands[i]->id];
        if (instr->region_count > 0)
            sweep_control(p, instr, moved);
        region->parameter_count += instr->op == OP_PARAMETER;
        region->instrs.at[kept++] = instr;
    }
    region->instrs.count = kept;
}

void region_prune(struct arena *arena, struct arena *scratch, struct region *root)
{
    struct pruner p = {.arena = arena, .scratch = scratch};
    number(&p, root);
    p.instr_is_live = NEW(scratch, bool, p.instr_count);
    p.value_is_live = NEW(scratch, bool, p.value_count);
    for (int i = 0; i < root->parameter_count; i++)
        need_instr(&p, root->instrs.at[i]);
    need_instr(&p, region_return(root));
    need_side_effects(&p, root);
    while (p.pending.count > 0)
        follow(&p, p.pending.at[--p.pending.count]);
    sweep(&p, root, NEW(scratch, struct value *, p.value_count));
}
