#include "shardplan/analysis/liveness.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/ops/rule.h"

/* By value id. */
struct lives {
    struct arena *arena;
    const struct graph *graph;
    const enum storage *storage;
    const struct value **owner;
    int *last;
    struct lifetime *lifetime;
    enum fusing fuses;
    const bool *const *may_move;
};

int last_time_of_use(const struct instr *user, const struct region *region)
{
    int time = user->id;
    for (const struct region *inner = user->region; inner != region; inner = region_parent(inner))
        if (inner->owner->op == OP_WHILE)
            time = last_id_within(inner->owner);
    return time;
}

/* An op that we know nothing of may return any operand's buffer. */
static bool is_opaque(struct arena *arena, const struct instr *instr)
{
    return (instr->op == OP_UNKNOWN || instr->op == OP_CUSTOM_CALL) && !rule_of(arena, instr).known;
}

static bool may_move(const struct lives *lives, const struct instr *instr, int operand)
{
    return lives->may_move && lives->may_move[instr->id] && lives->may_move[instr->id][operand];
}

/* A reshard may run as early as before the outermost loop or conditional that its user is in. */
static int time_before_first_move(const struct lives *lives, const struct value *value)
{
    EACH (use, value->uses) {
        const struct instr *user = use->instr;
        if (!may_move(lives, user, use->operand))
            continue;
        while (user->region != value->instr->region)
            user = user->region->owner;
        return user->id - 1;
    }
    return 0;
}

static void find_last_reads(struct lives *lives)
{
    for (int id = 0; lives->may_move && id < lives->graph->values.count; id++)
        lives->last[id] = time_before_first_move(lives, lives->graph->values.at[id]);
    for (int id = lives->graph->instrs.count - 1; id >= 0; id--) {
        const struct instr *instr = lives->graph->instrs.at[id];
        bool opaque = is_opaque(lives->arena, instr);
        int kept_until = 0;
        for (int i = 0; i < instr->result_count; i++) {
            int result = instr->results[i].id;
            lives->last[result] = MAX(lives->last[result], last_id_within(instr));
            if (opaque || lives->storage[result] == STORAGE_FUSED)
                kept_until = MAX(kept_until, lives->last[result]);
        }
        for (int i = 0; i < instr->operand_count; i++) {
            const struct value *operand = instr->operands[i];
            if (may_move(lives, instr, i))
                continue;
            int last = MAX(kept_until, last_time_of_use(instr, operand->instr->region));
            if (i < instr->result_count && lives->storage[instr->results[i].id] == STORAGE_VIEW)
                last = MAX(last, lives->last[instr->results[i].id]);
            lives->last[operand->id] = MAX(lives->last[operand->id], last);
        }
    }
}

/* Readers of the old contents may be fused into such an update. A kernel needs its array to itself. */
static bool is_fused_update(const struct instr *instr)
{
    return instr_updates(instr, 0) && !instr_has(instr, TRAIT_LOADS);
}

/* Whether a later op updates the same array or hands it on. Mere readers can run before the update. */
static bool target_is_claimed_later(const struct instr *update)
{
    const struct value *target = update->operands[0];
    for (int i = target->uses.count - 1; target->uses.at[i].instr != update; i--) {
        struct use use = target->uses.at[i];
        if (is_flow(use.instr) || (is_fused_update(use.instr) && use.operand == 0))
            return true;
    }
    return false;
}

/* An update is made in place unless the buffer is the caller's, comes from outside the region, or must keep
 * its old contents. */
static bool updates_in_place(const struct lives *lives, const struct instr *instr)
{
    bool is_update =
        instr_updates(instr, 0) && instr->result_count == 1 &&
        (is_fused_update(instr) ? !target_is_claimed_later(instr) : instr->operands[0]->uses.count == 1);
    const struct value *target = is_update ? lives->owner[instr->operands[0]->id] : NULL;
    if (!target || (is_input(target) && !lives->graph->inputs[target->instr->id].donated))
        return false;
    return target->instr->region == instr->region || target->instr == instr->region->owner;
}

