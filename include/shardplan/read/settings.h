/* Reads what a plan is made under: profiles, pins files, and the copies of both in a stored plan. */
#ifndef SHARDPLAN_READ_SETTINGS_H
#define SHARDPLAN_READ_SETTINGS_H

#include <jansson.h>

#include "shardplan/base/file.h"
#include "shardplan/sharding/options.h"

/* NULL with an error. */
const struct profile *read_profile(struct arena *arena, const struct source *source, struct diag *diag);
/* Adds the file's pins and rules to the options. */
bool read_pins(struct arena *arena, const struct source *source, struct options *options, struct diag *diag);

/* From the keys "mesh", "profile" and "options" of a plan. The mesh comes back connected to its profile, and
 * nothing points into `plan` afterwards. */
bool read_settings(struct arena *arena, json_t *plan, const char *file, struct mesh *mesh,
                   struct options *options, struct diag *diag);

/* The files of mesh-profiles/, each named without its ending. The last has no name. */
extern const struct source builtin_profiles[];

#endif
