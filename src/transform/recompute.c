/* Unrolled, a value is copied behind a barrier, as jax.checkpoint does it. In a scan, its stack is dropped,
 * the copy goes in the backward body, and what the copy needs gets a stack of its own. */
#include "shardplan/transform/recompute.h"

#include <stdlib.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/transform/copy.h"
#include "shardplan/transform/make.h"

struct recomputer {
    struct arena *arena, *scratch;
    const struct passes *passes;
    const bool *in_memory;
    struct needs needs;
    struct copier copier;
    struct region *region; /* the twin of the passes' */

    /* By value id. */
    struct value **again; /* what the backward pass has of a forward value: a copy, or a way to it */
    struct value **stack; /* the twin of the stack that holds a value of a scan */
    const struct value *
        *entry_of;  /* the value of a scan that this one of its backward body is, but for shape */
    int *wanted_by; /* the id of the latest instruction for which it was listed */

    VEC(const struct value *) anchors; /* results of the backward pass so far */
    VEC(const struct value *) wanted;
};

static const struct scan_pair *scan_around(const struct recomputer *r, const struct value *value)
{
    return r->passes->scans.of_body[value->instr->region->id];
}

static struct instr *bare_copy(const struct recomputer *r, const struct instr *instr)
{
    struct instr *copy = instr_copy(r->arena, instr);
    copy->origin = copy;
    copy->derived_from = instr->derived_from ? instr->derived_from : instr;
    return copy;
}

static struct value *for_backward(const struct recomputer *r, const struct value *value)
{
    return r->again[value->id] ? r->again[value->id] : r->copier.twins[value->id];
}

static void copy_again(struct recomputer *r, const struct instr *instr, struct region *region)
{
    struct instr *copy = bare_copy(r, instr);
    copy->is_recomputed = true;
    copy->name = arena_printf(r->arena, "%s" RECOMPUTED_SUFFIX, instr->name);
    for (int i = 0; i < instr->operand_count; i++)
        copy->operands[i] = for_backward(r, instr->operands[i]);
    for (int i = 0; i < instr->result_count; i++) {
        copy->results[i].name = arena_printf(r->arena, "%s" RECOMPUTED_SUFFIX, instr->results[i].name);
        if (r->needs.copied[instr->results[i].id])
            r->again[instr->results[i].id] = &copy->results[i];
    }
    region_append(r->arena, region, copy);
}

static void want(struct recomputer *r, const struct value *value, const struct instr *reader)
{
    if (r->wanted_by[value->id] == reader->id)
        return;
    r->wanted_by[value->id] = reader->id;
    PUSH(r->scratch, r->wanted, value);
}

static int by_id(const void *a, const void *b)
{
    return (*(const struct value *const *)a)->id - (*(const struct value *const *)b)->id;
}

/* Adds what the missing copies in `region` come from, and puts the list in schedule order. */
static void want_sources(struct recomputer *r, const struct region *region, const struct instr *reader)
{
    for (int next = 0; next < r->wanted.count; next++) {
        const struct value *value = r->wanted.at[next];
        for (int i = 0; r->needs.copied[value->id] && !r->again[value->id] && i < value->instr->operand_count;
             i++) {
            const struct value *operand = value->instr->operands[i];
            if (region == r->passes->region || operand->instr->region == region)
                want(r, operand, reader);
        }
    }
    if (r->wanted.count > 1)
        qsort(r->wanted.at, (size_t)r->wanted.count, sizeof(const struct value *), by_id);
}

/* A product may have gathered it. And a value that is smaller than its operand must be held itself. */
static bool is_read_through_barrier(const struct recomputer *r, const struct value *value)
{
    const struct instr *instr = value->instr;
    if (is_scalar(value) || r->passes->cloning[instr->id] != NOT_CLONED)
        return false;
    EACH (use, value->uses)
        if (use->instr->id < r->passes->turn && instr_has(use->instr, TRAIT_LEADS))
            return true;
    return !r->in_memory[value->id] && shape_bytes(value->shape) < shape_bytes(instr->operands[0]->shape);
}

static void want_read_by(struct recomputer *r, const struct instr *reader)
{
    const struct graph *graph = r->passes->graph;
    for (int id = reader->id; id <= last_id_within(reader); id++) {
        const struct instr *instr = graph->instrs.at[id];
        for (int i = 0; i < instr->operand_count; i++) {
            const struct value *value = instr->operands[i];
            if (r->passes->read_back[value->id] && !r->again[value->id] &&
                (r->needs.copied[value->id] || is_read_through_barrier(r, value)))
                want(r, value, reader);
        }
    }
}

