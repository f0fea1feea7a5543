/* Writes a value's alternatives, as text or JSON. */
#include "shardplan/write/trials.h"

#include "shardplan/report/summary.h"
#include "shardplan/write/overview.h"
#include "shardplan/write/plan_parts.h"

static const char *text_of(struct arena *arena, const struct explanation *explanation, spec s)
{
    return spec_text(arena, explanation->outcome->plan->setup->mesh, s,
                     explanation->subject.first->shape.rank);
}

static void write_subject(struct text *out, const struct explanation *explanation, bool colour)
{
    struct arena *arena = out->arena;
    const struct value *value = explanation->subject.first;
    const char *source = source_text(arena, value->instr);
    write_line(out, TONE_HEADING, colour, "%s = %s %s%s%s", value->name, shape_text(arena, value->shape),
               instr_op_name(value->instr), *source ? ", at " : "", source);
    if (value->label)
        write_line(out, TONE_PLAIN, colour, "  %s", value->label);
    if (explanation->subject.count > 1)
        write_line(out, TONE_PLAIN, colour, "  and %d more that match '%s', which are pinned with it",
                   explanation->subject.count - 1, explanation->subject.match);
}

static void add_alternative(struct table *table, const struct explanation *explanation,
                            const struct alternative *alternative, double seconds)
{
    struct arena *arena = table->arena;
    const struct trial *trial = alternative->trial;
    const struct cost_figures *cost = &trial->cost;
    bool is_chosen = alternative->spec == explanation->chosen;
    const char *s = text_of(arena, explanation, alternative->spec), *star = is_chosen ? "*" : "";
    if (!trial_has_plan(trial)) {
        TABLE_ROW(table, TONE_FAINT, star, s, "-", "", "", "",
                  arena_printf(arena, "ruled out: %s", trial_failure(arena, trial)));
        return;
    }
    TABLE_ROW(
        table, is_chosen ? TONE_GOOD : TONE_PLAIN, star, s, seconds_text(arena, cost->total_seconds),
        same_figure(seconds, cost->total_seconds) ? "same" : change_text(arena, seconds, cost->total_seconds),
        communication_text(arena, cost),
        arena_printf(arena, "%s%s", cost->fits ? "" : "over: ", bytes_text(arena, (double)cost->peak_bytes)),
        trial->description);
}

void write_explanation_text(struct text *out, const struct explanation *explanation, bool colour)
{
    struct arena *arena = out->arena;
    struct cost_figures cost = outcome_cost(explanation->outcome);
    struct solver_figures solver =
        outcome_solver(explanation->outcome, explanation->outcome->plan->setup->options->solver);
    write_subject(out, explanation, colour);
    text_put(out, "\n");
    write_line(out, TONE_PLAIN, colour, "The plan has it as %s %s",
               text_of(arena, explanation, explanation->chosen), explanation->strategy);
    if (explanation->pin)
        write_line(out, TONE_PLAIN, colour, "  under the pin %s, which the lines below replace",
                   explanation->pin->text);
    write_line(out, TONE_PLAIN, colour, "  step time %s (%s), peak memory %s",
               seconds_text(arena, cost.total_seconds), quality_text(arena, &solver),
               bytes_text(arena, (double)cost.peak_bytes));
    text_put(out, "\n");
    write_line(out, TONE_HEADING, colour, "The whole step, planned again with each spec pinned");
    struct table table = {.arena = arena, .alignment = "llrrrrl"};
    TABLE_ROW(&table, TONE_FAINT, "", "spec", "step time", "change", "communication", "peak memory",
              "strategy");
    EACH (alternative, explanation->alternatives)
        add_alternative(&table, explanation, alternative, cost.total_seconds);
    write_table(out, &table, colour);
    const struct trial *best = explanation->alternatives.at->trial;
    if (!explanation->pin && trial_has_plan(best) &&
        best->cost.total_seconds < cost.total_seconds * (1 - 1e-6))
        write_line(out, TONE_FAINT, colour,
                   "A pin can gain a little: the search stops within a gap, and an unpinned op may follow a "
                   "neighbour.");
}

void write_explanation_json(struct text *out, const struct explanation *explanation)
{
    const struct value *value = explanation->subject.first;
    const struct mesh *mesh = explanation->outcome->plan->setup->mesh;
    struct trial plain = {
        .cost = outcome_cost(explanation->outcome),
        .solver = outcome_solver(explanation->outcome, explanation->outcome->plan->setup->options->solver)};
    text_put(out, "{");
    put_string(out, "name", value->name);
    if (value->label)
        put_string(out, "label", value->label);
    put_string(out, "op", instr_op_name(value->instr));
    put_string(out, "shape", shape_text(out->arena, value->shape));
    put_integer(out, "matches", explanation->subject.count);
    put_spec(out, "spec", mesh, (struct report_spec){explanation->chosen, value->shape.rank});
    put_trial(out, &plain);
    open_list(out, "alternatives", 1);
    EACH (alternative, explanation->alternatives) {
        put_line(out, 1);
        text_put(out, "{");
        put_spec(out, "spec", mesh, (struct report_spec){alternative->spec, value->shape.rank});
        put_string(out, "pin",
                   arena_printf(out->arena, "%s=%s", explanation->subject.match,
                                text_of(out->arena, explanation, alternative->spec)));
        put_bool(out, "chosen", alternative->spec == explanation->chosen);
        if (trial_has_plan(alternative->trial))
            put_string(out, "strategy", alternative->trial->description);
        put_trial(out, alternative->trial);
        text_put(out, "}");
    }
    text_put(out, "]}\n");
}
