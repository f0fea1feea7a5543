#include "shardplan/plan/body.h"

#include <math.h>
#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/ops/config.h"
#include "shardplan/ops/kernel.h"
#include "shardplan/plan/lower.h"
#include "shardplan/transform/copy.h"

static const struct {
    enum op op;
    enum collective collective;
} collectives[] = {
    {OP_ALL_REDUCE, COLLECTIVE_ALL_REDUCE},         {OP_ALL_GATHER, COLLECTIVE_ALL_GATHER},
    {OP_REDUCE_SCATTER, COLLECTIVE_REDUCE_SCATTER}, {OP_ALL_TO_ALL, COLLECTIVE_ALL_TO_ALL},
    {OP_COLLECTIVE_PERMUTE, COLLECTIVE_PERMUTE},    {OP_RAGGED_ALL_TO_ALL, COLLECTIVE_ALL_TO_ALL},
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

static unsigned axes_crossed(struct arena *arena, const struct mesh *mesh, const struct instr *instr)
{
    struct ints group = instr->op == OP_CUSTOM_CALL ? config_list(arena, config_of(instr), "replica_groups")
                                                    : attr_ints(instr, ATTR_GROUP);
    unsigned axes = group.count ? 0 : mesh_split_axes(mesh);
    for (int i = 1; i < group.count; i += instr->op == OP_COLLECTIVE_PERMUTE ? 2 : 1)
        axes |= axes_apart(mesh, group.at[i - 1], group.at[i]);
    return axes;
}

/* A ragged exchange sends at most all of its first operand, and is priced as if it did, in equal parts. */
static int64_t payload_of(const struct instr *instr, enum op op)
{
    if (op == OP_RAGGED_ALL_TO_ALL)
        return shape_bytes(instr->operands[0]->shape);
    double in = 0, out = 0;
    for (int i = 0; i < instr->operand_count; i++)
        in += (double)shape_bytes(instr->operands[i]->shape);
    for (int i = 0; i < instr->result_count; i++)
        out += (double)shape_bytes(instr->results[i].shape);
    return (int64_t)fmin(fmax(in, out), (double)MAX_ARRAY_BYTES);
}

bool written_collective(struct arena *arena, const struct mesh *mesh, const struct instr *instr,
                        struct steps *steps)
{
    const struct kernel *kernel = kernel_of(instr);
    enum op op = kernel && kernel->is_ragged_all_to_all ? OP_RAGGED_ALL_TO_ALL : instr->op;
    for (int i = 0; i < COUNT(collectives); i++) {
        if (op != collectives[i].op)
            continue;
        struct step step = {collectives[i].collective, axes_crossed(arena, mesh, instr),
                            .payload = payload_of(instr, op)};
        step.seconds = collective_seconds(mesh, step.collective, step.axes, step.payload);
        *steps = (struct steps){COPY(arena, struct step, &step, 1), step.axes != 0};
        return true;
    }
    return false;
}

/* Of the user's options, only rules and the count for loops of unknown length reach into a body. */
static const struct options *body_options(struct arena *arena, const struct options *outer)
{
    struct options options = options_default();
    options.ignore_shardings = true;
    /* Its collectives stay where the user put them. */
    options.has_overlap = true;
    options.bindings.rules = outer->bindings.rules;
    EACH (request, outer->trips)
        if (!request->match)
            PUSH(arena, options.trips, *request);
    return COPY(arena, struct options, &options, 1);
}

static bool is_warned(const struct diag *diag, const struct warning *warning)
{
    EACH (earlier, diag->warnings)
        if (strcmp(earlier->message, warning->message) == 0)
            return true;
    return false;
}

static const struct plan *plan_body(struct arena *arena, const struct setup *outer, const struct region *body,
                                    struct diag *diag)
{
    struct diag inner = {.arena = diag->arena};
    struct setup *setup = setup_new(arena, graph_of_applied(arena, outer->graph, body), outer->mesh,
                                    body_options(arena, outer->options), &inner);
    if (!setup) {
        diag_take_error(diag, &inner);
        return NULL;
    }
    /* Nothing is split here, so no rule is missed. */
    EACH (warning, inner.warnings)
        if (strcmp(warning->code, "no-rule") != 0 && strcmp(warning->code, "unused-rule") != 0 &&
            !is_warned(diag, warning))
            PUSH(diag->arena, diag->warnings, *warning);
    setup->is_per_device = true;
    struct assignment whole = assignment_new(arena, setup->graph);
    return plan_lower(arena, setup, &whole);
}

bool plan_bodies(struct arena *arena, struct setup *setup, struct diag *diag)
{
    const struct plan **bodies = NEW(arena, const struct plan *, setup->graph->instrs.count);
    struct map by_region = {.arena = arena};
    setup->bodies = bodies;
    EACH (at, setup->graph->instrs) {
        const struct instr *instr = *at;
        if (instr->op != OP_MANUAL)
            continue;
        void **slot = map_slot(&by_region, instr->applied, sizeof(struct region *));
        if (!*slot)
            *slot = (void *)plan_body(arena, setup, instr->applied[0], diag);
        bodies[instr->id] = *slot;
        if (!*slot)
            return false;
    }
    return true;
}
