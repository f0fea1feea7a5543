/* --devices: the meshes of a program, and the layouts of a model. Each function fails with an error. */
#ifndef SHARDPLAN_CLI_DEVICES_H
#define SHARDPLAN_CLI_DEVICES_H

#include "shardplan/cli/load.h"
#include "shardplan/search/layouts.h"
#include "shardplan/search/sweep.h"

enum { MOST_TRIALS = 1000 };

/* Leaves `value` alone if the flag is not given. */
bool count_flag(struct run *run, const char *name, int64_t least, int64_t most, int64_t *value);
bool check_trial_count(struct run *run, int64_t plans);

/* Adds a trial for each mesh of so many devices, or for the one mesh of the flags if that is 0; and for each
 * budget, if there are any. */
bool list_trials(struct run *run, const struct graph *graph, const struct profile *profile, int devices,
                 struct ints budgets, struct trials *trials);
/* All but its number of devices. */
bool load_layout_request(struct run *run, const struct model_config *config, const struct profile *profile,
                         const struct search_settings *settings, struct layout_request *request);

/* For `plan`: the best plan on --devices. */
bool plan_on_devices(struct run *run, const struct search_settings *settings, struct outcome *outcome);
/* Whether the setup is of a layout that leaves its policy or its micro-batches open; and the plan for one. */
bool layout_is_open(const struct setup *setup);
bool plan_open_layout(struct run *run, const struct setup *setup, const struct search_settings *settings,
                      struct outcome *outcome);

#endif
