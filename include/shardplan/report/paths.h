/* Pairs the arrays of two programs by their paths, such as params['layers'][3]['wq'], under any prefix. */
#ifndef SHARDPLAN_REPORT_PATHS_H
#define SHARDPLAN_REPORT_PATHS_H

#include "shardplan/base/vec.h"

struct named_array {
    const char *path;
    const char *sizes; /* only arrays with the same text here are paired */
    int first_use;     /* the lowest is preferred, where one path ends several */
    const void *owner; /* for the caller */
    struct named_array *twin;
    int dropped; /* how many of the path's first parts were left out to find it */
};

struct named_arrays {
    struct named_array *at;
    int count, capacity;
};

/* Both pair one to one, and leave alone what has a twin already. */
void pair_equal_paths(struct named_arrays ours, struct named_arrays theirs);
/* By the longest common ending. */
void pair_path_endings(struct named_arrays ours, struct named_arrays theirs);

/* "a, b/{0..7}, c and 12 more" */
const char *brief_names(struct arena *arena, const char *const *names, int count);

#endif
