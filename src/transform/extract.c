/* Takes part of a graph as a graph of its own. */
#include "shardplan/analysis/flow.h"
#include "shardplan/transform/copy.h"
#include "shardplan/transform/finish.h"

struct extractor {
    struct copier copier;
    const struct region *region;
    const bool *chosen;
    struct graph *part;
    struct extract extract;
};

/* Whether the instruction is chosen, or lies within one that is. */
static bool is_in_part(const struct extractor *extractor, const struct instr *instr)
{
    while (instr && instr->region != extractor->region)
        instr = instr->region->owner;
    return instr && instr->op != OP_RETURN && extractor->chosen[instr->id];
}

static void add_input(struct extractor *extractor, const struct value *value)
{
    struct arena *arena = extractor->copier.arena;
    if (extractor->copier.twins[value->id])
        return;
    struct instr *parameter = instr_new(arena, OP_PARAMETER, 0, 1);
    parameter->name = parameter->results->name = value->name;
    parameter->place = value->instr->place;
    parameter->derived_from = value->instr->derived_from ? value->instr->derived_from : value->instr;
    parameter->results->shape = value->shape;
    parameter->results->label = value->label;
    parameter->results->annotation = value->annotation;
    region_append(arena, extractor->part->entry, parameter);
    extractor->copier.twins[value->id] = parameter->results;
    PUSH(arena, extractor->extract.inputs, value);
}

static void add_inputs(struct extractor *extractor)
{
    const struct graph *graph = extractor->copier.from;
    for (int i = 0; i < extractor->region->parameter_count; i++)
        if (is_in_part(extractor, extractor->region->instrs.at[i]))
            add_input(extractor, region_parameter(extractor->region, i));
    EACH (instr, graph->instrs)
        for (int i = 0; i < (*instr)->operand_count && is_in_part(extractor, *instr); i++)
            if (!is_in_part(extractor, (*instr)->operands[i]->instr))
                add_input(extractor, (*instr)->operands[i]);
    struct input *inputs = NEW(extractor->copier.arena, struct input, extractor->extract.inputs.count);
    for (int i = 0; i < extractor->extract.inputs.count; i++) {
        const struct instr *source = extractor->extract.inputs.at[i]->instr;
        if (is_input(source->results) && is_in_part(extractor, source))
            inputs[i] = graph->inputs[source->id];
    }
    extractor->part->inputs = inputs;
}

static bool is_read_elsewhere(const struct extractor *extractor, const struct value *value)
{
    EACH (use, value->uses)
        if (!is_in_part(extractor, use->instr))
            return true;
    return false;
}

/* An output of the whole keeps its label, and its tie if that is to a parameter of the part. */
static struct output output_of(const struct extractor *extractor, const struct value *value)
{
    const struct graph *graph = extractor->copier.from;
    EACH (use, value->uses) {
        if (use->instr != region_return(graph->entry))
            continue;
        struct output output = graph->outputs[use->operand];
        const struct value *tied = tied_input(graph, use->operand);
        output.tied =
            tied && is_in_part(extractor, tied->instr) ? extractor->copier.twins[tied->id]->instr->id : -1;
        return output;
    }
    return (struct output){.label = value->label, .tied = -1};
}

static void add_return(struct extractor *extractor)
{
    struct arena *arena = extractor->copier.arena;
    struct instr *end = instr_new(arena, OP_RETURN, extractor->extract.outputs.count, 0);
    end->name = region_return(extractor->region)->name;
    for (int i = 0; i < end->operand_count; i++)
        end->operands[i] = extractor->copier.twins[extractor->extract.outputs.at[i]->id];
    region_append(arena, extractor->part->entry, end);
    graph_index(arena, extractor->part);
    extractor->part->outputs = NEW(arena, struct output, end->operand_count);
    for (int i = 0; i < end->operand_count; i++)
        extractor->part->outputs[i] = output_of(extractor, extractor->extract.outputs.at[i]);
}

struct extract graph_extract(struct arena *arena, const struct graph *graph, const struct region *region,
                             const bool *chosen)
{
    struct extractor extractor = {copier_new(arena, graph), region, chosen, graph_like(arena, graph), {0}};
    /* What the writers keep of the signature is the whole's. */
    extractor.part->hlo = NULL;
    add_inputs(&extractor);
    EACH (at, region->instrs) {
        const struct instr *instr = *at;
        if (!is_in_part(&extractor, instr))
            continue;
        if (instr->op != OP_PARAMETER)
            copy_instr(&extractor.copier, instr, extractor.part->entry);
        for (int i = 0; i < instr->result_count; i++)
            if (is_read_elsewhere(&extractor, &instr->results[i]))
                PUSH(arena, extractor.extract.outputs, &instr->results[i]);
    }
    add_return(&extractor);
    extractor.part->fingerprint = graph_fingerprint(arena, arena, extractor.part);
    extractor.extract.graph = extractor.part;
    return extractor.extract;
}
