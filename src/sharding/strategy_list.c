/* The one enumerator of strategies: every way to give mesh axes to a rule's factors, and to finish. */
#include <stdlib.h>

#include "shardplan/sharding/runs.h"
#include "shardplan/sharding/split.h"

/* Only this many of the largest factors are split, and of the largest result dimensions scattered into. */
enum { MAX_TARGETS = 8 };

/* What makes a strategy the first to go from a set that is too large. */
enum {
    PENALTY_IDLE_AXIS = 1,
    PENALTY_UNEVEN = 2,
    PENALTY_SCATTER = 2,
    PENALTY_TWO_FINISHES = 3,
    PENALTY_OUT_OF_ORDER = 4,
    PENALTY_EXTRA_SCATTER_TARGET = 6,
};

struct targets {
    int count;
    struct target {
        int number;
        int64_t size;
    } at[MAX_TARGETS + 1];
};

struct candidate {
    struct split split;
    int penalty;
    int64_t smallest; /* of the factors that it splits */
    int number, runs;
};

struct enumerator {
    const struct splitter *splitter;
    unsigned extras;
    struct arena *scratch;
    struct targets factors;
    struct axis_list by_speed;
    spec *specs;
    VEC(struct candidate) candidates;
};

/* Keeps the largest, in the order in which they were offered. */
static void offer_target(struct targets *targets, int number, int64_t size)
{
    if (size < 2)
        return;
    targets->at[targets->count++] = (struct target){number, size};
    if (targets->count <= MAX_TARGETS)
        return;
    int smallest = 0;
    for (int i = 1; i < targets->count; i++)
        if (targets->at[i].size <= targets->at[smallest].size)
            smallest = i;
    targets->count--;
    for (int i = smallest; i < targets->count; i++)
        targets->at[i] = targets->at[i + 1];
}

static int scatter_penalty(const struct rule *rule, const struct split *split)
{
    const struct placing *scatter = &split->scatter;
    if (!scatter->count)
        return 0;
    uint64_t dimensions = 0;
    for (int i = 0; i < scatter->count; i++)
        dimensions |= (uint64_t)1 << scatter->at[i].target;
    return PENALTY_SCATTER + PENALTY_EXTRA_SCATTER_TARGET * (__builtin_popcountll(dimensions) - 1) +
           PENALTY_TWO_FINISHES * (placing_axes(scatter) != split_reduced(rule, split));
}

static bool is_uneven(const struct splitter *splitter, const struct split *split, int factor)
{
    int tiles = mesh_group_size(splitter->mesh, placing_axes_of(&split->factors, factor));
    return splitter->rule->factors.at[factor].size % tiles != 0;
}

static struct candidate rate(const struct splitter *splitter, const struct split *split, bool in_order)
{
    struct candidate candidate = {.split = *split, .smallest = INT64_MAX};
    if (!split->factors.count && !split->partial_operands)
        return candidate;
    unsigned idle =
        mesh_split_axes(splitter->mesh) & ~placing_axes(&split->factors) & ~split->partial_operands;
    candidate.penalty = PENALTY_IDLE_AXIS * __builtin_popcount(idle) + PENALTY_OUT_OF_ORDER * !in_order +
                        scatter_penalty(splitter->rule, split);
    for (int i = 0; i < split->factors.count; i++) {
        int factor = split->factors.at[i].target;
        candidate.penalty += PENALTY_UNEVEN * is_uneven(splitter, split, factor);
        candidate.smallest = MIN(candidate.smallest, splitter->rule->factors.at[factor].size);
    }
    return candidate;
}

/* What the axes of each run do, as a number that is 0 if they are idle. */
struct roles {
    int count;
    int at[MAX_SPLIT_AXES];
};

static struct roles roles_of_runs(const struct enumerator *enumerator, const struct split *split)
{
    int by_axis[MAX_AXES];
    EACH (axis, enumerator->by_speed)
        by_axis[*axis] = (int)(split->partial_operands >> *axis & 1);
    EACH (placed, split->factors)
        by_axis[placed->axis] = 2 + placed->target;
    EACH (placed, split->scatter)
        by_axis[placed->axis] = -(by_axis[placed->axis] * MAX_RANK + placed->target);
    struct roles roles = {0};
    EACH (axis, enumerator->by_speed)
        if (!roles.count || roles.at[roles.count - 1] != by_axis[*axis])
            roles.at[roles.count++] = by_axis[*axis];
    return roles;
}

/* Most strategies of a set have the most runs, so those must also be plain: even, with one way to finish, and
 * neither idle in the middle nor busy alike at both ends. */
