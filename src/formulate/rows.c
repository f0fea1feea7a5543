/* A buffer's life is counted in stretches, each by the one node that knows most about it then. */
#include "shardplan/formulate/rows.h"

#include "shardplan/analysis/flow.h"
#include "shardplan/analysis/yields.h"
#include "shardplan/formulate/follow.h"
#include "shardplan/formulate/presence.h"
#include "shardplan/formulate/storage.h"

/* A copy or a buffer that is small beside all the others, and gone in a moment, is not worth a node. */
enum { LARGE_PART = 256, LONG_LIFE = 32 };

struct counter {
    struct hub_builder *hubs;
    struct space *space;
    struct presences presences;
    int64_t large_bytes;
    int *counted_until; /* by the id of a buffer: the end of its stretches so far */
    struct map scaled;
    struct yields yields;
};

/* Where the stretches of one value's tree go. */
struct tree_count {
    struct backing source;
    struct backing unstored; /* what stays alive while the root is held by none */
    int end;
    int copies_until; /* the same as `counted_until`, for copies that are held for their descendants */
};

static void add_usage(struct counter *counter, int node, const int64_t *bytes, int first, int last)
{
    if (first <= last)
        PUSH(counter->hubs->lists->arena, counter->space->problem.usages,
             (struct usage){node, first, last + 1, bytes});
}

static const int64_t *scaled(struct counter *counter, const int64_t *bytes, int count, double share)
{
    struct {
        const int64_t *bytes;
        double share;
    } key = {bytes, share};
    void **slot = share != 1 ? map_slot(&counter->scaled, &key, sizeof key) : NULL;
    if (slot && !*slot) {
        int64_t *part = *slot = NEW(counter->scaled.arena, int64_t, count);
        for (int label = 0; label < count; label++)
            part[label] = (int64_t)((double)bytes[label] * share);
    }
    return slot ? *slot : bytes;
}

/* Counts whatever of a stretch of the buffer is not counted yet. */
static void count_stretch(struct counter *counter, struct backing backing, int node, const int64_t *bytes,
                          int first, int last)
{
    int *until =
        backing.buffer && !backing.buffer->on_host ? &counter->counted_until[backing.buffer->id] : NULL;
    if (!until || MAX(first, *until) > last)
        return;
    int labels = counter->space->builder.nodes.at[node].label_count;
    bool is_slot = slot_of(backing.buffer) != backing.buffer;
    int copies =
        is_slot ? 1 : buffer_copies(counter->yields, (struct lifetime){backing.buffer->instr->id, last + 1});
    add_usage(counter, node, scaled(counter, bytes, labels, backing.share * copies), MAX(first, *until),
              last);
    *until = last + 1;
}

static bool leaf_reaches_destination(const struct counter *counter, const struct fork *leaf)
{
    EACH (use, leaf->demand->uses)
        if (use_reaches_destination(counter->space->setup, &counter->presences, *use))
            return true;
    return false;
}

/* Its copy may then be written straight there, and take no room. */
static bool reaches_destination(const struct counter *counter, const struct fork *fork)
{
    EACH (child, fork->children)
        if (!fork->entered && reaches_destination(counter, *child))
            return true;
    return fork->demand && leaf_reaches_destination(counter, fork);
}

static int needed_until(const struct counter *counter, const struct fork *leaf)
{
    const struct setup *setup = counter->space->setup;
    int until = 0;
    EACH (use, leaf->demand->uses) {
        const struct instr *user = use->instr;
        const struct value *result = alias_through(setup, *use);
        bool is_fused = user->result_count == 1 && !counter->presences.liveness.owner[user->results[0].id];
        bool passes_on = result ? counter->presences.liveness.owner[result->id] != result : is_fused;
        int last = passes_on && setup->cloning[user->id] == NOT_CLONED
                       ? counter->presences.liveness.last_read[(result ? result : user->results)->id]
                       : user->id;
        until = MAX(until, last);
    }
    return until;
}

static bool is_worth_a_node(const struct counter *counter, const struct value *value, int first, int last)
{
    return shape_bytes(value->shape) >= counter->large_bytes || last - first >= LONG_LIFE;
}

static bool counts_copy(void *context, const struct value *value, const struct fork *leaf, bool is_alone)
{
    const struct counter *counter = context;
    return !leaf_reaches_destination(counter, leaf) &&
           (is_alone || is_worth_a_node(counter, value, leaf->time, needed_until(counter, leaf)));
}

/* A view or an update of the leaf's copy is counted with that copy. */
static void pass_over_aliases(struct counter *counter, const struct fork *leaf, int until)
{
    EACH (use, leaf->demand->uses) {
        const struct value *alias = alias_through(counter->space->setup, *use);
        const struct value *owner = alias ? counter->presences.liveness.owner[alias->id] : NULL;
        if (owner && owner != alias)
            counter->counted_until[owner->id] = MAX(counter->counted_until[owner->id], until + 1);
    }
}

