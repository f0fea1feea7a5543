/* What the results of explain and sweep say of one trial. */
#include "shardplan/write/trials.h"

#include <string.h>

#include "shardplan/write/plan_parts.h"

/* The details go on to list buffers, which would not suit a table. */
const char *trial_failure(struct arena *arena, const struct trial *trial)
{
    const char *message = trial->diag.message, *details = trial->diag.details;
    if (!details)
        return one_line(arena, message);
    details += strspn(details, " ");
    return arena_printf(arena, "%s; %.*s", message, (int)strcspn(details, "(;\n"), details);
}

void put_trial(struct text *out, const struct trial *trial)
{
    if (!trial_has_plan(trial)) {
        put_string(out, "ruled_out", trial_failure(out->arena, trial));
        return;
    }
    put_line(out, 2);
    put_solver(out, &trial->solver);
    put_line(out, 2);
    put_cost(out, "cost", &trial->cost);
}
