/* Compares meshes and budgets. */
#include "shardplan/search/sweep.h"

#include <math.h>
#include <string.h>

#include "shardplan/base/map.h"

/* Past this ratio even steps would skip the small budgets, where the plans differ most. */
enum { WIDEST_EVEN_RANGE = 16 };
enum { LAYOUTS_SHOWN = 8 };

struct divisors {
    int *at;
    int count, capacity;
};

/* Puts an axis of each size in turn after those that `shape` has. */
static void add_products(struct arena *arena, struct mesh_shapes *shapes, struct mesh_shape shape, int rank,
                         int devices, struct divisors sizes)
{
    if (shape.rank == rank) {
        if (devices == 1)
            PUSH(arena, *shapes, shape);
        return;
    }
    shape.rank++;
    EACH (size, sizes) {
        shape.size[shape.rank - 1] = *size;
        if (devices % *size == 0)
            add_products(arena, shapes, shape, rank, devices / *size, sizes);
    }
}

void mesh_shapes_add(struct arena *arena, struct mesh_shapes *shapes, int devices, int rank, int least)
{
    struct divisors sizes = {0};
    for (int size = least; size <= devices; size++)
        if (devices % size == 0)
            PUSH(arena, sizes, size);
    add_products(arena, shapes, (struct mesh_shape){0}, rank, devices, sizes);
}

int64_t *budgets_between(struct arena *arena, int64_t least, int64_t most, int count)
{
    int64_t *budgets = NEW(arena, int64_t, count);
    double low = (double)least, high = (double)most;
    bool by_factors = low > 0 && high > WIDEST_EVEN_RANGE * low;
    for (int i = 0; i + 1 < count; i++)
        budgets[i] = llround(by_factors ? low * pow(high / low, (double)i / (count - 1))
                                        : low + (high - low) * i / (count - 1));
    budgets[count - 1] = most;
    return budgets;
}

/* The bound stays the trial's own: one from a smaller budget proves nothing here. */
static void take_plan(struct trial *trial, const struct trial *smaller)
{
    struct outcome merged = {.has_bound = trial_has_plan(trial) && trial->solver.has_bound,
                             .lower_bound_seconds =
                                 MIN(trial->solver.lower_bound_seconds, smaller->solver.objective_seconds),
                             .evaluation.cost.objective_seconds = smaller->solver.objective_seconds};
    trial->diag = smaller->diag;
    trial->cost = smaller->cost;
    trial->description = smaller->description;
    trial->solver = outcome_solver(&merged, trial->options.solver);
}

static void pass_on_warnings(struct arena *arena, struct trials trials, struct diag *diag)
{
    struct map seen = {.arena = arena};
    EACH (trial, trials) {
        EACH (warning, trial->diag.warnings) {
            /* The result says for each trial whether it fits. */
            if (strcmp(warning->code, "does-not-fit") != 0 && !map_find(&seen, warning->message))
                diag_warn(diag, warning->code, warning->value, "%s", warning->message);
            map_put(&seen, warning->message, warning);
        }
    }
}

/* Bad input that no mesh gets past, such as a pin that matches nothing, is the sweep's own error. */
static bool some_trial_ran(struct trials trials, struct diag *diag)
{
    EACH (trial, trials)
        if (trial->diag.status != STATUS_BAD_INPUT)
            return true;
    return diag_take_error(diag, &trials.at[trials.count - 1].diag);
}

int trial_devices(const struct trial *trial)
{
    return mesh_devices(trial->mesh) * MAX(trial->mesh->stages.size, 1);
}

static void find_best(struct sweep *sweep)
{
    bool counts_differ = false;
    EACH (trial, sweep->trials) {
        counts_differ |= trial_devices(trial) != trial_devices(sweep->trials.at);
        if (!trial_has_plan(trial) || !trial->cost.fits)
            continue;
        if (!sweep->best || trial_is_better(trial, sweep->best))
            sweep->best = trial;
        if (!sweep->fewest ||
            (trial_devices(trial) == trial_devices(sweep->fewest) && trial_is_better(trial, sweep->fewest)))
            sweep->fewest = trial;
    }
    if (!counts_differ)
        sweep->fewest = NULL;
}

