/* shardplan diff: what changed between two plans, and whether that is a regression. */
#include "shardplan/write/diff.h"
#include "shardplan/base/units.h"
#include "shardplan/cli/command.h"
#include "shardplan/cli/stored.h"

bool command_diff(struct run *run)
{
    enum { TEXT, JSON, MARKDOWN };
    static const char *const formats[] = {[TEXT] = "text", [JSON] = "json", [MARKDOWN] = "markdown"};
    int format = flag_choice(run, "emit", "format", formats, COUNT(formats));
    const char *gate = flag_value(run, "max-regression");
    double max_regression = 0;
    if (format < 0 || (gate && !quantity_parse(gate, QUANTITY_FRACTION, flag_place(run, "max-regression"),
                                               &max_regression, run->diag)))
        return false;
    const struct report *old = load_report(run, run->operands.at[0]);
    const struct report *new = old ? load_report(run, run->operands.at[1]) : NULL;
    if (!new) {
        /* Here a no would mean that the plans differ. */
        if (run->diag->status == STATUS_NO)
            run->diag->status = STATUS_BAD_INPUT;
        return false;
    }
    struct difference difference = plan_diff(run->arena, old, new);
    if (gate)
        difference_gate(&difference, max_regression);
    struct text out = {.arena = run->arena};
    if (format == JSON)
        write_diff_json(&out, &difference);
    else if (format == MARKDOWN)
        write_diff_markdown(&out, &difference);
    else
        write_diff_text(&out, &difference, run_colour(run));
    run->status = difference_fails(&difference) ? STATUS_NO : STATUS_DONE;
    return run_output(run, &out);
}
