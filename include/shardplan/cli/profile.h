/* The hardware that a run's flags describe. */
#ifndef SHARDPLAN_CLI_PROFILE_H
#define SHARDPLAN_CLI_PROFILE_H

#include "shardplan/base/file.h"
#include "shardplan/cli/run.h"
#include "shardplan/mesh/profile.h"

/* NULL if there is none of this name. */
const struct source *builtin_profile(const char *name);
/* Reports it, with a hint, and returns false. */
bool unknown_profile(const char *name, struct place place, struct diag *diag);

/* That of --profile, or the default, under --network. NULL with an error. */
const struct profile *load_profile(struct run *run);
/* The same, and whether --profile names a plan that carries it. */
const struct profile *load_profile_or_plan(struct run *run, bool *is_plan);
/* The profile itself if there is no --network. NULL with an error. */
const struct profile *with_network_flag(struct run *run, const struct profile *profile);

#endif
