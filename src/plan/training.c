#include "shardplan/plan/training.h"

#include <inttypes.h>

#include "shardplan/analysis/batch.h"

static bool name_batch_inputs(const struct setup *setup, bool *named, struct diag *diag)
{
    const struct region *entry = setup->graph->entry;
    EACH (glob, setup->options->batch_inputs) {
        bool any = false;
        for (int i = 0; i < entry->parameter_count; i++)
            if (region_parameter(entry, i)->shape.rank > 0 &&
                value_matches(*glob, region_parameter(entry, i), true))
                any = named[i] = true;
        if (!any)
            return diag_error(diag, (struct place){.file = "--batch-input"},
                              "'%s' matches no array parameter", *glob) ||
                   diag_hint(diag,
                             "a plan's \"inputs\" lists their names and labels; only * and ? are special");
    }
    return true;
}

static bool has_role(const struct setup *setup, enum role role)
{
    for (int id = 0; id < setup->graph->values.count; id++)
        if (setup->roles[id] == role)
            return true;
    return false;
}

static bool splits_evenly(const struct mesh *mesh, unsigned axes, struct shape shape)
{
    for (int axis = 0; axis < mesh->rank; axis++)
        for (int d = 0; d < shape.rank && axes >> axis & 1; d++)
            if (shape.size[d] % mesh->axes[axis].size == 0)
                return true;
    return false;
}

/* A few small arrays that do not divide are usual, and harmless. */
static bool zero_can_split_most(const struct setup *setup)
{
    const struct region *entry = setup->graph->entry;
    unsigned axes = mesh_split_axes(setup->mesh), batch_axes = axes & setup->options->batch_axes;
    double surplus = 0;
    for (int i = 0; i < entry->parameter_count && axes; i++) {
        const struct value *input = region_parameter(entry, i);
        if (setup->roles[input->id] != ROLE_NONE && setup->roles[input->id] != ROLE_CACHE)
            surplus += (splits_evenly(setup->mesh, batch_axes ? batch_axes : axes, input->shape) ? 1 : -1) *
                       (double)shape_bytes(input->shape);
    }
    return surplus >= 0;
}

/* An option that finds nothing to act on would otherwise pass in silence. */
static void warn_of_idle_options(const struct setup *setup, struct diag *diag)
{
    const struct options *options = setup->options;
    const struct region *entry = setup->graph->entry;
    bool has_batch = false;
    for (int i = 0; i < entry->parameter_count && options->batch_axes; i++) {
        const struct value *input = region_parameter(entry, i);
        int dimension = setup->batch_dimension[input->id];
        int devices = mesh_group_size(setup->mesh, options->batch_axes);
        has_batch |= dimension >= 0;
        if (dimension >= 0 && input->shape.size[dimension] % devices && !options->uneven_io)
            diag_warn(diag, "uneven-batch", input->name,
                      "the batch of '%s' (%" PRId64
                      ") does not divide by %d, so it arrives unsplit (--uneven-io allows it)",
                      input->name, input->shape.size[dimension], devices);
    }
    if (options->batch_axes && !has_batch)
        diag_warn(diag, "no-batch", NULL, "--batch-axis found no batch (--batch-input names it)");
    if (options->zero == 1 && !has_role(setup, ROLE_OPTIMIZER_STATE))
        diag_warn(diag, "no-optimizer-state", NULL,
                  "--zero 1 found no optimizer state, such as momentum (--zero 2 splits gradients)");
    if (options->zero && !options->uneven_io && !zero_can_split_most(setup))
        diag_warn(diag, "uneven-zero", NULL,
                  "most of what --zero should split does not divide by the devices, and stays whole "
                  "(--uneven-io allows it)");
    if ((options->zero == 2 || options->micro_batches > 1) && !has_role(setup, ROLE_GRADIENT))
        diag_warn(diag, "no-gradient", NULL,
                  "%s found no gradient (--batch-input names the batch that they sum over)",
                  options->zero == 2 ? "--zero 2" : "--micro-batches");
}

bool find_roles(struct arena *arena, struct setup *setup, const struct rule *const *rules, struct diag *diag)
{
    const struct graph *graph = setup->graph;
    bool *named = setup->options->batch_inputs.count ? NEW(arena, bool, graph->entry->parameter_count) : NULL;
    if (named && !name_batch_inputs(setup, named, diag))
        return false;
    struct batch batch = batch_analyse(arena, graph, rules, setup->cloning, named);
    setup->batch_dimension = batch.dimension;
    setup->roles = roles_analyse(arena, graph, batch.rows);
    warn_of_idle_options(setup, diag);
    return true;
}
