/* Rewrites a plan into the marks that make XLA run it as it was priced. */
#include "shardplan/plan/spell.h"

struct speller {
    struct arena *arena;
    const struct plan *plan;
    struct plan_builder *builder;
    struct value **twins; /* by value id of the plan: what its users now read */
};

static spec *specs_of_results(const struct speller *speller, const struct instr *instr)
{
    spec *specs = NEW(speller->arena, spec, instr->result_count);
    for (int i = 0; i < instr->result_count; i++)
        specs[i] = speller->plan->specs[instr->results[i].id];
    return specs;
}

/* Given a scattered result, XLA may reshard the operands to suit it rather than reduce-scatter. An all-reduce
 * that is then sliced it does turn into one, unless a further all-reduce has to follow. These are the axes to
 * spell that way. */
static unsigned axes_to_slice_afterwards(const struct speller *speller, const struct instr *instr,
                                         const spec *results)
{
    if (instr->op == OP_RESHARD || instr->region_count > 0 || instr->result_count != 1)
        return 0;
    spec *operands = NEW(speller->arena, spec, instr->operand_count);
    for (int i = 0; i < instr->operand_count; i++)
        operands[i] = speller->plan->specs[instr->operands[i]->id];
    const struct strategy *strategy =
        catalog_match(speller->plan->setup->catalog, instr, operands, results, NULL);
    return strategy && strategy->scattered == strategy->reduced ? strategy->scattered : 0;
}

/* JAX's conversion of HLO drops such an op, and its mark with it. */
static bool converts_to_same_type(const struct instr *instr)
{
    return instr->op == OP_CONVERT && instr->operands[0]->shape.type == instr->results[0].shape.type;
}

static void spell_region(struct speller *speller, const struct region *region);

static void spell_instr(struct speller *speller, const struct instr *instr)
{
    spec *results = specs_of_results(speller, instr);
    unsigned sliced = axes_to_slice_afterwards(speller, instr, results);
    if (sliced)
        results[0] = spec_without(results[0], sliced);
    struct instr *twin = builder_copy(speller->builder, instr, 0, results);
    if (speller->plan->graph->format != FORMAT_STABLEHLO && converts_to_same_type(instr))
        twin->op = OP_COPY;
    for (int i = 0; i < instr->operand_count; i++)
        twin->operands[i] = speller->twins[instr->operands[i]->id];
    for (int i = 0; i < instr->region_count; i++) {
        builder_enter(speller->builder, twin, i);
        spell_region(speller, instr->regions[i]);
        builder_leave(speller->builder);
    }
    twin->origin = instr->origin;
    twin->clone = instr->clone;
    builder_place(speller->builder, twin);
    for (int i = 0; i < instr->result_count; i++)
        speller->twins[instr->results[i].id] = &twin->results[i];
    if (sliced) {
        int id = instr->results[0].id;
        speller->twins[id] =
            builder_step(speller->builder, twin->results, speller->plan->specs[id], instr->region);
    }
}

static void spell_region(struct speller *speller, const struct region *region)
{
    EACH (instr, region->instrs)
        spell_instr(speller, *instr);
}

const struct plan *plan_spell(struct arena *arena, const struct plan *plan)
{
    /* The builder copies from its setup's graph, which here is the plan's own. */
    struct setup source = *plan->setup;
    source.graph = plan->graph;
    struct speller speller = {arena, plan, builder_new(arena, &source),
                              NEW(arena, struct value *, plan->graph->values.count)};
    spell_region(&speller, plan->graph->entry);
    struct plan *spelled = builder_finish(speller.builder);
    spelled->setup = plan->setup;
    spelled->region_origin = plan->region_origin;
    return spelled;
}
