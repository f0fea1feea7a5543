/* In a scan a value's stack is dropped, its copy goes in the backward body, and what the copy needs gets a
 * stack of its own. Separate loops need no barrier. */
#include <stdlib.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/transform/make.h"
#include "shardplan/transform/recomputer.h"

static const struct scan_pair *scan_around(const struct recomputer *r, const struct value *value)
{
    return r->passes->scans.of_body[value->instr->region->id];
}

/* offset + scale * value */
static struct value *make_linear(struct maker maker, struct value *value, int64_t scale, int64_t offset)
{
    const struct dtype *type = value->shape.type;
    if (scale == -1)
        return make_binary(maker, OP_SUBTRACT, make_constant(maker, type, offset), value);
    if (scale != 1)
        value = make_binary(maker, OP_MULTIPLY, value, make_constant(maker, type, scale));
    if (offset == 0)
        return value;
    return make_binary(maker, offset > 0 ? OP_ADD : OP_SUBTRACT, value,
                       make_constant(maker, type, llabs(offset)));
}

/* The number of the forward trip that a trip of either loop is about. */
static struct value *forward_trip(const struct recomputer *r, const struct scan_pair *scan, bool backward,
                                  struct maker maker)
{
    const struct value *counter = backward ? scan->backward_counter : scan->forward_counter;
    int64_t first = 0, stride = 1;
    is_counter(counter, &first, &stride);
    bool reverses = backward && scan->reads_downwards != scan->fills_downwards;
    return make_linear(maker, r->copier.twins[counter->id], reverses ? -stride : stride,
                       reverses ? scan->trips - 1 + stride * first : -stride * first);
}

static struct value *index_in_stacks(const struct recomputer *r, const struct scan_pair *scan, bool backward,
                                     struct maker maker)
{
    struct value *trip = forward_trip(r, scan, backward, maker);
    return scan->fills_downwards ? make_linear(maker, trip, -1, scan->trips - 1) : trip;
}

static void bring_into_body(struct recomputer *r, const struct value *value, struct region *body)
{
    const struct scan_pair *scan = scan_around(r, value);
    struct maker maker = maker_for(r->arena, body, value);
    int64_t first, stride;
    if (r->needs.copied[value->id])
        copy_again(r, value->instr, body);
    else if (is_counter(value, &first, &stride))
        r->again[value->id] = make_linear(
            maker, make_convert(maker, forward_trip(r, scan, true, maker), value->shape.type), stride, first);
    else
        r->again[value->id] =
            make_entry(maker, r->stack[value->id], 0, index_in_stacks(r, scan, true, maker), value->shape);
}

/* For an instruction of a backward body, and all within it. It reads a copy in place of a dropped stack. */
void prepare_in_body(struct recomputer *r, const struct instr *reader, struct region *body)
{
    for (int id = reader->id; id <= last_id_within(reader); id++) {
        const struct instr *instr = r->passes->graph->instrs.at[id];
        for (int i = 0; i < instr->operand_count; i++) {
            const struct value *read = instr->operands[i], *entry = r->entry_of[read->id];
            if (!entry || !r->needs.copied[entry->id] || r->again[read->id])
                continue;
            r->wanted.count = 0;
            want_again(r, entry, reader);
            want_sources(r, entry->instr->region, reader);
            EACH (value, r->wanted)
                if (!r->again[(*value)->id])
                    bring_into_body(r, *value, body);
            r->again[read->id] =
                make_reshape(maker_for(r->arena, body, read), r->again[entry->id], read->shape);
        }
    }
}

static bool needs_new_stack(const struct recomputer *r, const struct value *value)
{
    int64_t first, stride;
    return r->needs.needed[value->id] && !r->needs.copied[value->id] && !r->passes->read_back[value->id] &&
           !is_counter(value, &first, &stride);
}

void fill_stacks(struct recomputer *r, const struct instr *instr, struct region *body,
                 struct new_stacks *stacks)
{
    for (int i = 0; i < instr->result_count; i++) {
        const struct value *value = &instr->results[i];
        if (!needs_new_stack(r, value))
            continue;
        const struct scan_pair *scan = scan_around(r, value);
        struct maker maker = maker_for(r->arena, body, value);
        struct value *stack =
            make_parameter(maker, shape_with_dimension(r->arena, value->shape, 0, scan->trips));
        struct value *next =
            make_update(maker, stack, 0, index_in_stacks(r, scan, false, maker), r->copier.twins[value->id]);
        PUSH(r->scratch, stacks->list, (struct new_stack){value, next});
    }
}

static struct value **with_room(const struct recomputer *r, struct instr *instr, int more)
{
    struct value **operands = NEW(r->arena, struct value *, instr->operand_count + more);
    for (int i = 0; i < instr->operand_count; i++)
        operands[i] = instr->operands[i];
    instr->operands = operands;
    instr->operand_count += more;
    return operands + instr->operand_count - more;
}

void add_slots(struct recomputer *r, struct instr *loop, const struct new_stacks *stacks)
{
    int old = loop->result_count, more = stacks->list.count;
    struct value **firsts = with_room(r, loop, more),
                 **nexts = with_room(r, region_return(loop->regions[WHILE_BODY]), more);
    struct value *results = NEW(r->arena, struct value, old + more);
    for (int i = 0; i < old; i++)
        results[i] = loop->results[i];
    for (int i = 0; i < more; i++) {
        const struct value *value = stacks->list.at[i].value;
        struct shape shape = stacks->list.at[i].next->shape;
        firsts[i] = make_zeros(maker_for(r->arena, r->region, value), shape);
        nexts[i] = stacks->list.at[i].next;
        make_parameter(maker_for(r->arena, loop->regions[WHILE_CONDITION], value), shape);
        results[old + i] = (struct value){.instr = loop,
                                          .index = old + i,
                                          .shape = shape,
                                          .name = arena_printf(r->arena, "%s.kept", value->name)};
        r->stack[value->id] = &results[old + i];
    }
    loop->results = results;
    loop->result_count += more;
}

void find_entries(struct recomputer *r, const struct kept_stack *stack)
{
    EACH (read, stack->slot->uses) {
        r->entry_of[read->instr->results->id] = stack->entry;
        EACH (use, read->instr->results->uses)
            if (use->instr->op == OP_RESHAPE && use->instr->region == read->instr->region)
                r->entry_of[use->instr->results->id] = stack->entry;
    }
}
