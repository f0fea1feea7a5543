/* What the results of explain and sweep say of one trial. */
#include "shardplan/write/trials.h"

#include <string.h>

#include "shardplan/write/plan_parts.h"

/* A message may go on to list buffers, which would not suit a table. */
const char *trial_failure(struct arena *arena, const struct trial *trial)
{
    const char *message = trial->diag.message, *more = strchr(message, '\n');
    if (!more)
        return message;
    const char *second = more + strspn(more, "\n ");
    return arena_printf(arena, "%.*s; %.*s", (int)(more - message), message, (int)strcspn(second, "(;\n"),
                        second);
}

void put_trial(struct text *out, const struct trial *trial)
{
    if (!trial_has_plan(trial)) {
        put_string(out, "ruled_out", trial->diag.message);
        return;
    }
    put_line(out, 2);
    put_solver(out, &trial->solver);
    put_line(out, 2);
    put_cost(out, "cost", &trial->cost);
}
