/* A layout in the words of the frameworks that train with one. */
#ifndef SHARDPLAN_WRITE_FRAMEWORKS_H
#define SHARDPLAN_WRITE_FRAMEWORKS_H

#include "shardplan/model/config.h"
#include "shardplan/sharding/options.h"

struct framework_settings {
    const char *name, *key;
    const char *arguments; /* for its command line */
    const char *caveat;    /* where they differ from what was priced, or NULL */
};

enum { FRAMEWORK_COUNT = 3 };

/* For a training layout with a named policy and a number of micro-batches. */
const struct framework_settings *framework_settings(struct arena *arena, const struct model_config *config,
                                                    const struct options *options,
                                                    const struct profile *profile);
/* The flags with which shardplan prices the same layout. */
const char *layout_flags(struct arena *arena, const struct options *options);

#endif
