/* What the readers and writers of HLO text and of the JSON graph share: tuples, windows and strings. */
#ifndef SHARDPLAN_OPS_HLO_H
#define SHARDPLAN_OPS_HLO_H

#include "shardplan/base/text.h"
#include "shardplan/ops/op.h"

enum { JSON_GRAPH_VERSION = 1 };

/* An array or a tuple. Its arrays, read left to right, are its leaves. */
struct hlo_type {
    bool is_tuple;
    int count, depth; /* of a tuple's elements, and of the tuples within it */
    const struct hlo_type *elements;
    int leaves, size; /* `size` counts the tuples too, which may be empty */
    int first_leaf;   /* within the tuple that this is an element of */
    struct shape shape;
    const char *layout; /* "{1,0}" as written, or NULL */
    bool is_buffer;     /* written b(f32[8]): an array that custom calls change in place */
};

struct hlo_type hlo_array(struct shape shape);
/* Takes over `elements`. */
struct hlo_type hlo_tuple(struct hlo_type *elements, int count);
/* The array for one value, else a tuple of them. */
struct hlo_type hlo_flat(struct arena *arena, const struct value *values, int count);
/* The element of a tuple that holds a leaf. */
int hlo_element_of(const struct hlo_type *tuple, int leaf);
const struct hlo_type *hlo_leaf(const struct hlo_type *type, int leaf);

/* The entry's signature. */
struct hlo_module {
    struct hlo_type parameters; /* a tuple, with an element for each */
    struct hlo_type result;
    const char *layout; /* the header's entry_computation_layout, or NULL */
};

/* The signature of an op whose meaning we do not know, and so must write back as it came. */
struct hlo_form {
    struct hlo_type operands; /* a tuple, with an element for each */
    struct hlo_type result;
    const char *applied_name; /* the attribute that names its computations */
};

/* A part of `window={...}`. One that is `paired` has the high padding beside the low. */
struct window_field {
    const char *name;
    enum attr_key key;
    int64_t usual;
    bool paired;
};

/* Ends with a row without a name. */
extern const struct window_field window_fields[];

/* Writes a string in quotes, with HLO's escapes. */
void hlo_quote(struct text *out, const char *string);

#endif
