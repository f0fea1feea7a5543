/* shardplan sweep: compare the meshes of a number of devices, a range of budgets, or both. */
#include <stdlib.h>
#include <string.h>

#include "shardplan/base/units.h"
#include "shardplan/cli/command.h"
#include "shardplan/cli/load.h"
#include "shardplan/mesh/build.h"
#include "shardplan/read/options.h"
#include "shardplan/write/overview.h"
#include "shardplan/write/trials.h"

enum { USUAL_AXES = 2, USUAL_POINTS = 10, MOST_TRIALS = 1000 };

/* None where the options' own budget holds. */
struct budgets {
    int64_t *at;
    int count, capacity;
};

struct meshes {
    const struct mesh **at;
    int count, capacity;
};

static bool count_flag(struct run *run, const char *name, int64_t least, int64_t most, int64_t *value)
{
    return !flag_given(run, name) ||
           count_parse(flag_value(run, name), least, most, flag_place(run, name), value, run->diag);
}

static bool parse_budget(struct run *run, const char *text, size_t length, int64_t *budget)
{
    struct options options = options_default();
    struct option_input input = {
        run->arena, &options, NULL, arena_strndup(run->arena, text, length), flag_place(run, "memory-budget"),
        run->diag};
    bool parsed = option_set(option_find("memory-budget"), &input);
    *budget = options.budget;
    return parsed;
}

static bool parse_range(struct run *run, const char *text, const char *dots, struct budgets *budgets)
{
    int64_t least, most, points = USUAL_POINTS;
    if (!parse_budget(run, text, (size_t)(dots - text), &least) ||
        !parse_budget(run, dots + 2, strlen(dots + 2), &most) ||
        !count_flag(run, "points", 2, MOST_TRIALS, &points))
        return false;
    bool lacks_unit = strspn(text, "0123456789. ") > (size_t)(dots - text) && strpbrk(dots, "BbKkMmGgTt");
    if (least == NO_BUDGET || least >= most || lacks_unit)
        return diag_error(run->diag, flag_place(run, "memory-budget"),
                          "'%s' is no range from a smaller size to a larger one", text) ||
               diag_hint(run->diag, "write it like 8GiB..80GiB, with a unit at each end");
    *budgets =
        (struct budgets){budgets_between(run->arena, least, most, (int)points), (int)points, (int)points};
    return true;
}

/* No budget is the largest. */
static int rising(const void *left, const void *right)
{
    uint64_t a = (uint64_t) * (const int64_t *)left, b = (uint64_t) * (const int64_t *)right;
    return (a > b) - (a < b);
}

/* budgets := size ".." size | size {"," size}; a comma after a digit is part of a number. */
static bool load_budgets(struct run *run, struct budgets *budgets)
{
    const char *text = flag_take(run, "memory-budget");
    if (text && strstr(text, ".."))
        return parse_range(run, text, strstr(text, ".."), budgets);
    while (text) {
        const char *comma = strchr(text, ',');
        while (comma && comma > text && strchr("0123456789", comma[-1]))
            comma = strchr(comma + 1, ',');
        PUSH(run->arena, *budgets, 0);
        if (!parse_budget(run, text, comma ? (size_t)(comma - text) : strlen(text),
                          &budgets->at[budgets->count - 1]))
            return false;
        text = comma ? comma + 1 : NULL;
    }
    if (budgets->count)
        qsort(budgets->at, (size_t)budgets->count, sizeof *budgets->at, rising);
    return true;
}

/* With --mesh its axes are kept, whatever their sizes, so that pins and options can name them. */
static bool load_shapes(struct run *run, struct mesh *named, struct mesh_shapes *shapes)
{
    int64_t devices = 0, most_axes = USUAL_AXES;
    if (!count_flag(run, "devices", 1, MAX_DEVICES, &devices) ||
        !count_flag(run, "max-axes", 1, MAX_AXES, &most_axes))
        return false;
    if (flag_given(run, "mesh")) {
        if (!mesh_parse(run->arena, flag_value(run, "mesh"), flag_place(run, "mesh"), named, run->diag))
            return false;
        mesh_shapes_add(run->arena, shapes, (int)devices, named->rank, 1);
        return true;
    }
    for (int rank = 1; rank <= most_axes; rank++)
        mesh_shapes_add(run->arena, shapes, (int)devices, rank, rank == 1 ? 1 : 2);
    return true;
}

