/* shardplan check: is a stored plan valid for this graph, and what does it cost now? */
#include "shardplan/cli/command.h"
#include "shardplan/cli/stored.h"
#include "shardplan/write/plan.h"

bool command_check(struct run *run)
{
    enum { JSON, TEXT };
    static const char *const formats[] = {[JSON] = "json", [TEXT] = "text"};
    int format = flag_choice(run, "emit", "format", formats, COUNT(formats));
    const struct report *stored;
    struct outcome outcome;
    const char *stale;
    if (format < 0 || !load_checked_plan(run, &stored, &outcome, &stale))
        return false;
    struct text out = {.arena = run->arena};
    const char *summary = check_summary(run->arena, stored, &outcome);
    if (format == JSON) {
        write_check_json(&out, stored, &outcome, stale);
        run->summary = summary;
    } else {
        text_printf(&out, "%s\n", summary);
    }
    return run_output(run, &out);
}