static const struct value *first_owner(const struct lives *lives, const struct value *value)
{
    const struct instr *instr = value->instr;
    if (lives->storage[value->id] == STORAGE_FUSED)
        return NULL;
    if (lives->storage[value->id] == STORAGE_VIEW || updates_in_place(lives, instr))
        return lives->owner[instr->operands[value->index]->id];
    return slot_of(value);
}

/* What a region returns is written straight to its destination. */
static void merge_with_destinations(struct lives *lives)
{
    const struct graph *graph = lives->graph;
    const struct value **written_to = NEW(lives->arena, const struct value *, graph->values.count);
    EACH (region, graph->regions) {
        struct instr *end = region_return(*region);
        for (int i = 0; i < end->operand_count; i++) {
            const struct value *owner = lives->owner[end->operands[i]->id];
            if (owner && owner->instr->region == *region && !is_input(owner) && !written_to[owner->id])
                written_to[owner->id] = destination_of(graph, (struct use){end, i});
        }
    }
    for (int id = 0; id < graph->values.count; id++)
        while (lives->owner[id] && written_to[lives->owner[id]->id])
            lives->owner[id] = written_to[lives->owner[id]->id];
}

static void find_lifetimes(struct lives *lives)
{
    const struct graph *graph = lives->graph;
    EACH (at, graph->values) {
        const struct value *value = *at, *owner = lives->owner[value->id];
        if (owner == value)
            lives->lifetime[value->id] = is_input(value)
                                             ? (struct lifetime){0, graph->instrs.count}
                                             : (struct lifetime){value->instr->id, value->instr->id + 1};
        if (owner)
            lives->lifetime[owner->id].end = MAX(lives->lifetime[owner->id].end, lives->last[value->id] + 1);
    }
}

bool reuses_operands(const struct instr *instr, enum fusing fuses)
{
    return fuses != FUSES_VIEWS && (op_has(instr->op, TRAIT_ELEMENTWISE) || instr->op == OP_WHILE ||
                                    (instr_updates(instr, 0) && !is_fused_update(instr)));
}

/* A result that takes over a dying buffer is charged from the next time on. */
static void reuse_dying_buffers(struct lives *lives)
{
    const struct graph *graph = lives->graph;
    EACH (at, graph->values) {
        const struct value *dying = *at;
        if (lives->owner[dying->id] != dying || is_input(dying))
            continue;
        const struct instr *reader = graph->instrs.at[lives->lifetime[dying->id].end - 1];
        bool in_place = reuses_operands(reader, lives->fuses);
        for (int i = 0; in_place && reader != dying->instr && i < reader->result_count; i++) {
            const struct value *result = &reader->results[i];
            bool suits = reader->op == OP_WHILE
                             ? lives->owner[reader->operands[i]->id] == dying
                             : shape_elements(result->shape) == shape_elements(dying->shape) &&
                                   result->shape.type->bits == dying->shape.type->bits;
            if (suits && lives->owner[result->id] == result &&
                lives->lifetime[result->id].start == reader->id) {
                lives->lifetime[result->id].start++;
                break;
            }
        }
    }
}

struct liveness liveness_analyse(struct arena *arena, const struct graph *graph, const enum storage *storage,
                                 enum fusing fuses, const bool *const *may_move)
{
    int count = graph->values.count;
    struct lives lives = {arena,
                          graph,
                          storage,
                          NEW(arena, const struct value *, count),
                          NEW(arena, int, count),
                          NEW(arena, struct lifetime, count),
                          fuses,
                          may_move};
    find_last_reads(&lives);
    EACH (value, graph->values)
        lives.owner[(*value)->id] = first_owner(&lives, *value);
    merge_with_destinations(&lives);
    find_lifetimes(&lives);
    reuse_dying_buffers(&lives);
    return (struct liveness){graph->instrs.count, lives.owner, lives.lifetime, lives.last};
}
