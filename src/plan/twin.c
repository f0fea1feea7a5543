/* Equal stages are solved once. This gives the plan of one the names of another. */
#include "shardplan/plan/pipeline.h"

struct renamer {
    const struct plan *plan;
    const struct graph *twin;
    struct plan_builder *builder;
    struct value **values; /* by value id of the plan */
};

static void rename_region(struct renamer *r, const struct region *region)
{
    EACH (at, region->instrs) {
        const struct instr *instr = *at;
        const spec *specs = &r->plan->specs[instr->result_count ? instr->results->id : 0];
        if (instr->op == OP_RESHARD) {
            r->values[instr->results->id] = builder_step(r->builder, r->values[instr->operands[0]->id],
                                                         *specs, r->plan->region_origin[region->id]);
            continue;
        }
        struct instr *copy =
            builder_copy(r->builder, r->twin->instrs.at[instr->origin->id], instr->clone, specs);
        for (int i = 0; i < instr->operand_count; i++)
            copy->operands[i] = r->values[instr->operands[i]->id];
        for (int i = 0; i < instr->region_count; i++) {
            builder_enter(r->builder, copy, i);
            rename_region(r, instr->regions[i]);
            builder_leave(r->builder);
        }
        for (int i = 0; i < instr->result_count; i++)
            r->values[instr->results[i].id] = &copy->results[i];
        builder_place(r->builder, copy);
    }
}

const struct plan *plan_for_twin(struct arena *arena, const struct plan *plan, const struct setup *twin)
{
    struct renamer renamer = {plan, twin->graph, builder_new(arena, twin),
                              NEW(arena, struct value *, plan->graph->values.count)};
    rename_region(&renamer, plan->graph->entry);
    return builder_finish(renamer.builder);
}
