/* Between the labels of a solution and the specs of a plan. */
#include "shardplan/formulate/space.h"

static void assign_shared_copy(struct arena *arena, struct assignment *assignment, const struct hub *hub,
                               int label)
{
    struct shared_copy shared_copy = {hub->place, hub->place, spec_at(hub->specs, label)};
    for (int level = 0; level < hub->levels_out[label]; level++)
        shared_copy.region = region_parent(shared_copy.region);
    if (hub->levels_out[label] != NO_COPY)
        PUSH(arena, assignment->shared_copies[hub->value->id].list, shared_copy);
}

struct assignment groups_assignment(struct arena *arena, const struct graph *graph,
                                    const struct groups *groups, const int *labels)
{
    struct assignment assignment = assignment_new(arena, graph);
    for (int id = 0; id < graph->values.count; id++)
        if (groups->values[id].list)
            assignment.values[id] = spec_at(groups->values[id].list, labels[groups->values[id].group]);
    for (int id = 0; id < graph->instrs.count; id++) {
        const struct spec_choice *wanted = groups->members[id].operands;
        int count = wanted ? graph->instrs.at[id]->operand_count : 0;
        spec *specs = NEW(arena, spec, count);
        for (int i = 0; i < count; i++)
            specs[i] = spec_at(wanted[i].list, labels[wanted[i].group]);
        assignment.operands[id] = specs;
    }
    return assignment;
}

struct assignment space_assignment(struct arena *arena, const struct space *space, const int *labels)
{
    struct assignment assignment = groups_assignment(arena, space->setup->graph, &space->groups, labels);
    assignment.saves_memory = space->with_memory;
    for (int i = 0; i < space->hubs.count; i++)
        assign_shared_copy(arena, &assignment, &space->hubs.at[i], labels[space->groups.list.count + i]);
    return assignment;
}

static void vote(int **votes, struct spec_choice choice, spec s)
{
    for (int label = 0; choice.list && label < choice.list->count; label++)
        votes[choice.group][label] += spec_at(choice.list, label) == s;
}

const int *space_labels_near(struct arena *arena, const struct space *space, const struct plan *plan)
{
    const struct groups *groups = &space->groups;
    int **votes = NEW(arena, int *, groups->list.count);
    for (int group = 0; group < groups->list.count; group++)
        votes[group] = NEW(arena, int, groups->list.at[group].label_count);
    EACH (at, plan->graph->instrs) {
        const struct instr *instr = *at, *origin = instr->origin;
        if (!origin || !groups->members[origin->id].operands)
            continue;
        for (int i = 0; i < instr->operand_count; i++)
            vote(votes, groups->members[origin->id].operands[i], plan->specs[instr->operands[i]->id]);
        for (int i = 0; i < instr->result_count; i++)
            vote(votes, groups->values[origin->results[i].id], plan->specs[instr->results[i].id]);
    }
    int *labels = NEW(arena, int, space->problem.nodes.count);
    for (int group = 0; group < groups->list.count; group++)
        for (int label = 1; label < groups->list.at[group].label_count; label++)
            if (votes[group][label] > votes[group][labels[group]])
                labels[group] = label;
    return labels;
}
