/* HLO's tuple types, and the fields of its windows. */
#include "shardplan/ops/hlo.h"

struct hlo_type hlo_array(struct shape shape)
{
    return (struct hlo_type){.leaves = 1, .size = 1, .shape = shape};
}

struct hlo_type hlo_tuple(struct hlo_type *elements, int count)
{
    struct hlo_type tuple = {.is_tuple = true, .count = count, .depth = 1, .size = 1, .elements = elements};
    for (int i = 0; i < count; i++) {
        elements[i].first_leaf = tuple.leaves;
        tuple.leaves += elements[i].leaves;
        tuple.size += elements[i].size;
        tuple.depth = MAX(tuple.depth, elements[i].depth + 1);
    }
    return tuple;
}

struct hlo_type hlo_flat(struct arena *arena, const struct value *values, int count)
{
    if (count == 1)
        return hlo_array(values->shape);
    struct hlo_type *elements = NEW(arena, struct hlo_type, count);
    for (int i = 0; i < count; i++)
        elements[i] = hlo_array(values[i].shape);
    return hlo_tuple(elements, count);
}

int hlo_element_of(const struct hlo_type *tuple, int leaf)
{
    int low = 0, high = tuple->count - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (tuple->elements[middle].first_leaf <= leaf)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

const struct hlo_type *hlo_leaf(const struct hlo_type *type, int leaf)
{
    while (type->is_tuple) {
        type = &type->elements[hlo_element_of(type, leaf)];
        leaf -= type->first_leaf;
    }
    return type;
}

const struct window_field window_fields[] = {
    {"size", ATTR_WINDOW_SIZE, -1, false},
    {"stride", ATTR_WINDOW_STRIDE, 1, false},
    {"pad", ATTR_PAD_LOW, 0, true},
    {"lhs_dilate", ATTR_LHS_DILATE, 1, false},
    {"rhs_dilate", ATTR_RHS_DILATE, 1, false},
    {"rhs_reversal", ATTR_RHS_REVERSAL, 0, false},
    {0},
};

void hlo_quote(struct text *out, const char *string)
{
    text_quote(out, string, (struct quoting){"\\", 3, .is_octal = true});
}
