/* A hash of the ops, shapes, attributes and wiring of a graph, whatever format it came in. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/transform/finish.h"

/* Stored plans carry fingerprints, so this is not the maps' hash, which is free to change. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return (hash ^ hash >> 29) + 1;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = mix(hash, (unsigned char)*text);
    return mix(hash, 0);
}

static uint64_t mix_ints(uint64_t hash, struct ints ints)
{
    EACH (entry, ints)
        hash = mix(hash, (uint64_t)*entry);
    return mix(hash, (uint64_t)ints.count);
}

/* An attribute that is absent counts as one that says what is usual. */
static bool is_usual(const struct attr *attr)
{
    if (attr->value.count == 0)
        return true;
    if (attr->key == ATTR_FEATURE_GROUP_COUNT || attr->key == ATTR_BATCH_GROUP_COUNT)
        return attr->value.at[0] == 1;
    return attr->key == ATTR_LEFT_SIDE && attr->value.at[0] == 0;
}

static uint64_t mix_attributes(uint64_t hash, const struct instr *instr)
{
    uint64_t in_any_order = 0;
    /* Plans exist from when these had no rows, and so no attributes. */
    bool is_bare = instr->op == OP_SCALED_DOT || instr->op == OP_RAGGED_ALL_TO_ALL;
    EACH (attr, instr->attrs)
        if (!is_usual(attr) && !is_bare)
            in_any_order += mix_ints(mix(0, attr->key), attr->value);
    if (instr->is_uniform) {
        /* Formats print a float with more or fewer digits. */
        bool is_narrow =
            instr->results->shape.type->kind == DTYPE_FLOAT && instr->results->shape.type->bits <= 32;
        double number = isnan(instr->number) ? NAN : is_narrow ? (float)instr->number : instr->number;
        uint64_t bits;
        memcpy(&bits, &number, sizeof bits);
        hash = mix(hash, bits);
    }
    return mix(hash, in_any_order);
}

/* Values are known by their ids, which number the results of each root from 0. */
static uint64_t mix_region(uint64_t hash, const struct region *region, struct map *applied)
{
    EACH (at, region->instrs) {
        const struct instr *instr = *at;
        hash = mix_attributes(mix_text(hash, instr_op_name(instr)), instr);
        for (int i = 0; i < instr->operand_count; i++)
            hash = mix(hash, (uint64_t)instr->operands[i]->id);
        for (int i = 0; i < instr->result_count; i++) {
            struct shape shape = instr->results[i].shape;
            hash = mix_ints(mix_text(hash, shape.type->name), (struct ints){shape.size, shape.rank});
        }
        for (int i = 0; i < instr->region_count; i++)
            hash = mix_region(hash, instr->regions[i], applied);
        for (int i = 0; i < instr->applied_count; i++) {
            uint64_t *known = map_get(applied, &instr->applied[i], sizeof(struct region *));
            if (!known) {
                known = NEW(applied->arena, uint64_t, 1);
                *known = mix_region(0, instr->applied[i], applied);
                *map_slot(applied, &instr->applied[i], sizeof(struct region *)) = known;
            }
            hash = mix(hash, *known);
        }
    }
    return hash;
}

const char *graph_fingerprint(struct arena *arena, struct arena *scratch, const struct graph *graph)
{
    return arena_printf(arena, "%016" PRIx64, mix_region(0, graph->entry, &(struct map){.arena = scratch}));
}