static bool has_few_runs(const struct enumerator *enumerator, const struct split *split)
{
    enum { SLIGHT_PADDING = 16 }; /* elements a tile */
    const struct splitter *splitter = enumerator->splitter;
    struct roles roles = roles_of_runs(enumerator, split);
    if (roles.count != MOST_RUNS)
        return roles.count < MOST_RUNS;
    EACH (placed, split->factors)
        if (is_uneven(splitter, split, placed->target) &&
            splitter->rule->factors.at[placed->target].size <
                (int64_t)SLIGHT_PADDING * mesh_devices(splitter->mesh))
            return false;
    return roles.at[1] != 0 && (roles.at[0] != roles.at[2] || roles.at[0] == 0) &&
           scatter_penalty(splitter->rule, split) <= PENALTY_SCATTER;
}

/* The user could as well have written two axes of equal links the other way round, and where their sizes
 * differ that matters: only the minor one can be gathered or sliced alone. */
static bool may_swap(const struct enumerator *enumerator, int first, int second)
{
    const struct axis *a = &enumerator->splitter->mesh->axes[first],
                      *b = &enumerator->splitter->mesh->axes[second];
    return enumerator->extras & WITH_ANY_ORDER ||
           (enumerator->by_speed.count <= MOST_RUNS && a->size != b->size && a->bandwidth == b->bandwidth &&
            a->latency == b->latency);
}

static bool has_allowed_order(const struct enumerator *enumerator, spec s)
{
    for (uint32_t left = spec_dimensions(s); left; left &= left - 1) {
        struct axis_list axes = spec_axes(s, __builtin_ctz(left));
        for (int major = 0; major < axes.count; major++)
            for (int minor = major + 1; minor < axes.count; minor++)
                if (axes.at[major] > axes.at[minor] && !may_swap(enumerator, axes.at[major], axes.at[minor]))
                    return false;
    }
    return true;
}

static void consider(struct enumerator *enumerator, struct split *split)
{
    const struct splitter *splitter = enumerator->splitter;
    const struct instr *instr = splitter->rule->instr;
    bool few_runs = enumerator->extras & FEW_RUNS;
    if (few_runs && !has_few_runs(enumerator, split))
        return;
    split_specs(splitter->rule, split, enumerator->specs);
    /* Grouped heads need an axis the size of the key heads first, wherever the mesh has it. */
    bool in_order = true, any_order = splitter->rule->work == WORK_ATTENTION && !split->scatter.count;
    for (int i = 0; i < instr->operand_count + instr->result_count; i++) {
        spec s = enumerator->specs[i];
        if (spec_in_mesh_order(s))
            continue;
        if ((!any_order && !has_allowed_order(enumerator, s)) ||
            (few_runs && spec_runs(&enumerator->by_speed, s) > MOST_RUNS))
            return;
        in_order = false;
    }
    if (split_fault(splitter, split, enumerator->specs))
        return;
    struct candidate candidate = rate(splitter, split, in_order);
    candidate.runs = few_runs ? roles_of_runs(enumerator, split).count : 0;
    candidate.number = enumerator->candidates.count;
    PUSH(enumerator->scratch, enumerator->candidates, candidate);
}

/* One of a split's two placings, being filled. */
struct filling {
    struct enumerator *enumerator;
    struct split *split;
    struct placing *placing;
    const struct targets *targets;
    void (*visit)(struct enumerator *enumerator, struct split *split);
};

/* Visits every way to leave each of the axes out or to give it to a target. */
static void place_axes(const struct filling *filling, unsigned axes)
{
    if (!axes) {
        filling->visit(filling->enumerator, filling->split);
        return;
    }
    int axis = __builtin_ctz(axes);
    unsigned rest = axes & (axes - 1);
    struct placing *placing = filling->placing, before = *placing;
    place_axes(filling, rest);
    for (int t = 0; t < filling->targets->count; t++) {
        int target = filling->targets->at[t].number;
        *placing = placing_with(before, axis, target);
        place_axes(filling, rest);
        /* Moves the new axis ahead of one more of its target's each time. */
        for (int at = before.count, i = at - 1; i >= 0; i--) {
            if (before.at[i].target != target)
                continue;
            if (!may_swap(filling->enumerator, before.at[i].axis, axis))
                break;
            placing->at[at].axis = placing->at[i].axis;
            placing->at[i].axis = axis;
            at = i;
            place_axes(filling, rest);
        }
    }
    *placing = before;
}