bool sweep_run(struct arena *arena, const struct graph *graph, struct trials trials,
               struct describer describer, const struct trial_settings *settings, struct sweep *sweep,
               struct diag *diag)
{
    if (!trials_run(arena, graph, trials, describer, settings, diag) || !some_trial_ran(trials, diag))
        return false;
    pass_on_warnings(arena, trials, diag);
    *sweep = (struct sweep){.name = graph->name, .trials = trials};
    EACH (trial, trials) {
        const struct trial *smaller = trial > trials.at && trial[-1].mesh == trial->mesh ? trial - 1 : NULL;
        if (smaller && trial_has_plan(smaller) && smaller->cost.fits &&
            (trial_is_better(smaller, trial) || smaller->cost.total_seconds < trial->cost.total_seconds))
            take_plan(trial, smaller);
    }
    find_best(sweep);
    return true;
}

static bool compare_layouts(struct arena *arena, struct layout_request request, struct sweep *sweep,
                            struct diag *diag)
{
    struct layout_ranking ranking;
    request.least_priced = LAYOUTS_SHOWN;
    if (!rank_layouts(arena, &request, &ranking, diag))
        return false;
    sweep->considered = ranking.considered;
    PUSH(arena, sweep->trials, *ranking.best);
    if (ranking.best_layout)
        sweep->trials.at->options.model.layout = (struct model_layout){0};
    EACH (trial, ranking.trials)
        PUSH(arena, sweep->trials, *trial);
    sweep->best = ranking.best_layout ? sweep->trials.at : NULL;
    sweep->best_layout = ranking.best_layout ? sweep->trials.at + 1 : NULL;
    return true;
}

/* A number of devices that no layout suits is one row that says so. */
static bool add_fastest(struct arena *arena, struct layout_request request, struct sweep *sweep,
                        struct diag *diag)
{
    struct arena *plans = arena_new();
    struct layout_ranking ranking;
    struct trial trial = {.options = *request.options, .diag = {.arena = arena}};
    request.plans_freely = false;
    request.outcome_arena = plans;
    if (rank_layouts(arena, &request, &ranking, &trial.diag))
        trial = *ranking.best;
    else
        trial.mesh = COPY(arena, struct mesh,
                          (&(struct mesh){.rank = 1,
                                          .axes = {{.name = "x", .size = request.devices}},
                                          .profile = request.profile}),
                          1);
    arena_free(plans);
    PUSH(arena, sweep->trials, trial);
    return trial.diag.status != STATUS_FAULT || diag_take_error(diag, &trial.diag);
}

bool sweep_layouts(struct arena *arena, const struct layout_request *request, struct sweep_range range,
                   struct sweep *sweep, struct diag *diag)
{
    bool is_one = range.devices.count == 1 && range.budgets.count <= 1;
    *sweep = (struct sweep){.name = request->config->type->name, .config = request->config};
    EACH (devices, range.devices) {
        for (int i = 0; i < MAX(range.budgets.count, 1); i++) {
            struct layout_request each = *request;
            struct options *options = COPY(arena, struct options, request->options, 1);
            options->budget = range.budgets.count ? range.budgets.at[i] : options->budget;
            options->budget_is_soft &= !range.budgets.count;
            each.options = options;
            each.devices = (int)*devices;
            if (!(is_one ? compare_layouts : add_fastest)(arena, each, sweep, diag))
                return false;
        }
    }
    pass_on_warnings(arena, sweep->trials, diag);
    if (!is_one) {
        find_best(sweep);
        sweep->best_layout = sweep->fewest ? sweep->fewest : sweep->best;
    }
    return some_trial_ran(sweep->trials, diag);
}
