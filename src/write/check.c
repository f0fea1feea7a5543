/* Writes the verdict on a stored plan that is valid. */
#include "shardplan/write/plan.h"

#include <string.h>

#include "shardplan/base/units.h"
#include "shardplan/write/plan_parts.h"

void write_check_json(struct text *out, const struct report *stored, const struct outcome *outcome,
                      const char *stale)
{
    struct cost_figures cost = outcome_cost(outcome);
    text_put(out, "{");
    put_bool(out, "valid", true);
    put_bool(out, "figures_match", !stale);
    put_line(out, 1);
    put_cost(out, "cost", &cost);
    if (stale) {
        put_line(out, 1);
        put_cost(out, "stored_cost", &stored->cost);
    }
    text_put(out, "}\n");
}

static void put_figure(struct text *out, const char *title, enum quantity kind, double stored, double now)
{
    const char *was = quantity_text(out->arena, kind, stored), *is = quantity_text(out->arena, kind, now);
    text_printf(out, "%s %s", title, is);
    if (strcmp(was, is) != 0)
        text_printf(out, " (stored: %s)", was);
}

const char *check_summary(struct arena *arena, const struct report *stored, const struct outcome *outcome)
{
    struct cost_figures cost = outcome_cost(outcome);
    struct text line = {.arena = arena};
    put_figure(&line, "The plan is valid: step time", QUANTITY_SECONDS, stored->cost.total_seconds,
               cost.total_seconds);
    put_figure(&line, ", peak memory", QUANTITY_BYTES, (double)stored->cost.peak_bytes,
               (double)cost.peak_bytes);
    return text_string(&line);
}