static void list_finishes(struct enumerator *enumerator, struct split *split)
{
    const struct rule *rule = enumerator->splitter->rule;
    if (enumerator->extras & FEW_RUNS && roles_of_runs(enumerator, split).count > MOST_RUNS)
        return;
    unsigned reduced = split_reduced(rule, split);
    bool may_stay_partial = reduced && (enumerator->extras & WITH_PARTIAL_RESULT) && op_makes_partial(rule);
    if (!may_stay_partial || !split->partial_operands) {
        int result =
            reduced && (enumerator->extras & WITH_SCATTER) ? split_scattered_result(rule, split) : -1;
        struct targets dimensions = {0};
        for (int d = 0; result >= 0 && d < rule->instr->results[result].shape.rank; d++)
            offer_target(&dimensions, d, rule->instr->results[result].shape.size[d]);
        struct filling scatter = {enumerator, split, &split->scatter, &dimensions, consider};
        place_axes(&scatter, result >= 0 ? reduced : 0);
    }
    if (may_stay_partial) {
        struct split partial = *split;
        partial.partial_result = true;
        consider(enumerator, &partial);
    }
}

static void list_candidates(struct enumerator *enumerator)
{
    const struct rule *rule = enumerator->splitter->rule;
    const struct instr *instr = rule->instr;
    for (int f = 0; f < rule->factors.count; f++)
        if (rule->factors.at[f].kind != FACTOR_WHOLE)
            offer_target(&enumerator->factors, f, rule->factors.at[f].size);
    enumerator->by_speed = axes_by_speed(enumerator->splitter->mesh);
    enumerator->specs = NEW(enumerator->scratch, spec, instr->operand_count + instr->result_count);

    unsigned axes = mesh_split_axes(enumerator->splitter->mesh);
    unsigned may_be_partial =
        (enumerator->extras & WITH_PARTIAL_OPERANDS) && instr_is_linear(rule->instr) ? axes : 0;
    unsigned partial = 0;
    do {
        struct split split = {.partial_operands = partial};
        struct filling factors = {enumerator, &split, &split.factors, &enumerator->factors, list_finishes};
        place_axes(&factors, axes & ~partial);
    } while ((partial = next_subset(partial, may_be_partial)));
}

static int by_number(const void *left, const void *right)
{
    return ((const struct candidate *)left)->number - ((const struct candidate *)right)->number;
}

static int by_use(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->penalty != b->penalty)
        return a->penalty - b->penalty;
    if (a->smallest != b->smallest)
        return a->smallest > b->smallest ? -1 : 1;
    return by_number(a, b);
}

struct strategies splitter_list(const struct splitter *splitter, unsigned extras)
{
    struct enumerator enumerator = {.splitter = splitter, .extras = extras, .scratch = arena_new()};
    list_candidates(&enumerator);
    struct candidate *candidates = enumerator.candidates.at;
    int count =
        extras & FEW_RUNS ? enumerator.candidates.count : MIN(enumerator.candidates.count, MAX_STRATEGIES);
    if (count < enumerator.candidates.count) {
        qsort(candidates, (size_t)enumerator.candidates.count, sizeof *candidates, by_use);
        qsort(candidates, (size_t)count, sizeof *candidates, by_number);
    }
    struct strategy *strategies = NEW(splitter->arena, struct strategy, count);
    for (int i = 0; i < count; i++) {
        split_specs(splitter->rule, &candidates[i].split, enumerator.specs);
        strategies[i] = split_strategy(splitter, &candidates[i].split, enumerator.specs);
        strategies[i].runs = candidates[i].runs;
    }
    arena_free(enumerator.scratch);
    return (struct strategies){strategies, count};
}

/* The switches ask for as much as some plain strategy gives, batch dimensions first, so one always remains.
 */
struct splitter splitter_new(struct arena *arena, const struct mesh *mesh, const struct options *options,
                             const struct target *target, const struct rule *rule)
{
    enum { BATCH_FACTORS_WANTED = 2 };
    struct splitter splitter = {
        .arena = arena, .mesh = mesh, .options = options, .target = target, .rule = rule};
    if (!instr_has(rule->instr, TRAIT_MULTIPLIES) ||
        !(options->split_batched_dots || options->no_recomputed_dots))
        return splitter;
    struct enumerator enumerator = {.splitter = &splitter, .scratch = arena_new()};
    list_candidates(&enumerator);
    EACH (candidate, enumerator.candidates) {
        int batch = MIN(split_batch_factors(rule, &candidate->split), BATCH_FACTORS_WANTED);
        int devices = mesh_group_size(mesh, placing_axes(&candidate->split.factors));
        batch = options->split_batched_dots ? batch : 0;
        devices = options->no_recomputed_dots ? devices : 0;
        if (batch > splitter.least_batch_factors ||
            (batch == splitter.least_batch_factors && devices > splitter.least_devices)) {
            splitter.least_batch_factors = batch;
            splitter.least_devices = devices;
        }
    }
    arena_free(enumerator.scratch);
    return splitter;
}