/* What the copies in a scan's backward body capture. */
static void want_captured(struct recomputer *r, const struct scan_pair *scan)
{
    const struct region *body = scan->forward->regions[WHILE_BODY];
    EACH (instr, body->instrs)
        for (int k = 0; k < (*instr)->result_count; k++)
            for (int i = 0; r->needs.copied[(*instr)->results[k].id] && i < (*instr)->operand_count; i++)
                if ((*instr)->operands[i]->instr->region != body &&
                    r->needs.copied[(*instr)->operands[i]->id])
                    want(r, (*instr)->operands[i], scan->backward);
}

/* The latest cotangent that is still to be read. Behind it, the copies cannot run early. */
static const struct value *anchor_for(struct recomputer *r, const struct instr *reader)
{
    for (; r->anchors.count > 0; r->anchors.count--) {
        const struct value *anchor = r->anchors.at[r->anchors.count - 1];
        if (anchor->uses.at[anchor->uses.count - 1].instr->id >= reader->id)
            return anchor;
    }
    return NULL;
}

static void pass_barrier(struct recomputer *r, const struct instr *reader)
{
    VEC(const struct value *) kept = {0};
    EACH (value, r->wanted)
        if (!r->needs.copied[(*value)->id] && !is_scalar(*value) && !is_made_from_scalars(r->passes, *value))
            PUSH(r->scratch, kept, *value);
    if (kept.count == 0)
        return;
    const struct value *anchor = anchor_for(r, reader);
    int count = kept.count + (anchor != NULL);
    struct maker maker = {r->arena, r->region, reader->name, reader};
    struct instr *barrier = make_instr(maker, OP_OPT_BARRIER, count, count);
    barrier->is_recomputed = true;
    for (int i = 0; i < count; i++) {
        const struct value *value = i < kept.count ? kept.at[i] : anchor;
        barrier->operands[i] = for_backward(r, value);
        barrier->results[i].shape = value->shape;
        if (i < kept.count) {
            barrier->results[i].name = arena_printf(r->arena, "%s.kept", value->name);
            r->again[value->id] = &barrier->results[i];
        }
    }
    region_append(r->arena, r->region, barrier);
}

