/* shardplan apply: a stored plan, checked and written in any format without solving. */
#include "shardplan/cli/command.h"
#include "shardplan/cli/emit.h"
#include "shardplan/cli/stored.h"

bool command_apply(struct run *run)
{
    const struct report *stored;
    struct outcome outcome;
    const char *stale;
    if (!load_checked_plan(run, &stored, &outcome, &stale))
        return false;
    const struct format *format = emit_format(run, outcome.plan->setup);
    return format && emit(run, format, outcome.plan->setup, &outcome);
}
