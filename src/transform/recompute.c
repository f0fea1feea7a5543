/* Copies the graph, and before each op of the backward pass what it needs, behind a barrier. */
#include "shardplan/transform/recompute.h"

#include <stdlib.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/transform/make.h"
#include "shardplan/transform/recomputer.h"

static struct value *for_backward(const struct recomputer *r, const struct value *value)
{
    return r->again[value->id] ? r->again[value->id] : r->copier.twins[value->id];
}

void copy_again(struct recomputer *r, const struct instr *instr, struct region *region)
{
    struct instr *copy = derived_copy(r->arena, instr);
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

void want_again(struct recomputer *r, const struct value *value, const struct instr *reader)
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
void want_sources(struct recomputer *r, const struct region *region, const struct instr *reader)
{
    for (int next = 0; next < r->wanted.count; next++) {
        const struct value *value = r->wanted.at[next];
        for (int i = 0; r->needs.copied[value->id] && !r->again[value->id] && i < value->instr->operand_count;
             i++) {
            const struct value *operand = value->instr->operands[i];
            if (region == r->passes->region || operand->instr->region == region)
                want_again(r, operand, reader);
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
                want_again(r, value, reader);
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
                    want_again(r, (*instr)->operands[i], scan->backward);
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
    struct instr *copy = derived_copy(r->arena, instr);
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
