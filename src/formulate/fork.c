#include "shardplan/formulate/fork.h"

#include <stdlib.h>

#include "shardplan/analysis/flow.h"
#include "shardplan/plan/frequency.h"

/* More users of one kind than this share a single fork. */
enum { MOST_PAIRED = 8 };

/* Users of a kind tend to want the same spec, so they share a branch. The optimizer, which comes long after
 * the model and usually reads a weight as it is stored, parts from the rest first. */
enum user_kind { USER_PRODUCT, USER_OTHER, USER_OPTIMIZER };

struct branch {
    struct fork *fork;
    enum user_kind kind;
    int number;
};

struct grower {
    struct arena *arena;
    const struct setup *setup;
    const struct value *value;
    bool hoists;
};

static struct fork *add_fork(const struct grower *grower, const struct region *region, int time)
{
    if (grower->hoists)
        region = rarest_region(grower->setup, region, grower->value->instr->region);
    return COPY(grower->arena, struct fork, &((struct fork){.region = region, .time = time}), 1);
}

static enum user_kind kind_of(const struct setup *setup, const struct fork *fork)
{
    const struct instr *user = fork->demand ? demand_user(fork->demand) : NULL;
    if (!user || instr_has(user, TRAIT_MULTIPLIES))
        return USER_PRODUCT;
    bool updates =
        user->result_count > 0 && !is_flow(user) && setup->roles[user->results[0].id] == ROLE_UPDATE;
    return updates ? USER_OPTIMIZER : USER_OTHER;
}

static int by_kind(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : a->number - b->number;
}

/* Before the last kind, or else at the longest pause; 0 if they stay together. */
static int parting(const struct branch *branches, int count)
{
    int at = count - 1;
    while (at > 0 && branches[at - 1].kind == branches[count - 1].kind)
        at--;
    if (at > 0 || count > MOST_PAIRED)
        return at;
    for (int i = 1, longest = -1; i < count; i++) {
        int pause = branches[i].fork->time - branches[i - 1].fork->time;
        at = pause > longest ? i : at;
        longest = MAX(longest, pause);
    }
    return at;
}

static struct fork *join(const struct grower *grower, const struct region *region,
                         const struct branch *branches, int count)
{
    if (count == 1)
        return branches[0].fork;
    struct fork *fork = add_fork(grower, region, 0);
    int at = parting(branches, count);
    if (at > 0) {
        struct fork *a = join(grower, region, branches, at),
                    *b = join(grower, region, branches + at, count - at);
        PUSH(grower->arena, fork->children, a->time <= b->time ? a : b);
        PUSH(grower->arena, fork->children, a->time <= b->time ? b : a);
    }
    for (int i = 0; i < count && at == 0; i++)
        PUSH(grower->arena, fork->children, branches[i].fork);
    fork->time = fork->children.at[0]->time;
    return fork;
}

/* How many of the demands, which are in order of time, come no later than this instruction. */
static int count_until(const struct demand *const *demands, int count, int last)
{
    int until = 0;
    while (until < count && demand_user(demands[until])->id <= last)
        until++;
    return until;
}

static struct fork *grow(const struct grower *grower, const struct region *region,
                         const struct demand *const *demands, int count);

static struct fork *enter(const struct grower *grower, const struct instr *owner,
                          const struct demand *const *demands, int count)
{
    struct fork *fork = add_fork(grower, owner->region, owner->id);
    fork->entered = owner;
    for (int i = 0, done = 0; i < owner->region_count; i++) {
        int within = count_until(demands + done, count - done, region_return(owner->regions[i])->id);
        if (within > 0)
            PUSH(grower->arena, fork->children, grow(grower, owner->regions[i], demands + done, within));
        done += within;
    }
    return fork;
}

static struct fork *grow(const struct grower *grower, const struct region *region,
                         const struct demand *const *demands, int count)
{
    struct branch *branches = NEW(grower->arena, struct branch, count);
    int made = 0;
    for (int done = 0, taken; done < count; done += taken, made++) {
        const struct instr *user = demand_user(demands[done]), *owner = user;
        while (owner->region != region)
            owner = owner->region->owner;
        taken = owner == user ? 1 : count_until(demands + done, count - done, last_id_within(owner));
        struct fork *fork =
            owner == user ? add_fork(grower, region, user->id) : enter(grower, owner, demands + done, taken);
        fork->demand = owner == user ? demands[done] : NULL;
        branches[made] = (struct branch){fork, kind_of(grower->setup, fork), made};
        if (grower->hoists && fork->children.count == 1) {
            branches[made].fork = fork->children.at[0];
            branches[made].fork->time = fork->time;
        }
    }
    qsort(branches, (size_t)made, sizeof *branches, by_kind);
    return join(grower, region, branches, made);
}

static int by_time(const void *left, const void *right)
{
    const struct demand *a = *(const struct demand *const *)left, *b = *(const struct demand *const *)right;
    int first = demand_user(a)->id, second = demand_user(b)->id;
    return first != second ? first - second : (a > b) - (a < b);
}

struct fork *fork_new(struct arena *arena, const struct setup *setup, const struct value *value,
                      const struct demands *demands, bool hoists)
{
    int count = demands->list.count;
    if (count == 0)
        return NULL;
    const struct demand **sorted = NEW(arena, const struct demand *, count);
    for (int i = 0; i < count; i++)
        sorted[i] = &demands->list.at[i];
    qsort(sorted, (size_t)count, sizeof(const struct demand *), by_time);
    return grow(&(struct grower){arena, setup, value, hoists}, value->instr->region, sorted, count);
}

int fork_held_until(const struct fork *fork)
{
    if (fork->entered && fork->entered->op == OP_WHILE)
        return last_id_within(fork->entered);
    return fork->children.at[fork->children.count - 1]->time - 1;
}
