/* A bitcast keeps the bytes and changes the layout. Plans have no layouts, so it becomes what it means: a
 * transpose into the order of memory, a reshape, and a transpose out of it. */
#include <stdlib.h>

#include "shardplan/read/assemble.h"

/* The dimensions from major to minor. A layout that is absent or is no permutation counts as row-major. */
static void memory_order(const struct hlo_type *type, int64_t *order)
{
    int rank = type->shape.rank;
    uint64_t seen = 0;
    const char *at = type->layout ? type->layout : "";
    for (int i = rank - 1; i >= 0 && (*at == '{' || *at == ','); i--) {
        char *end;
        order[i] = strtol(at + 1, &end, 10);
        seen |= order[i] >= 0 && order[i] < rank ? (uint64_t)1 << order[i] : 0;
        at = end;
    }
    for (int d = 0; d < rank && seen != ((uint64_t)1 << rank) - 1; d++)
        order[d] = d;
}

static struct shape permuted(struct arena *arena, struct shape shape, const int64_t *order)
{
    int64_t *size = NEW(arena, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        size[d] = shape.size[order[d]];
    shape.size = size;
    return shape;
}

/* Makes the op that reads `last`, which so far has not been placed. */
static struct instr *then(struct assembly *a, struct instr *last, enum op op, struct shape shape)
{
    struct hlo_type type = hlo_array(shape);
    struct instr *next = assembly_instr(a, op, &type);
    if (last) {
        last->name = arena_printf(a->parsed->arena, "%s.%s", last->name, op_info(last->op)->name);
        region_append(a->parsed->unfinished, a->region, last);
        next->operands[0] = last->results;
    }
    return next;
}

static struct instr *then_transpose(struct assembly *a, struct instr *last, struct shape from,
                                    const int64_t *order)
{
    bool moves = false;
    for (int d = 0; d < from.rank; d++)
        moves |= order[d] != d;
    if (!moves)
        return last;
    struct instr *next = then(a, last, OP_TRANSPOSE, permuted(a->parsed->arena, from, order));
    attr_set(a->parsed->arena, next, ATTR_DIMENSIONS, order, from.rank);
    return next;
}

bool assemble_bitcast(struct assembly *a)
{
    const struct hlo_type *from = a->operands->type, *to = a->statement->type;
    int64_t into[MAX_RANK] = {0}, order[MAX_RANK] = {0}, out_of[MAX_RANK] = {0};
    memory_order(from, into);
    memory_order(to, order);
    for (int d = 0; d < to->shape.rank; d++)
        out_of[order[d]] = d;
    struct shape stored = permuted(a->parsed->arena, to->shape, order);
    stored.type = from->shape.type;

    if (!assemble_manual(a, then(a, NULL, OP_BITCAST, to->shape)))
        return false;
    struct instr *last = then_transpose(a, NULL, from->shape, into);
    if (!shape_equal(last ? last->results->shape : from->shape, stored))
        last = then(a, last, OP_RESHAPE, stored);
    last = then_transpose(a, last, stored, out_of);
    if (!last || to->shape.type != from->shape.type)
        last = then(a, last, to->shape.type == from->shape.type ? OP_RESHAPE : OP_BITCAST_CONVERT, to->shape);
    return assembly_place(a, last, to);
}
