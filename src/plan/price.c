#include "shardplan/plan/price.h"

#include <math.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/base/map.h"

static bool moves_bytes(const struct setup *setup, const struct instr *instr)
{
    return setup->mesh->profile->memory_bandwidth > 0 && instr->op != OP_PARAMETER &&
           instr->result_count > 0 && setup->making[instr->id] == MADE_ONCE &&
           setup->storage[instr->results[0].id] != STORAGE_VIEW;
}

static bool updates_in_place(const struct instr *instr)
{
    return instr->op == OP_DYNAMIC_UPDATE_SLICE;
}

static bool reads(const struct setup *setup, const struct instr *instr, int operand)
{
    const struct value *value = instr->operands[operand];
    bool repeated = operand > 0 && value == instr->operands[operand - 1];
    return setup->in_memory[value->id] && !is_scalar(value) && !repeated &&
           !(updates_in_place(instr) && operand == 0);
}

static bool writes(const struct setup *setup, const struct instr *instr, int result)
{
    return setup->in_memory[instr->results[result].id] && !is_scalar(&instr->results[result]);
}

uint64_t traffic_pattern(const struct setup *setup, const struct instr *instr)
{
    if (!moves_bytes(setup, instr))
        return 0;
    uint64_t pattern = 1;
    for (int i = 0; i < instr->operand_count + instr->result_count; i++) {
        bool moves = i < instr->operand_count ? reads(setup, instr, i)
                                              : writes(setup, instr, i - instr->operand_count);
        pattern = hash_bytes(pattern, &moves, sizeof moves);
    }
    return pattern;
}

static double traffic_bytes(const struct setup *setup, const struct instr *instr,
                            const struct strategy *strategy)
{
    const struct mesh *mesh = setup->mesh;
    bool picks = instr->op == OP_SLICE || instr->op == OP_DYNAMIC_SLICE || instr->op == OP_GATHER;
    double bytes = 0;
    for (int i = 0; i < instr->operand_count; i++) {
        if (!reads(setup, instr, i))
            continue;
        int64_t read = shard_bytes(mesh, instr->operands[i]->shape, strategy->operands[i]);
        bytes += (double)(picks ? MIN(read, shard_bytes(mesh, instr->results[0].shape, strategy->results[0]))
                                : read);
    }
    if (updates_in_place(instr))
        return bytes + (double)shard_bytes(mesh, instr->operands[1]->shape, strategy->operands[1]);
    for (int i = 0; i < instr->result_count; i++)
        if (writes(setup, instr, i))
            bytes += (double)MAX(shard_bytes(mesh, instr->results[i].shape, strategy->results[i]),
                                 scratch_bytes(strategy));
    return bytes;
}

double compute_seconds(const struct setup *setup, const struct instr *instr, const struct strategy *strategy)
{
    const struct profile *profile = setup->mesh->profile;
    double arithmetic = strategy->flops > 0
                            ? strategy->flops / profile_flops(profile, instr->operands[0]->shape.type->name)
                            : 0;
    if (!moves_bytes(setup, instr))
        return arithmetic;
    return fmax(arithmetic, traffic_bytes(setup, instr, strategy) / profile->memory_bandwidth);
}

int64_t scratch_bytes(const struct strategy *strategy)
{
    int64_t bytes = 0;
    EACH (step, strategy->steps)
        if (step->collective == COLLECTIVE_REDUCE_SCATTER)
            bytes = MAX(bytes, step->payload);
    return bytes;
}

double communication_share(const struct setup *setup, const struct value *value)
{
    enum role role = setup->roles[slot_of(value)->id];
    return role == ROLE_GRADIENT || role == ROLE_UPDATE ? 1.0 / setup->options->micro_batches : 1;
}