static void count_fork(struct counter *counter, struct tree_count *tree, const struct fork *fork,
                       int ancestors_until)
{
    int node = fork->choice.group, until = fork->demand ? needed_until(counter, fork) : fork_held_until(fork);
    tree->end = MAX(tree->end, until + 1);
    if (!fork->labels)
        return;
    const int64_t *const *bytes = fork->labels->bytes;
    bool is_root = ancestors_until == 0;
    if (is_root)
        count_stretch(counter, tree->unstored, node, bytes[HELD_BY_NONE], fork->time, until);
    count_stretch(counter, tree->source, node, bytes[HELD_BY_SOURCE], fork->time, until);
    if (!reaches_destination(counter, fork))
        add_usage(counter, node,
                  scaled(counter, bytes[HELD_AS_COPY], counter->space->builder.nodes.at[node].label_count,
                         buffer_copies(counter->yields, (struct lifetime){fork->time, until + 1})),
                  fork->time, until);
    int first = MAX(fork->time, MAX(ancestors_until, tree->copies_until));
    if (!is_root && first <= until) {
        add_usage(counter, node, bytes[HELD_BY_ANCESTOR], first, until);
        tree->copies_until = until + 1;
    }
    if (fork->demand)
        pass_over_aliases(counter, fork, until);
    EACH (child, fork->children)
        count_fork(counter, tree, *child, MAX(MAX(ancestors_until, 1), until + 1));
}

/* Any clone that a kernel loads is a buffer. One stands for all. */
static void count_clone(struct counter *counter, const struct value *value, const struct demands *demands)
{
    const struct setup *setup = counter->space->setup;
    EACH (demand, demands->list) {
        struct use use = demand->uses.at[0];
        if (setup->cloning[use.instr->id] != NOT_CLONED || !instr_loads(use.instr, use.operand) ||
            follow_user(counter->space->candidates, value->instr, demand->choice.list)->results[0] !=
                demand->choice.list)
            continue;
        count_stretch(counter, (struct backing){value, 1}, demand->choice.group, demand->choice.list->bytes,
                      counter->presences.start[value->id], last_time_of_use(use.instr, value->instr->region));
        return;
    }
}

/* The first tree on such a buffer, or on a view of it, decides whether it is there until then. */
static void count_if_stored(struct counter *counter, const struct value *value, struct tree_count tree,
                            const struct fork *root)
{
    const struct value *buffer = tree.source.buffer;
    int first = counter->presences.start[buffer->id],
        last = counter->presences.liveness.last_read[buffer->id];
    if (counter->counted_until[buffer->id] > 0 || !root->labels || first > last ||
        !is_worth_a_node(counter, value, first, last))
        return;
    struct storage_choice choice = add_storage_node(counter->hubs, value, root);
    count_stretch(counter, tree.source, choice.node, choice.stored, first, last);
    count_stretch(counter, tree.unstored, choice.node, choice.fused, first, last);
}

static void count_tree(struct counter *counter, const struct value *value, struct fork *root)
{
    const struct presences *presences = &counter->presences;
    const struct setup *setup = counter->space->setup;
    const struct value *owner = presences->liveness.owner[value->id];
    struct tree_count tree = {.source = presences->backings[value->id]};
    bool in_doubt = !tree.source.buffer && owner && presences->of[owner->id] == PRESENCE_UNLESS_SLICED;
    add_hubs(counter->hubs, value, root, in_doubt && setup->fusion.repeatable[owner->id]);
    /* Whether a view is stored depends on the view's own readers. */
    if (in_doubt && !(root->demand && instr_is_view(demand_user(root->demand)))) {
        tree = (struct tree_count){{owner, 1}, presences->if_fused[owner->id], 0, 0};
        count_if_stored(counter, value, tree, root);
    }
    count_fork(counter, &tree, root, 0);
    /* A fused reader may keep any version alive, and is counted for that only once the tree is done. */
    if (tree.source.buffer)
        counter->counted_until[tree.source.buffer->id] =
            MAX(counter->counted_until[tree.source.buffer->id], tree.end);
}

static void count_value(struct counter *counter, const struct value *value, const struct demands *demands)
{
    const struct presences *presences = &counter->presences;
    struct spec_choice own = counter->space->groups.values[value->id];
    bool is_owner = presences->liveness.owner[value->id] == value;
    spec whole = SPEC_WHOLE;
    if (is_scalar(value))
        own = (struct spec_choice){FIXED_GROUP, spec_list_of(counter->hubs->lists, value->shape, &whole, 1)};
    if (!own.list) {
        if (is_owner && presences->of[value->id] == PRESENCE_UNLESS_SLICED)
            count_clone(counter, value, demands);
        return;
    }
    int last = is_input(value) ? presences->liveness.duration - 1 : presences->liveness.last_read[value->id];
    count_stretch(counter, presences->backings[value->id], own.group, own.list->bytes,
                  is_owner ? presences->start[value->id] : value->instr->id + 1, last);
    if (counter->space->trees[value->id])
        count_tree(counter, value, counter->space->trees[value->id]);
}

void add_hubs_and_rows(struct hub_builder *builder, const struct demands *demands)
{
    struct arena *arena = builder->lists->arena;
    struct space *space = builder->space;
    const struct graph *graph = space->setup->graph;
    struct counter counter = {builder,
                              space,
                              presences_analyse(arena, space->setup, &space->groups, demands),
                              .counted_until = NEW(arena, int, graph->values.count),
                              .scaled = {.arena = arena},
                              .yields = yields_of(arena, graph)};
    EACH (value, graph->values)
        if (counter.presences.liveness.owner[(*value)->id] == *value)
            counter.large_bytes += shape_bytes((*value)->shape) / LARGE_PART;
    builder->counts_copy = counts_copy;
    builder->context = &counter;
    EACH (value, graph->values)
        count_value(&counter, *value, &demands[(*value)->id]);
    builder->counts_copy = NULL;
    builder->context = NULL;
}