static bool check_count(struct run *run, int64_t plans)
{
    return plans <= MOST_TRIALS ||
           diag_error(run->diag, NOWHERE, "this sweep would make more than %d plans", MOST_TRIALS) ||
           diag_hint(run->diag, "lower --max-axes or --points");
}

static bool load_meshes(struct run *run, const struct graph *graph, const struct profile *profile,
                        struct meshes *meshes)
{
    if (!flag_given(run, "devices")) {
        PUSH(run->arena, *meshes, load_mesh(run, graph, profile));
        return meshes->at[0] != NULL;
    }
    struct mesh named = {0};
    struct mesh_shapes shapes = {0};
    if (!load_shapes(run, &named, &shapes) || !check_count(run, shapes.count))
        return false;
    EACH (shape, shapes) {
        struct mesh *mesh = NEW(run->arena, struct mesh, 1);
        for (int axis = 0; axis < shape->rank; axis++)
            if (!mesh_add_axis(mesh, named.axes[axis].name, shape->size[axis], flag_place(run, "devices"),
                               run->diag))
                return false;
        if (!load_mesh_links(run, graph, profile, mesh))
            return false;
        PUSH(run->arena, *meshes, mesh);
    }
    return true;
}

/* A mesh that lacks an axis that the options name is left out, unless all do. */
static bool list_trials(struct run *run, const struct graph *graph, struct meshes meshes,
                        struct budgets budgets, struct trials *trials)
{
    if (!check_count(run, (int64_t)meshes.count * MAX(budgets.count, 1)))
        return false;
    struct diag refusal = {0};
    EACH (mesh, meshes) {
        struct run quiet = *run;
        refusal = (struct diag){.arena = run->arena};
        quiet.diag = &refusal;
        const struct options *options = load_options(&quiet, graph, *mesh);
        for (int i = 0; options && i < MAX(budgets.count, 1); i++) {
            struct trial trial = {.mesh = *mesh, .options = *options};
            trial.options.budget = budgets.count ? budgets.at[i] : options->budget;
            trial.options.budget_is_soft &= !budgets.count;
            PUSH(run->arena, *trials, trial);
        }
    }
    return trials->count || diag_take_error(run->diag, &refusal);
}

bool command_sweep(struct run *run)
{
    enum { TEXT, JSON, HTML };
    static const char *const formats[] = {[TEXT] = "text", [JSON] = "json", [HTML] = "html"};
    int format = flag_choice(run, "emit", "format", formats, COUNT(formats));
    struct search_settings settings;
    struct budgets budgets = {0};
    if (format < 0 || !load_search_settings(run, &settings) || !load_budgets(run, &budgets))
        return false;
    if (!flag_given(run, "devices") && budgets.count < 2)
        return diag_error(run->diag, NOWHERE, "there is nothing to compare") ||
               diag_hint(run->diag, "give --devices 64, or --memory-budget 8GiB..80GiB, or both");
    const struct profile *profile = load_profile(run);
    struct graph *graph = profile ? load_graph(run, run->operands.at[0]) : NULL;
    struct meshes meshes = {0};
    struct trials trials = {0};
    struct trial_settings trial_settings = load_trial_settings(&settings);
    struct sweep sweep;
    if (!graph || !load_meshes(run, graph, profile, &meshes) ||
        !list_trials(run, graph, meshes, budgets, &trials) ||
        !sweep_run(run->arena, graph, trials, (struct describer){describe_axes, NULL}, &trial_settings,
                   &sweep, run->diag))
        return false;
    struct text out = {.arena = run->arena};
    if (format == JSON)
        write_sweep_json(&out, &sweep);
    else if (format == HTML)
        write_sweep_html(&out, &sweep, run->diag);
    else
        write_sweep_text(&out, &sweep, run_colour(run));
    if (!sweep.best && !trials.at[0].options.budget_is_soft)
        run->status = STATUS_NO_PLAN;
    return run_output(run, &out);
}
