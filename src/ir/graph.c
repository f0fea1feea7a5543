/* Making, walking and numbering instructions and regions. */
#include "shardplan/ir/graph.h"

#include <string.h>

struct instr *instr_new(struct arena *arena, enum op op, int operand_count, int result_count)
{
    struct instr *instr = NEW(arena, struct instr, 1);
    instr->op = op;
    instr->origin = instr;
    instr->operand_count = operand_count;
    instr->operands = NEW(arena, struct value *, operand_count);
    instr->result_count = result_count;
    instr->results = NEW(arena, struct value, result_count);
    for (int i = 0; i < result_count; i++)
        instr->results[i] = (struct value){.instr = instr, .index = i};
    return instr;
}

struct instr *instr_copy(struct arena *arena, const struct instr *instr)
{
    struct instr *copy = COPY(arena, struct instr, instr, 1);
    copy->region = NULL;
    copy->operands = COPY(arena, struct value *, instr->operands, instr->operand_count);
    copy->results = COPY(arena, struct value, instr->results, instr->result_count);
    for (int i = 0; i < copy->result_count; i++) {
        copy->results[i].instr = copy;
        copy->results[i].uses.at = NULL;
        copy->results[i].uses.count = 0;
    }
    copy->regions = NEW(arena, struct region *, instr->region_count);
    /* The list is shared until a push, which now has to move it. */
    copy->extras.capacity = copy->extras.count;
    return copy;
}

void instr_keep_operands(struct instr *instr, const bool *keep)
{
    int kept = 0;
    for (int i = 0; i < instr->operand_count; i++)
        if (keep[i])
            instr->operands[kept++] = instr->operands[i];
    instr->operand_count = kept;
}

void instr_keep_results(struct instr *instr, const bool *keep)
{
    int kept = 0;
    for (int i = 0; i < instr->result_count; i++)
        if (keep[i]) {
            instr->results[kept] = instr->results[i];
            instr->results[kept].index = kept;
            kept++;
        }
    instr->result_count = kept;
}

struct region *region_new(struct arena *arena, const char *name, struct instr *owner)
{
    struct region *region = NEW(arena, struct region, 1);
    region->name = name;
    region->owner = owner;
    return region;
}

void region_append(struct arena *arena, struct region *region, struct instr *instr)
{
    instr->region = region;
    region->parameter_count += instr->op == OP_PARAMETER;
    PUSH(arena, region->instrs, instr);
}

struct instr *region_return(const struct region *region)
{
    return region->instrs.at[region->instrs.count - 1];
}

struct value *region_parameter(const struct region *region, int number)
{
    return region->instrs.at[number]->results;
}

struct region *region_parent(const struct region *region)
{
    return region->owner ? region->owner->region : NULL;
}

bool region_contains(const struct region *outer, const struct region *inner)
{
    while (inner && inner != outer)
        inner = region_parent(inner);
    return inner != NULL;
}

bool region_has_side_effect(const struct region *region)
{
    EACH (instr, region->instrs) {
        if ((*instr)->has_side_effect)
            return true;
        for (int i = 0; i < (*instr)->region_count; i++)
            if (region_has_side_effect((*instr)->regions[i]))
                return true;
    }
    return false;
}

const char *instr_extra(const struct instr *instr, const char *name)
{
    EACH (extra, instr->extras)
        if (strcmp(extra->name, name) == 0)
            return extra->text;
    return NULL;
}

static void number_region(struct arena *arena, struct graph *graph, struct region *region)
{
    region->id = graph->regions.count;
    PUSH(arena, graph->regions, region);
    EACH (at, region->instrs) {
        struct instr *instr = *at;
        instr->id = graph->instrs.count;
        PUSH(arena, graph->instrs, instr);
        for (int i = 0; i < instr->operand_count; i++)
            instr->operands[i]->uses.count++;
        for (int i = 0; i < instr->result_count; i++) {
            instr->results[i].id = graph->values.count;
            instr->results[i].uses.count = 0;
            PUSH(arena, graph->values, &instr->results[i]);
        }
        for (int i = 0; i < instr->region_count; i++)
            number_region(arena, graph, instr->regions[i]);
    }
}

void graph_index(struct arena *arena, struct graph *graph)
{
    /* New lists, since the graph may be a copy that shares the old ones. */
    memset(&graph->instrs, 0, sizeof graph->instrs);
    memset(&graph->values, 0, sizeof graph->values);
    memset(&graph->regions, 0, sizeof graph->regions);
    number_region(arena, graph, graph->entry);

    size_t total = 0;
    EACH (value, graph->values)
        total += (size_t)(*value)->uses.count;
    struct use *uses = NEW(arena, struct use, total);
    EACH (value, graph->values) {
        (*value)->uses.at = uses;
        uses += (*value)->uses.count;
        (*value)->uses.count = 0;
    }
    EACH (instr, graph->instrs)
        for (int i = 0; i < (*instr)->operand_count; i++) {
            struct value *value = (*instr)->operands[i];
            value->uses.at[value->uses.count++] = (struct use){*instr, i};
        }
}

const char *source_path(struct arena *arena, const char *call_path, const char *label)
{
    if (!call_path || !label)
        return label ? label : call_path;
    size_t root = strcspn(call_path, "/");
    bool is_whole = strncmp(label, call_path, root) == 0 && label[root] == '/';
    return is_whole ? label : arena_printf(arena, "%s/%s", call_path, label);
}

const char *value_title(struct arena *arena, const struct value *value)
{
    return value->label ? source_path(arena, value->instr->call_path, value->label) : value->name;
}