/* For an instruction of the backward pass, and all within it. */
static void prepare(struct recomputer *r, const struct instr *reader)
{
    r->wanted.count = 0;
    want_read_by(r, reader);
    EACH (scan, r->passes->scans.list)
        if ((*scan)->backward == reader)
            want_captured(r, *scan);
    want_sources(r, r->passes->region, reader);
    pass_barrier(r, reader);
    EACH (value, r->wanted)
        if (r->needs.copied[(*value)->id] && !r->again[(*value)->id])
            copy_again(r, (*value)->instr, r->region);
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
static void prepare_in_body(struct recomputer *r, const struct instr *reader, struct region *body)
{
    for (int id = reader->id; id <= last_id_within(reader); id++) {
        const struct instr *instr = r->passes->graph->instrs.at[id];
        for (int i = 0; i < instr->operand_count; i++) {
            const struct value *read = instr->operands[i], *entry = r->entry_of[read->id];
            if (!entry || !r->needs.copied[entry->id] || r->again[read->id])
                continue;
            r->wanted.count = 0;
            want(r, entry, reader);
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

/* A new slot of a forward loop. */
struct new_stack {
    const struct value *value;
    struct value *next;
};

struct new_stacks {
    VEC(struct new_stack) list;
};

static void fill_stacks(struct recomputer *r, const struct instr *instr, struct region *body,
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

static void add_slots(struct recomputer *r, struct instr *loop, const struct new_stacks *stacks)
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

static void copy_one(struct recomputer *r, const struct instr *instr, struct region *region);

static void note_results(struct recomputer *r, const struct instr *instr)
{
    for (int i = 0; i < instr->result_count; i++) {
        const struct value *value = &instr->results[i], *entry = r->entry_of[value->id];
        if (entry && !r->needs.copied[entry->id] && !r->again[entry->id] &&
            shape_equal(entry->shape, value->shape))
            r->again[entry->id] = r->copier.twins[value->id];
        if (instr->region == r->passes->region && instr->id >= r->passes->turn && r->in_memory[value->id] &&
            !is_scalar(value) && value->uses.count > 0 && r->passes->roles[value->id] == ROLE_NONE &&
            r->passes->cloning[instr->id] == NOT_CLONED)
            PUSH(r->scratch, r->anchors, value);
    }
}

static void copy_region(struct recomputer *r, const struct region *from, struct region *to,
                        struct new_stacks *stacks)
{
    const struct passes *passes = r->passes;
    bool is_scan = passes->scans.of_body[from->id],
         is_backward_body =
             from->owner && from->owner->region == passes->region && from->owner->id >= passes->turn;
    if (from == passes->region)
        r->region = to;
    for (int i = 0; i < from->parameter_count; i++)
        copy_one(r, from->instrs.at[i], to);
    EACH (at, from->instrs) {
        const struct instr *instr = *at;
        if (from == passes->region && instr->id >= passes->turn && instr->op != OP_RETURN)
            prepare(r, instr);
        if (is_backward_body && !(instr->result_count == 1 && r->entry_of[instr->results->id]))
            prepare_in_body(r, instr, to);
        if (instr->op != OP_PARAMETER)
            copy_one(r, instr, to);
        if (is_scan)
            fill_stacks(r, instr, to, stacks);
        note_results(r, instr);
    }
}

static void copy_one(struct recomputer *r, const struct instr *instr, struct region *region)
{
    const struct passes *passes = r->passes;
    bool is_backward = instr->id >= passes->turn && instr->id < region_return(passes->region)->id;
    struct instr *copy = bare_copy(r, instr);
    struct new_stacks stacks = {0};
    for (int i = 0; i < instr->operand_count; i++)
        copy->operands[i] =
            is_backward ? for_backward(r, instr->operands[i]) : r->copier.twins[instr->operands[i]->id];
    for (int i = 0; i < instr->region_count; i++) {
        copy->regions[i] = region_new(r->arena, instr->regions[i]->name, copy);
        copy_region(r, instr->regions[i], copy->regions[i], &stacks);
    }
    if (stacks.list.count > 0)
        add_slots(r, copy, &stacks);
    for (int i = 0; i < instr->result_count; i++)
        r->copier.twins[instr->results[i].id] = &copy->results[i];
    const struct scan_pair *scan =
        instr->op == OP_WHILE ? passes->scans.of_body[instr->regions[WHILE_BODY]->id] : NULL;
    for (int i = 0; scan && i < scan->stacks.count; i++)
        r->stack[scan->stacks.at[i].entry->id] = r->copier.twins[scan->stacks.at[i].slot->id];
    region_append(r->arena, region, copy);
}

static void find_entries(struct recomputer *r, const struct kept_stack *stack)
{
    EACH (read, stack->slot->uses) {
        r->entry_of[read->instr->results->id] = stack->entry;
        EACH (use, read->instr->results->uses)
            if (use->instr->op == OP_RESHAPE && use->instr->region == read->instr->region)
                r->entry_of[use->instr->results->id] = stack->entry;
    }
}

/* An op that only the backward pass needed has moved there, and is not done twice. */
static void rename_moved(const struct recomputer *r, struct graph *graph)
{
    bool *stays = NEW(r->scratch, bool, r->passes->graph->instrs.count);
    for (int id = 0; id < r->passes->turn; id++) {
        const struct instr *instr = r->passes->graph->instrs.at[id];
        const struct instr *twin = instr->result_count ? r->copier.twins[instr->results->id]->instr : NULL;
        stays[id] = twin && twin->id < graph->instrs.count && graph->instrs.at[twin->id] == twin;
    }
    for (int id = 0; id < r->passes->graph->values.count; id++) {
        const struct instr *instr = r->passes->graph->values.at[id]->instr;
        if (!r->needs.copied[id] || !r->again[id] || stays[instr->id])
            continue;
        struct instr *copy = r->again[id]->instr;
        copy->is_recomputed = instr->is_recomputed;
        copy->name = instr->name;
        for (int i = 0; i < instr->result_count; i++)
            copy->results[i].name = instr->results[i].name;
    }
}

const struct graph *graph_recompute(struct arena *arena, const struct passes *passes, const bool *recomputed,
                                    const bool *in_memory)
{
    const struct graph *graph = passes->graph;
    if (!passes->region)
        return graph;
    struct arena *scratch = arena_new();
    int count = graph->values.count;
    struct recomputer r = {.arena = arena,
                           .scratch = scratch,
                           .passes = passes,
                           .in_memory = in_memory,
                           .needs = passes_needs(scratch, passes, recomputed),
                           .copier = copier_new(scratch, graph),
                           .again = NEW(scratch, struct value *, count),
                           .stack = NEW(scratch, struct value *, count),
                           .entry_of = NEW(scratch, const struct value *, count),
                           .wanted_by = NEW(scratch, int, count)};
    EACH (scan, passes->scans.list)
        EACH (stack, (*scan)->stacks)
            find_entries(&r, stack);
    struct graph *made = graph_like(arena, graph);
    copy_region(&r, graph->entry, made->entry, NULL);
    graph_settle(arena, made);
    rename_moved(&r, made);
    arena_free(scratch);
    return made;
}

struct ints recomputed_unless_kept(struct arena *arena, const struct passes *passes, const bool *kept)
{
    int count = passes->graph->values.count;
    bool *others = NEW(arena, bool, count);
    for (int id = 0; id < count; id++)
        others[id] = !kept[id];
    struct needs needs = passes_needs(arena, passes, others);
    VEC(int64_t) ids = {0};
    for (int id = 0; id < count; id++)
        if (needs.copied[id] &&
            (passes->read_back[id] || !is_made_from_scalars(passes, passes->graph->values.at[id])))
            PUSH(arena, ids, id);
    return (struct ints){ids.at, ids.count};
}
