#include "shardplan/search/pick.h"

#include <math.h>

#include "shardplan/cost/price.h"
#include "shardplan/formulate/space.h"

bool picker_open(struct arena *arena, const struct setup *setup, struct picker *picker, struct diag *diag)
{
    struct lists lists = lists_new(arena, setup->mesh, setup->router);
    struct candidate_cache cache = candidate_cache_new(arena, setup, &lists);
    picker->setup = setup;
    /* A heuristic takes what it is led to, and can afford to list that on all but the most axes. */
    cache.few_runs &= cache.by_speed.count == MAX_SPLIT_AXES;
    if (!groups_form(&cache, false, &picker->groups, diag))
        return false;
    picker->labels = NEW(arena, int, picker->groups.list.count);
    for (int group = FIXED_GROUP + 1; group < picker->groups.list.count; group++)
        picker->labels[group] = NOT_PICKED;
    return true;
}

bool picked_spec(const struct picker *picker, const struct value *value, spec *s)
{
    struct spec_choice choice = picker->groups.values[value->id];
    if (!choice.list || picker->labels[choice.group] == NOT_PICKED)
        return false;
    *s = spec_at(choice.list, picker->labels[choice.group]);
    return true;
}

double spec_distance(const struct setup *setup, struct shape shape, spec a, spec b)
{
    if (a == b)
        return 0;
    int moved = 0;
    for (int axis = 0; axis < setup->mesh->rank; axis++)
        moved += spec_dimension_of(a, axis) != spec_dimension_of(b, axis);
    double seconds = route_seconds(setup->router, shape, a, b) + route_seconds(setup->router, shape, b, a);
    return moved + (isinf(seconds) ? 1 : seconds / (1 + seconds));
}

void pick_nearest(struct picker *picker, int group, spec target)
{
    const struct spec_list *specs = picker->groups.list.at[group].specs;
    double least = INFINITY;
    picker->labels[group] = 0;
    for (int label = 0; label < specs->count; label++) {
        double distance = spec_distance(picker->setup, specs->set->shape, spec_at(specs, label), target);
        if (distance < least) {
            least = distance;
            picker->labels[group] = label;
        }
    }
}

static double seconds_of(const struct picker *picker, const struct instr *instr,
                         const struct strategy *strategy)
{
    double seconds = compute_seconds(picker->setup, instr, strategy) + strategy->seconds;
    for (int i = 0; i < instr->operand_count; i++) {
        spec from = SPEC_WHOLE;
        if (picked_spec(picker, instr->operands[i], &from))
            seconds +=
                route_seconds(picker->setup->router, instr->operands[i]->shape, from, strategy->operands[i]);
    }
    /* Whether a partial sum pays depends on terms that are not picked yet. */
    return instr->result_count && spec_partial(strategy->results[0]) ? INFINITY : seconds;
}

void pick_strategy(struct picker *picker, int group, preference *prefer, void *context)
{
    const struct instr *instr = picker->groups.list.at[group].leader;
    const struct strategy_list *strategies = picker->groups.members[instr->id].strategies;
    double best_rank = INFINITY, least = INFINITY;
    int best = 0;
    for (int label = 0; label < strategies->count; label++) {
        double rank = prefer(context, instr, strategies->at[label]);
        double seconds = rank <= best_rank ? seconds_of(picker, instr, strategies->at[label]) : INFINITY;
        if (!isinf(seconds) && (rank < best_rank || seconds < least)) {
            best = label;
            best_rank = rank;
            least = seconds;
        }
    }
    picker->labels[group] = best;
}

bool picker_offer(struct arena *arena, const struct picker *picker, struct best *best, struct diag *diag)
{
    const struct setup *setup = picker->setup;
    struct assignment assignment = groups_assignment(arena, setup->graph, &picker->groups, picker->labels);
    if (!best_offer(best, &assignment, diag))
        return false;
    /* Copies made before a loop may be what does not fit. */
    assignment.saves_memory = true;
    return best_fits(best) || setup->graph->regions.count == 1 || best_offer(best, &assignment, diag);
}
