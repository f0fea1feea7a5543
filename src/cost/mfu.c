#include "shardplan/cost/mfu.h"

#include "shardplan/cost/manual.h"
#include "shardplan/cost/rate.h"
#include "shardplan/sharding/split.h"

/* A shard_map is the code of one device, so all of its FLOPs are each device's own. */
static double manual_seconds(const struct mesh *mesh, const struct instr *manual)
{
    struct profile peaks = *mesh->profile;
    peaks.efficiency = (struct efficiency){.products = peaks.efficiency.products > 0};
    peaks.half_rate_side = peaks.half_rate_depth = 0;
    peaks.launch_seconds = peaks.memory_bandwidth = 0;
    struct mesh ideal = *mesh;
    ideal.profile = &peaks;
    struct arena *scratch = arena_new();
    double seconds = manual_cost(scratch, &ideal, manual).compute_seconds;
    arena_free(scratch);
    return seconds;
}

static double op_seconds(const struct setup *setup, const struct instr *instr)
{
    static const struct split WHOLE;
    if (instr->is_recomputed)
        return 0;
    if (instr->op == OP_MANUAL)
        return manual_seconds(setup->mesh, instr);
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
