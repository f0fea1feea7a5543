/* Writes a plan's buffers as JSON: who owns each, when it lives, and which are live at the peak. */
#include "shardplan/write/plan.h"

#include "shardplan/report/summary.h"
#include "shardplan/write/plan_parts.h"

/* A resharded copy is named after its source and its spec: `w@[-,y]`. */
static const char *name_of(struct arena *arena, const struct plan *plan, const struct value *value)
{
    if (value->instr->op != OP_RESHARD)
        return value->name;
    return arena_printf(arena, "%s@%s", reshard_source(value)->name,
                        spec_text(arena, plan->setup->mesh, plan->specs[value->id], value->shape.rank));
}

static void put_buffer(struct text *out, const struct outcome *outcome, const struct value *buffer)
{
    struct lifetime lifetime = outcome->evaluation.liveness.lifetime[buffer->id];
    put_string(out, "kind", memory_kind_name(memory_kind_of(outcome->plan, buffer)));
    put_integer(out, "bytes", value_bytes(outcome->plan, buffer));
    put_integer(out, "start", lifetime.start);
    put_integer(out, "end", lifetime.end);
}

static void start_value(struct text *out, const struct plan *plan, const struct value *value, int indent)
{
    put_line(out, indent);
    text_put(out, "{");
    put_string(out, "name", name_of(out->arena, plan, value));
    if (reshard_source(value)->label)
        put_string(out, "label", reshard_source(value)->label);
    put_string(out, "shape", shape_text(out->arena, value->shape));
    put_spec(out, "spec", plan->setup->mesh, (struct report_spec){plan->specs[value->id], value->shape.rank});
}

static void put_peak(struct text *out, const struct outcome *outcome)
{
    const struct evaluation *evaluation = &outcome->evaluation;
    const struct instr *instr = evaluation->schedule.entries[evaluation->peak_time].instr;
    put_raw(out, "peak", "{");
    put_integer(out, "bytes", evaluation->peak_bytes);
    put_integer(out, "time", evaluation->peak_time);
    put_string(out, "at",
               instr->result_count ? name_of(out->arena, outcome->plan, instr->results)
                                   : report_user_name(out->arena, instr));
    put_integer(out, "scratch_bytes", evaluation->instrs[instr->id].scratch_bytes);
    put_raw(out, "live", "[");
    const struct value **buffers;
    int count = peak_buffers(out->arena, outcome->plan, evaluation, &buffers);
    for (int i = 0; i < count; i++) {
        start_value(out, outcome->plan, buffers[i], 2);
        put_buffer(out, outcome, buffers[i]);
        text_put(out, "}");
    }
    text_put(out, "]}");
}

void write_liveness(struct text *out, const struct outcome *outcome)
{
    const struct plan *plan = outcome->plan;
    const struct liveness *liveness = &outcome->evaluation.liveness;
    text_put(out, "{");
    put_integer(out, "duration", liveness->duration);
    put_integer(out, "peak_memory_bytes", outcome->evaluation.peak_bytes);
    put_line(out, 1);
    put_peak(out, outcome);
    open_list(out, "values", 1);
    EACH (each, plan->graph->values) {
        const struct value *value = *each, *owner = liveness->owner[value->id];
        start_value(out, plan, value, 2);
        put_integer(out, "time", outcome->evaluation.schedule.starts[value->instr->id]);
        if (owner)
            put_string(out, "owner", name_of(out->arena, plan, owner));
        else
            put_raw(out, "owner", "null");
        if (owner == value)
            put_buffer(out, outcome, value);
        text_put(out, "}");
    }
    text_put(out, "]}\n");
}
