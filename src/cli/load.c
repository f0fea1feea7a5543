/* Turns a run's files and flags into a graph, a mesh and options. */
#include "shardplan/cli/load.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "shardplan/base/clock.h"
#include "shardplan/cli/flag.h"
#include "shardplan/cli/stored.h"
#include "shardplan/mesh/build.h"
#include "shardplan/read/options.h"
#include "shardplan/read/settings.h"
#include "shardplan/report/like.h"

enum { MOST_THREADS = 1024 };

/* Whoever sets a time limit wants the time used. */
static const double GAP_UNDER_TIME_LIMIT = 1e-6;

/* Frameworks declare a dozen axes and leave most at size 1, so those may be left out. */
static const struct graph_axis *program_axes(struct run *run, const struct graph *graph, bool all, int *count)
{
    struct graph_axis *axes = NEW(run->arena, struct graph_axis, graph->mesh.count);
    *count = 0;
    EACH (axis, graph->mesh)
        if (all || axis->size > 1)
            axes[(*count)++] = *axis;
    return axes;
}

/* Names the unnamed axes after the program's, if the two meshes have one shape. */
static bool take_graph_names(struct run *run, const struct graph *graph, struct mesh *mesh)
{
    int count;
    const struct graph_axis *own = program_axes(run, graph, graph->mesh.count == mesh->rank, &count);
    bool same = count == mesh->rank;
    for (int axis = 0; same && axis < count; axis++)
        same = mesh->axes[axis].size == own[axis].size;
    struct mesh named = {0};
    for (int axis = 0; axis < mesh->rank; axis++) {
        const char *name = mesh->axes[axis].name;
        if (same && !name && mesh_find_axis(mesh, own[axis].name) < 0)
            name = own[axis].name;
        if (!mesh_add_axis(&named, name, mesh->axes[axis].size, flag_place(run, "mesh"), run->diag))
            return false;
    }
    *mesh = named;
    return true;
}

bool load_mesh_links(struct run *run, const struct graph *graph, const struct profile *profile,
                     struct mesh *mesh)
{
    const char *ids = flag_value(run, "device-ids");
    if (ids && mesh->stages.name)
        return diag_error(run->diag, flag_place(run, "device-ids"),
                          "the stages of a pipeline take their devices in order") ||
               diag_hint(run->diag, "leave out --device-ids or --pipeline-axis");
    if (!mesh->stages.name && !take_graph_names(run, graph, mesh))
        return false;
    if (ids && !mesh_parse_device_ids(run->arena, ids, flag_place(run, "device-ids"), mesh, run->diag))
        return false;
    return mesh_connect(mesh, profile, flag_place(run, "mesh"), run->diag);
}

static bool load_axes(struct run *run, const struct graph *graph, const struct profile *profile,
                      struct mesh *mesh)
{
    struct place place = flag_place(run, "mesh");
    if (flag_given(run, "layout"))
        return load_layout_axes(run, mesh);
    if (flag_given(run, "mesh"))
        return mesh_parse(run->arena, flag_value(run, "mesh"), place, mesh, run->diag);
    EACH (axis, profile->axes)
        if (!mesh_add_axis(mesh, axis->name, axis->size, place, run->diag))
            return false;
    if (mesh_written_rank(mesh))
        return true;
    int count;
    const struct graph_axis *own = program_axes(run, graph, graph->mesh.count <= MAX_SPLIT_AXES, &count);
    for (int axis = 0; axis < count; axis++)
        if (!mesh_add_axis(mesh, own[axis].name, own[axis].size, place, run->diag))
            return false;
    return mesh_written_rank(mesh) ||
           diag_error(run->diag, place, "no mesh is given, and neither the profile nor the graph has one") ||
           diag_hint(run->diag, "add one like --mesh 2x4, or --mesh data=2,model=4");
}

const struct mesh *load_mesh(struct run *run, const struct graph *graph, const struct profile *profile)
{
    struct mesh *mesh = NEW(run->arena, struct mesh, 1);
    mesh->stages.name = flag_value(run, "pipeline-axis");
    return load_axes(run, graph, profile, mesh) && load_mesh_links(run, graph, profile, mesh) ? mesh : NULL;
}

static bool apply_flag(struct run *run, const struct given_flag *given, const struct mesh *mesh,
                       struct options *options)
{
    const char *name = given->flag->name;
    if (strcmp(name, "pins") == 0) {
        struct source source;
        return file_read(run->arena, given->value, &source, run->diag) &&
               read_pins(run->arena, &source, options, run->diag);
    }
    const struct option_info *option = option_find(name);
    struct option_input input = {run->arena, options, mesh, given->value, flag_place(run, name), run->diag};
    return !option || option_set(option, &input);
}

