/* An attribute of an op: its names in HLO and StableHLO, and the key under which planning finds it. */
#ifndef SHARDPLAN_OPS_ATTR_H
#define SHARDPLAN_OPS_ATTR_H

#include "shardplan/ir/graph.h"

/* How HLO and the JSON graph write it. */
enum attr_form {
    FORM_TEXT, /* planning ignores it; it is kept as an extra */
    FORM_INT,
    FORM_BOOL,
    FORM_LIST,
    FORM_WORD, /* one of `words`, kept as its position */
    FORM_SLICE,
    FORM_PADDING,
    FORM_WINDOW,
    FORM_DIM_LABELS,
    FORM_GROUPS, /* kept as an extra, and the first group as ATTR_GROUP */
    FORM_PAIRS,  /* kept as an extra, and all of it as ATTR_GROUP */
    FORM_PART,   /* within the attribute of the same name above it, which fills several keys */
};

/* Which of the numbers of a StableHLO attribute are meant. */
enum attr_part {
    PART_ALL,
    PART_LOWS, /* of a list of pairs */
    PART_HIGHS,
    PART_LEFT, /* of `[0] x [1]` */
    PART_RIGHT,
    PART_FIRST_ROW,
};

struct op_attr {
    const char *name; /* HLO's */
    enum attr_form form;
    enum attr_key key;
    const char *generic, *pretty; /* its names in StableHLO's two forms; NULL where no table can read it */
    enum attr_part part;
    const char *const *words;
    const char *usual; /* what to write where XLA requires it and a JSON graph leaves it out */
};

/* NULL if the op takes no attribute of this HLO name. */
const struct op_attr *op_attr_find(enum op op, const char *name);
/* The position of one of its words, whatever the letter case; or -1. */
int op_attr_word(const struct op_attr *attr, const char *word);
/* For messages. */
const char *attr_name(enum op op, enum attr_key key);

#endif
