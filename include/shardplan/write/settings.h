/* The keys "mesh", "profile" and "options" of a plan, which read_settings reads back. */
#ifndef SHARDPLAN_WRITE_SETTINGS_H
#define SHARDPLAN_WRITE_SETTINGS_H

#include <jansson.h>

#include "shardplan/sharding/options.h"

/* Each returns a new reference. Every real in them prints exactly in 15 digits. */
json_t *mesh_to_json(const struct mesh *mesh);
json_t *profile_to_json(const struct profile *profile);
/* With the mesh's device ids. The arena is for scratch. */
json_t *options_to_json(struct arena *arena, const struct options *options, const struct mesh *mesh);

#endif
