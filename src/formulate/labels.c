/* Between the labels of a solution and the specs of a plan. */
#include "shardplan/formulate/fork.h"
#include "shardplan/formulate/space.h"

static void assign_versions(struct arena *arena, struct assignment *assignment, const struct fork *fork,
                            const struct version *parent, const int *labels)
{
    struct version *version = NEW(arena, struct version, 1);
    *version = (struct version){spec_at(fork->choice.list, labels[fork->choice.group]), fork->region, parent};
    EACH (child, fork->children)
        assign_versions(arena, assignment, *child, version, labels);
    for (int i = 0; fork->demand && i < fork->demand->uses.count; i++) {
        struct use use = fork->demand->uses.at[i];
        const struct supply ***supplies = &assignment->supplies[use.instr->id];
        if (!*supplies)
            *supplies = NEW(arena, const struct supply *, use.instr->operand_count);
        struct supply supply = {version, (*supplies)[use.operand]};
        (*supplies)[use.operand] = COPY(arena, struct supply, &supply, 1);
    }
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
    const struct graph *graph = space->setup->graph;
    struct assignment assignment = groups_assignment(arena, graph, &space->groups, labels);
    assignment.saves_memory = space->with_memory;
    /* Random hubs would repeat steps, which XLA merges. */
    if (space->setup->options->solver == SOLVER_RANDOM)
        return assignment;
    assignment.supplies = NEW(arena, const struct supply **, graph->instrs.count);
    for (int id = 0; id < graph->values.count; id++)
        if (space->trees[id])
            assign_versions(arena, &assignment, space->trees[id], NULL, labels);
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
