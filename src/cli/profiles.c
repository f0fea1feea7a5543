/* shardplan profiles: the list of built-in profiles, or the text of one. */
#include "shardplan/cli/command.h"
#include "shardplan/cli/load.h"
#include "shardplan/read/settings.h"

static bool list_profiles(struct run *run, struct text *out)
{
    for (const struct source *source = builtin_profiles; source->name; source++) {
        const struct profile *profile = read_profile(run->arena, source, run->diag);
        if (!profile)
            return false;
        text_printf(out, "%-9s %s\n", source->name, profile->description ? profile->description : "");
    }
    return true;
}

bool command_profiles(struct run *run)
{
    struct text out = {.arena = run->arena};
    if (!run->operands.count)
        return list_profiles(run, &out) && run_output(run, &out);
    const struct source *source = builtin_profile(run->operands.at[0]);
    if (!source)
        return unknown_profile(run->operands.at[0], NOWHERE, run->diag);
    text_put(&out, source->text);
    return run_output(run, &out);
}
