/* Loads a program, or builds a model from its configuration and the flags. */
#include <string.h>

#include "shardplan/cli/flag.h"
#include "shardplan/cli/load.h"
#include "shardplan/read/config.h"
#include "shardplan/read/graph.h"
#include "shardplan/read/options.h"
#include "shardplan/search/layout.h"

static const struct flag *first_model_flag(const struct run *run)
{
    EACH (given, run->flags)
        if (given->flag->group & FLAGS_MODEL)
            return given->flag;
    return NULL;
}

bool load_input(struct run *run, const char *path, struct input_file *input)
{
    struct source *source = NEW(run->arena, struct source, 1);
    *input = (struct input_file){0};
    if (!file_read(run->arena, path, source, run->diag))
        return false;
    /* A model's flags show that a file which is no program was meant as a configuration. */
    const struct flag *model_flag = first_model_flag(run);
    if (is_config(source) ||
        (model_flag && !read_graph(run->arena, source, &(struct diag){.arena = run->arena})))
        return (input->config = read_config(run->arena, source, run->diag)) != NULL;
    if (model_flag)
        return diag_error(run->diag, flag_place(run, model_flag->name),
                          "this option is for a model's config.json, and '%s' is a program", source->name) ||
               diag_hint(run->diag, "a program has its own shapes; for its devices give --mesh or --devices");
    input->graph = read_graph(run->arena, source, run->diag);
    return input->graph && graph_admit(run->arena, input->graph, run->diag);
}

static bool needs_size(struct run *run, const char *name, const char *meaning)
{
    return flag_given(run, name) || diag_error(run->diag, NOWHERE, "a model needs --%s: %s", name, meaning) ||
           diag_hint(run->diag, "for example, --sequence 4096 --batch 64");
}

static bool suits_task(struct run *run, const struct options *options)
{
    const char *flag = options->remat > REMAT_AUTO ? "remat" : options->zero ? "zero" : NULL;
    return !flag || options->model.task == TASK_TRAIN ||
           diag_error(run->diag, flag_place(run, flag), "this option is for training, and the task is %s",
                      task_names[options->model.task]) ||
           diag_hint(run->diag, "leave it out");
}

bool settle_model_options(struct run *run, const struct model_config *config, struct options *options)
{
    struct model_options *model = &options->model;
    if (!needs_size(run, "sequence", "the tokens of one sequence") ||
        !needs_size(run, "batch", "the sequences of one step, over all devices") || !suits_task(run, options))
        return false;
    if (config->positions && options->model.sequence > config->positions)
        return diag_error(run->diag, flag_place(run, "sequence"), "the model has learnt only %d positions",
                          config->positions) ||
               diag_hint(run->diag, "give a shorter sequence, or raise \"n_positions\" in the configuration");
    bool trains = model->task == TASK_TRAIN;
    if (!trains || !flag_given(run, "remat"))
        options->remat = trains ? REMAT_AUTO : REMAT_NONE;
    if (trains && !flag_given(run, "accumulate"))
        options->accumulate = ACCUMULATE_AUTO;
    /* Frameworks join q, k and v in one product, and so reduce their cotangents once. */
    options->merge_reductions |= trains;
    if (!layout_is_given(model->layout))
        return true;
    options_set_layout(options, config, model->layout);
    options->equal_layers = model->layout.degree[DEGREE_PP] > 1;
    return layout_suits(config, options, run->diag);
}

/* Those that name no axis, and so can be read before there is a mesh. */
static bool shapes_graph(const struct flag *flag)
{
    return flag->group & FLAGS_MODEL || strcmp(flag->name, "remat") == 0;
}

bool load_model_options(struct run *run, const struct model_config *config, struct options *options)
{
    *options = options_default();
    EACH (given, run->flags) {
        struct option_input input = {
            run->arena, options, NULL, given->value, flag_place(run, given->flag->name), run->diag};
        if (shapes_graph(given->flag) && !option_set(option_find(given->flag->name), &input))
            return false;
    }
    return settle_model_options(run, config, options);
}

struct graph *load_graph(struct run *run, const char *path)
{
    struct input_file input;
    return load_input(run, path, &input) ? input_graph(run, &input) : NULL;
}

struct graph *input_graph(struct run *run, const struct input_file *input)
{
    struct options options;
    if (!input->config)
        return input->graph;
    return load_model_options(run, input->config, &options)
               ? model_graph(run->arena, input->config, &options, run->diag)
               : NULL;
}

bool load_layout_axes(struct run *run, struct mesh *mesh)
{
    static const char *const rivals[] = {"mesh", "devices", "pipeline-axis", "solver"};
    struct place place = flag_place(run, "layout");
    for (int i = 0; i < COUNT(rivals); i++)
        if (flag_given(run, rivals[i]))
            return diag_error(run->diag, place, "a layout leaves nothing for --%s to say", rivals[i]) ||
                   diag_hint(run->diag, "give one of the two");
    struct model_layout layout;
    return layout_parse(flag_value(run, "layout"), place, &layout, run->diag) &&
           layout_add_axes(layout, mesh, place, run->diag);
}
