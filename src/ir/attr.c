/* An instruction's attributes. */
#include "shardplan/ir/graph.h"

struct ints attr_ints(const struct instr *instr, enum attr_key key)
{
    EACH (attr, instr->attrs)
        if (attr->key == key)
            return attr->value;
    return (struct ints){0};
}

int64_t attr_int(const struct instr *instr, enum attr_key key, int64_t absent)
{
    struct ints ints = attr_ints(instr, key);
    return ints.count ? ints.at[0] : absent;
}

/* Copies of an instruction share its list, so a change makes a new one. */
void attr_set(struct arena *arena, struct instr *instr, enum attr_key key, const int64_t *values, int count)
{
    struct attr *attrs = NEW(arena, struct attr, instr->attrs.count + 1);
    int kept = 0;
    EACH (attr, instr->attrs)
        if (attr->key != key)
            attrs[kept++] = *attr;
    attrs[kept++] = (struct attr){key, {COPY(arena, int64_t, values, count), count}};
    instr->attrs.at = attrs;
    instr->attrs.count = instr->attrs.capacity = kept;
}

int ints_find(struct ints ints, int64_t value)
{
    for (int i = 0; i < ints.count; i++)
        if (ints.at[i] == value)
            return i;
    return -1;
}
