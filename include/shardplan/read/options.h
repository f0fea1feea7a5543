/* The table of options, by which flags and stored plans are read and written. */
#ifndef SHARDPLAN_READ_OPTIONS_H
#define SHARDPLAN_READ_OPTIONS_H

#include "shardplan/base/units.h"
#include "shardplan/sharding/options.h"

/* One option's text, and where it goes. The mesh may be NULL for options that name no axis. */
struct option_input {
    struct arena *arena;
    struct options *options;
    const struct mesh *mesh;
    const char *text;
    struct place place;
    struct diag *diag;
};

struct option_texts {
    struct arena *arena;
    const char **at;
    int count, capacity;
};

/* One option, as a flag (--name) and as a key of a stored plan (with _ for -). */
struct option_info {
    const char *name;
    enum option_kind {
        OPTION_SWITCH,   /* a bool at `offset`; its text is "true" or "false" */
        OPTION_COUNT,    /* an int at `offset` */
        OPTION_QUANTITY, /* a double at `offset` */
        OPTION_WORD,     /* one text, by `parse` and `print` */
        OPTION_LIST,     /* any number of texts, by `parse` and `print` */
    } kind;
    size_t offset;
    int least, most;
    enum quantity quantity;
    bool (*parse)(const struct option_input *input);
    void (*print)(struct option_texts *texts, const struct options *options, const struct mesh *mesh);
};

/* The rows end with one that has no name. */
extern const struct option_info option_table[];

/* NULL if there is none. */
const struct option_info *option_find(const char *name);
bool option_set(const struct option_info *option, const struct option_input *input);

#endif