bool load_option_flags(struct run *run, const struct mesh *mesh, struct options *options)
{
    EACH (given, run->flags)
        if (!apply_flag(run, given, mesh, options))
            return false;
    return true;
}

/* With --devices the mesh is still open, and a layout may say pp=1. */
static bool settle_pipeline_flags(struct run *run, const struct mesh *mesh, struct options *options)
{
    static const char *const names[] = {"schedule", "chunks", "cuts"};
    options->accumulate = mesh->stages.name ? ACCUMULATE_AUTO : options->accumulate;
    options->schedule = flag_given(run, "chunks") ? SCHEDULE_INTERLEAVED : options->schedule;
    for (int i = 0; i < COUNT(names) && !mesh->stages.name; i++)
        if (flag_given(run, names[i]) && !flag_given(run, "devices") && !flag_given(run, "layout"))
            return diag_error(run->diag, flag_place(run, names[i]), "this option is for a pipeline") ||
                   diag_hint(
                       run->diag,
                       "name the axis of its stages, as in --mesh stage=4,data=8 --pipeline-axis stage");
    return true;
}

struct options *load_options(struct run *run, const struct graph *graph, const struct mesh *mesh)
{
    struct options *options = NEW(run->arena, struct options, 1);
    *options = options_default();
    if (mesh && mesh->profile->memory) {
        options->budget = mesh->profile->memory;
        options->budget_is_soft = !flag_given(run, "profile") && !flag_given(run, "memory-budget");
    }
    if (flag_given(run, "time-limit"))
        options->gap = GAP_UNDER_TIME_LIMIT;
    if (mesh && !settle_pipeline_flags(run, mesh, options))
        return NULL;
    if (!load_option_flags(run, mesh, options) ||
        (graph && graph->model && !settle_model_options(run, graph->model->config, options)))
        return NULL;
    if (flag_given(run, "time-limit") && options->time_limit == 0) {
        diag_error(run->diag, flag_place(run, "time-limit"), "the limit must be above 0");
        diag_hint(run->diag, "leave it out for no limit, or give --effort 0 for the first plan found");
        return NULL;
    }
    return options;
}

static bool load_like(struct run *run, const struct graph *graph, const struct mesh *mesh,
                      struct options *options)
{
    if (!flag_given(run, "like"))
        return true;
    const struct report *other = load_report(run, flag_value(run, "like"));
    if (run->diag->status == STATUS_NO) /* nobody asked whether that plan is valid */
        run->diag->status = STATUS_BAD_INPUT;
    return other && pin_like(run->arena, graph, mesh, other, options, run->diag);
}

struct setup *load_setup(struct run *run)
{
    const struct profile *profile = load_profile(run);
    struct graph *graph = profile ? load_graph(run, run->operands.at[0]) : NULL;
    const struct mesh *mesh = graph ? load_mesh(run, graph, profile) : NULL;
    struct options *options = mesh ? load_options(run, graph, mesh) : NULL;
    return options && load_like(run, graph, mesh, options)
               ? setup_new(run->arena, graph, mesh, options, run->diag)
               : NULL;
}

static void show_progress(void *context, double cost, double bound)
{
    struct run *run = context;
    double elapsed = clock_seconds() - run->started;
    if (isfinite(cost))
        run_progress(run, "%.1f s: best step %.4g ms, bound %.4g ms", elapsed, cost * 1e3, bound * 1e3);
    else
        run_progress(run, "%.1f s: nothing fits yet, bound %.4g ms", elapsed, bound * 1e3);
}

bool load_search_settings(struct run *run, struct search_settings *settings)
{
    const char *text = flag_value(run, "threads");
    int64_t threads = sysconf(_SC_NPROCESSORS_ONLN);
    if (text && !count_parse(text, 1, MOST_THREADS, flag_place(run, "threads"), &threads, run->diag))
        return false;
    *settings = (struct search_settings){
        .threads = (int)MAX(threads, 1), .started = run->started, .progress = show_progress, .context = run};
    return true;
}

static void show_trials(void *run, int done, int count)
{
    run_progress(run, "%d of %d plans made", done, count);
}

struct trial_settings load_trial_settings(const struct search_settings *settings)
{
    return (struct trial_settings){settings->threads, show_trials, settings->context};
}
