/* Checks each region once, however often it is called, and measures what inlining would make of it. */
#include "shardplan/base/map.h"
#include "shardplan/ops/checks.h"
#include "shardplan/transform/finish.h"

/* So many operands or results take about the room of one instruction. */
enum { ARRAYS_PER_INSTRUCTION = 4 };

struct extent {
    bool is_done;
    int depth;    /* of the regions within it */
    int64_t size; /* once inlined */
};

struct surveyor {
    struct arena *arena, *scratch;
    struct diag *diag;
    struct survey *survey;
    struct map extents; /* by region */
};

static const struct value *source_of(const struct survey *survey, const struct value *value)
{
    return survey->source.at[value->id];
}

bool slot_is_unchanged(const struct survey *survey, const struct instr *loop, int slot)
{
    const struct region *body = loop->regions[WHILE_BODY];
    const struct value *next = source_of(survey, region_return(body)->operands[slot]);
    return next == region_parameter(body, slot) || next == source_of(survey, loop->operands[slot]);
}

static const struct value *find_source(const struct survey *survey, const struct instr *instr, int result)
{
    if (instr->op == OP_WHILE && slot_is_unchanged(survey, instr, result))
        return source_of(survey, instr->operands[result]);
    if (instr->op == OP_CALL) {
        const struct instr *maker =
            source_of(survey, region_return(instr->applied[0])->operands[result])->instr;
        if (maker->op == OP_PARAMETER && maker->region == instr->applied[0])
            return source_of(survey, instr->operands[maker->id]);
    }
    return &instr->results[result];
}

static const struct extent *survey_region(struct surveyor *s, struct region *region, struct place caller,
                                          int depth);

static bool survey_instr(struct surveyor *s, struct instr *instr, struct extent *extent, int depth)
{
    for (int i = 0; i < instr->region_count + instr->applied_count; i++) {
        struct region *region =
            i < instr->region_count ? instr->regions[i] : instr->applied[i - instr->region_count];
        const struct extent *inner = survey_region(s, region, instr->place, depth + 1);
        if (!inner)
            return false;
        extent->depth = MAX(extent->depth, inner->depth + 1);
        extent->size += inner->size;
    }
    extent->size += 1 + (instr->operand_count + instr->result_count) / ARRAYS_PER_INSTRUCTION;
    if (extent->size > MAX_INSTRUCTIONS)
        return refuse_size(s->diag, instr->place);
    if (!instr_check(s->arena, instr, s->diag))
        return false;
    for (int i = 0; i < instr->result_count; i++) {
        const struct value *source = find_source(s->survey, instr, i);
        instr->results[i].id = s->survey->source.count;
        PUSH(s->scratch, s->survey->source, source);
    }
    return true;
}

static const struct extent *survey_region(struct surveyor *s, struct region *region, struct place caller,
                                          int depth)
{
    struct extent *extent = map_get(&s->extents, &region, sizeof(struct region *));
    if (extent && !extent->is_done) {
        refuse_recursion(s->diag, caller, region->name);
        return NULL;
    }
    if (depth + (extent ? extent->depth : 0) > MAX_NESTING) {
        refuse_nesting(s->diag, caller, "calls and loops");
        return NULL;
    }
    if (extent)
        return extent;
    extent = NEW(s->scratch, struct extent, 1);
    *map_slot(&s->extents, &region, sizeof(struct region *)) = extent;
    for (int i = 0; i < region->instrs.count; i++) {
        /* For a parameter, this is its number. */
        region->instrs.at[i]->id = i;
        if (!survey_instr(s, region->instrs.at[i], extent, depth))
            return NULL;
    }
    extent->is_done = true;
    return extent;
}

bool graph_survey(struct arena *arena, struct arena *scratch, struct graph *graph, struct survey *survey,
                  struct diag *diag)
{
    struct surveyor s = {arena, scratch, diag, survey, {.arena = scratch}};
    return survey_region(&s, graph->entry, NOWHERE, 0) != NULL;
}
