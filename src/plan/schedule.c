#include "shardplan/plan/schedule.h"

/* An exchange of halos comes before the op's work, and whatever finishes its results after. */
static int steps_before_work(struct steps steps)
{
    int count = 0;
    while (count < steps.count && steps.at[count].collective == COLLECTIVE_PERMUTE)
        count++;
    return count;
}

static void add_steps(struct schedule *schedule, const struct instr *instr, struct steps steps, int first,
                      int end)
{
    for (int i = first; i < end; i++)
        schedule->entries[schedule->duration++] = (struct schedule_entry){instr, &steps.at[i]};
}

struct schedule schedule_new(struct arena *arena, const struct graph *graph, const struct steps *steps)
{
    int most = graph->instrs.count, *starts = NEW(arena, int, graph->instrs.count + 1);
    for (int id = 0; id < graph->instrs.count; id++)
        most += steps[id].count;
    struct schedule schedule = {NEW(arena, struct schedule_entry, most), 0, starts};
    EACH (at, graph->instrs) {
        const struct instr *instr = *at;
        struct steps own = steps[instr->id];
        int before = steps_before_work(own);
        add_steps(&schedule, instr, own, 0, before);
        if (instr->op != OP_RESHARD)
            schedule.entries[schedule.duration++] = (struct schedule_entry){instr, NULL};
        add_steps(&schedule, instr, own, before, own.count);
        starts[instr->id + 1] = schedule.duration;
    }
    return schedule;
}

struct lifetime schedule_times(const struct schedule *schedule, struct lifetime ids)
{
    return (struct lifetime){schedule->starts[ids.start], schedule->starts[ids.end]};
}
