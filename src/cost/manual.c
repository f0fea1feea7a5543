#include "shardplan/cost/manual.h"

#include <math.h>

#include "shardplan/analysis/trips.h"
#include "shardplan/cost/rate.h"
#include "shardplan/sharding/split.h"

struct tally {
    struct arena *arena;
    const struct mesh *mesh;
    double flops, compute_seconds;
    VEC(struct step) steps;
};

static const struct {
    enum op op;
    enum collective collective;
} collectives[] = {
    {OP_ALL_REDUCE, COLLECTIVE_ALL_REDUCE},         {OP_ALL_GATHER, COLLECTIVE_ALL_GATHER},
    {OP_REDUCE_SCATTER, COLLECTIVE_REDUCE_SCATTER}, {OP_ALL_TO_ALL, COLLECTIVE_ALL_TO_ALL},
    {OP_COLLECTIVE_PERMUTE, COLLECTIVE_PERMUTE},
};

static unsigned axes_apart(const struct mesh *mesh, int64_t a, int64_t b)
{
    unsigned axes = 0;
    for (int axis = mesh->rank - 1; axis >= 0; axis--) {
        int size = mesh->axes[axis].size;
        axes |= (unsigned)(a % size != b % size) << axis;
        a /= size;
        b /= size;
    }
    return axes;
}

static unsigned axes_crossed(const struct mesh *mesh, const struct instr *instr)
{
    struct ints group = attr_ints(instr, ATTR_GROUP);
    unsigned axes = group.count ? 0 : mesh_split_axes(mesh);
    for (int i = 1; i < group.count; i += instr->op == OP_COLLECTIVE_PERMUTE ? 2 : 1)
        axes |= axes_apart(mesh, group.at[i - 1], group.at[i]);
    return axes;
}

static void add_collective(struct tally *tally, const struct instr *instr, enum collective collective,
                           double trips)
{
    unsigned axes = axes_crossed(tally->mesh, instr);
    double in = 0, out = 0;
    for (int i = 0; i < instr->operand_count; i++)
        in += (double)shape_bytes(instr->operands[i]->shape);
    for (int i = 0; i < instr->result_count; i++)
        out += (double)shape_bytes(instr->results[i].shape);
    double payload = fmin(fmax(in, out), (double)MAX_ARRAY_BYTES);
    if (axes)
        PUSH(tally->arena, tally->steps,
             (struct step){.collective = collective,
                           .axes = axes,
                           .payload = (int64_t)fmin(payload * trips, (double)MAX_ARRAY_BYTES),
                           .seconds =
                               trips * collective_seconds(tally->mesh, collective, axes, (int64_t)payload)});
}

static void add_product(struct tally *tally, const struct instr *instr, double trips)
{
    struct rule rule = rule_of(tally->arena, instr);
    const struct profile *profile = tally->mesh->profile;
    struct arithmetic local = {0};
    local.flops = split_flops(tally->mesh, &rule, &(struct split){0});
    for (int i = 0; i < instr->operand_count; i++)
        local.operand_elements += (double)shape_elements(instr->operands[i]->shape);
    for (int i = 0; i < instr->result_count; i++)
        local.result_elements += (double)shape_elements(instr->results[i].shape);
    tally->flops += trips * local.flops;
    tally->compute_seconds += trips * (profile->launch_seconds + arithmetic_seconds(profile, &rule, local));
}

static void add_region(struct tally *tally, const struct region *region, double trips)
{
    EACH (at, region->instrs) {
        const struct instr *instr = *at;
        if (op_has(instr->op, TRAIT_MULTIPLIES))
            add_product(tally, instr, trips);
        for (int i = 0; i < COUNT(collectives); i++)
            if (instr->op == collectives[i].op)
                add_collective(tally, instr, collectives[i].collective, trips);
        if (instr->op == OP_MANUAL)
            add_region(tally, instr->applied[0], trips);
        double each =
            instr->op == OP_WHILE ? (double)loop_trips(instr).count : 1.0 / MAX(instr->region_count, 1);
        for (int i = 0; i < instr->region_count; i++)
            add_region(tally, instr->regions[i], fmin(trips * each, MOST_TRIPS));
    }
}

struct instr_cost manual_cost(struct arena *arena, const struct mesh *mesh, const struct instr *manual)
{
    struct tally tally = {.arena = arena, .mesh = mesh};
    add_region(&tally, manual->applied[0], 1);
    return (struct instr_cost){.compute_seconds = tally.compute_seconds,
                               .flops = tally.flops,
                               .steps = {tally.steps.at, tally.steps.count}};
}
