#include "shardplan/cost/mfu.h"

#include "shardplan/cost/rate.h"
#include "shardplan/plan/plan.h"
#include "shardplan/sharding/split.h"

static double op_seconds(const struct setup *setup, const struct instr *instr)
{
    static const struct split WHOLE;
    if (instr->is_recomputed)
        return 0;
    /* A shard_map is the code of one device, so all of its FLOPs are each device's own. */
    if (instr->op == OP_MANUAL)
        return peak_rate_seconds(setup->bodies[instr->id]->setup) * mesh_devices(setup->mesh);
    if (!instr_has(instr, TRAIT_MULTIPLIES))
        return 0;
    double flops = split_flops(setup->mesh, catalog_rule(setup->catalog, instr), &WHOLE);
    return flops / peak_flops(setup->mesh->profile, instr) / mesh_devices(setup->mesh);
}

static double region_seconds(const struct setup *setup, const struct region *region)
{
    double seconds = 0;
    EACH (at, region->instrs) {
        const struct instr *instr = *at;
        double within = 0;
        for (int i = 0; i < instr->region_count; i++) {
            double part = region_seconds(setup, instr->regions[i]);
            within = instr->op == OP_CONDITIONAL ? MAX(within, part) : within + part;
        }
        seconds += within + (double)setup->trips[region->id] * op_seconds(setup, instr);
    }
    return seconds;
}

double peak_rate_seconds(const struct setup *setup)
{
    return region_seconds(setup, setup->graph->entry);
}
