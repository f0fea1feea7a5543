/* Folds like names into patterns, so that 80 equal layers are one line: layers/{0..79}/{k,q,v}. */
#ifndef SHARDPLAN_BASE_FOLD_H
#define SHARDPLAN_BASE_FOLD_H

#include "shardplan/base/vec.h"

/* Only names of the same kind are folded together. */
struct fold_name {
    const char *name, *kind;
};

struct fold {
    const char *pattern; /* as a shell would expand it, it gives exactly the members' names */
    VEC(int) members;    /* positions among the names, rising */
};

struct folds {
    struct fold *at;
    int count;
};

enum fold_style {
    FOLD_NUMBERS = 1 << 0,
    FOLD_WORDS = 1 << 1,
    FOLD_BRIEFLY = 1 << 2, /* a long list becomes *, so a pattern may cover more than its members */
};

/* In the order of their first members. Equal names of a kind are always folded. */
struct folds fold_names(struct arena *arena, const struct fold_name *names, int count, unsigned style);

#endif
