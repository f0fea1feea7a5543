/* Writes the data of a plan's page. The scripts that draw it are in page/. */
#include "shardplan/write/plan.h"

#include <string.h>

#include "shardplan/base/map.h"
#include "shardplan/report/summary.h"
#include "shardplan/report/timeline.h"
#include "shardplan/target/grid/layout.h"
#include "shardplan/write/overview.h"
#include "shardplan/write/page.h"
#include "shardplan/write/pipeline.h"
#include "shardplan/write/plan_parts.h"
#include "shardplan/write/recomputed.h"

enum {
    MEMORY_POINTS = 800,
    TIMELINE_SLICES = 600,
    COSTLIEST_SHOWN = 12,
    LARGEST_SHOWN = 10,
    LONGEST_NAME = 400
};

/* A node is a value before any reshard, an op without a result, or an output. */
struct page_writer {
    struct text *out;
    struct arena *arena;
    const struct outcome *outcome;
    const struct plan *plan;
    struct map numbers; /* of the strings, most of which many nodes share */
    VEC(const char *) strings;
    int *first_node; /* by instruction id */
};

static void put_shared(struct page_writer *writer, const char *string)
{
    void **slot = map_slot(&writer->numbers, string, strlen(string));
    if (!*slot) {
        *slot = COPY(writer->arena, int, &writer->strings.count, 1);
        PUSH(writer->arena, writer->strings, string);
    }
    put_integer(writer->out, NULL, *(int *)*slot);
}

static const char *spec_of(const struct page_writer *writer, const struct value *value)
{
    return spec_text(writer->arena, writer->plan->setup->mesh, writer->plan->specs[value->id],
                     value->shape.rank);
}

/* The node of the value, or of the one that it is a copy of. */
static int node_of(const struct page_writer *writer, const struct value *value)
{
    value = reshard_source(value);
    return writer->first_node[value->instr->id] + value->index;
}

static int node_at(const struct page_writer *writer, const struct instr *instr)
{
    return instr->result_count ? node_of(writer, instr->results) : writer->first_node[instr->id];
}

static void put_priced_steps(struct text *out, const struct page_writer *writer, const struct instr *instr)
{
    int64_t trips = report_trips(writer->outcome, instr);
    EACH (step, writer->outcome->evaluation.instrs[instr->id].steps) {
        text_printf(out, "%s%s", out->length ? ", then " : "",
                    steps_text(writer->arena, writer->plan->setup->mesh, (struct steps){step, 1}));
        if (step->collective != COLLECTIVE_SLICE)
            text_printf(out, " (%s, %s%s)", bytes_text(writer->arena, (double)step->payload),
                        seconds_text(writer->arena, step->seconds),
                        trips > 1 ? arena_printf(writer->arena, ", %lld times", (long long)trips) : "");
    }
}

/* Returns whether the route communicates. */
static bool put_route(struct text *out, const struct page_writer *writer, const struct value *value)
{
    if (value->instr->op != OP_RESHARD)
        return false;
    bool communicates = put_route(out, writer, value->instr->operands[0]);
    put_priced_steps(out, writer, value->instr);
    return communicates ||
           writer->outcome->evaluation.instrs[value->instr->id].steps.at->collective != COLLECTIVE_SLICE;
}

/* The node that it comes from; or, with a reshard, [node, the spec read, the steps, whether they
 * communicate]. */
static void put_edge(struct page_writer *writer, const struct value *operand)
{
    const struct value *source = reshard_source(operand);
    if (source != operand)
        put_raw(writer->out, NULL, "[");
    put_integer(writer->out, NULL, node_of(writer, source));
    if (source == operand)
        return;
    struct text route = {.arena = writer->arena};
    bool communicates = put_route(&route, writer, operand);
    put_shared(writer, spec_of(writer, operand));
    put_shared(writer, text_string(&route));
    put_bool(writer->out, NULL, communicates);
    text_put(writer->out, "]");
}

static double step_seconds(const struct page_writer *writer, const struct instr *instr)
{
    double seconds = 0;
    EACH (step, writer->outcome->evaluation.instrs[instr->id].steps)
        seconds += step->seconds * (double)report_trips(writer->outcome, instr);
    return seconds;
}

static double reshard_seconds(const struct page_writer *writer, const struct value *value)
{
    double seconds = 0;
    EACH (use, value->uses)
        if (use->instr->op == OP_RESHARD)
            seconds += step_seconds(writer, use->instr) + reshard_seconds(writer, use->instr->results);
    return seconds;
}

struct node {
    const char *name, *label, *op;
    const struct instr *instr;
    const struct value *array; /* NULL for an op without a result */
    bool pays;                 /* for its op: the first result does */
    int first_operand, operand_count;
};

/* "f32[32,64]", or on a grid of cores "f32[32,64], width on 1x8 cores". */
static const char *shard_text(const struct page_writer *writer, const struct value *value)
{
    const struct mesh *mesh = writer->plan->setup->mesh;
    spec s = writer->plan->specs[value->id];
    const char *shard = shape_text(writer->arena, shard_shape(writer->arena, mesh, value->shape, s));
    if (!mesh->shares_dram)
        return shard;
    struct core_grid grid = layout_grid(mesh, value->shape, s);
    const char *place =
        grid.rows ? arena_printf(writer->arena, "on %dx%d cores", grid.rows, grid.columns) : "in DRAM";
    return arena_printf(writer->arena, "%s, %s %s", shard, layout_name(layout_of(mesh, value->shape, s)),
                        place);
}

/* The order is that of `readNode` in page/graph.js. Times are in nanoseconds. */
static void put_node(struct page_writer *writer, struct node node)
{
    struct text *out = writer->out, steps = {.arena = writer->arena};
    const struct instr *instr = node.instr;
    double trips = node.pays ? (double)report_trips(writer->outcome, instr) : 0;
    bool is_result = node.array && node.array->instr == instr;
    if (node.pays)
        put_priced_steps(&steps, writer, instr);
    put_line(out, 0);
    text_put(out, "[");
    put_string(out, NULL, node.name);
    put_shared(writer, node.label ? node.label : "");
    put_shared(writer, node.op);
    put_shared(writer, node.array ? shape_text(writer->arena, node.array->shape) : "");
    put_shared(writer, node.array ? spec_of(writer, node.array) : "");
    put_shared(writer, node.array ? shard_text(writer, node.array) : "");
    put_shared(writer, source_text(writer->arena, instr));
    put_shared(writer, text_string(&steps));
    put_integer(out, NULL, node.array ? value_bytes(writer->plan, node.array) : 0);
    put_whole(out, NULL, 1e9 * trips * writer->outcome->evaluation.instrs[instr->id].compute_seconds);
    put_whole(out, NULL,
              1e9 * ((node.pays ? step_seconds(writer, instr) : 0) +
                     (is_result ? reshard_seconds(writer, node.array) : 0)));
    for (int i = 0; i < node.operand_count; i++)
        put_edge(writer, instr->operands[node.first_operand + i]);
    text_put(out, "]");
}

/* With the loops around it, so that a body's ops count under the loop's pass. NULL if it has no label. */
static const char *path_of(struct arena *arena, const struct value *value)
{
    const struct instr *owner = value->instr->region->owner;
    const char *around = owner && owner->result_count && value->label ? path_of(arena, owner->results) : NULL;
    return value->label ? source_path(arena, around, value_title(arena, value)) : NULL;
}

/* Returns how many nodes it wrote. */
static int put_nodes(struct page_writer *writer, const struct instr *instr)
{
    const char *op = instr_op_name(instr);
    if (instr == region_return(writer->plan->graph->entry)) {
        for (int i = 0; i < instr->operand_count; i++)
            put_node(writer, (struct node){arena_printf(writer->arena, "output %d", i),
                                           writer->plan->setup->graph->outputs[i].label, "output", instr,
                                           instr->operands[i], false, i, 1});
        return instr->operand_count;
    }
    if (!instr->result_count)
        put_node(writer, (struct node){report_user_name(writer->arena, instr), NULL, op, instr, NULL, true, 0,
                                       instr->operand_count});
    bool by_slot = instr->op == OP_WHILE || instr->op == OP_OPT_BARRIER;
    for (int i = 0; i < instr->result_count; i++) {
        const struct value *value = &instr->results[i];
        put_node(writer, (struct node){value->name, path_of(writer->arena, value), op, instr, value, i == 0,
                                       by_slot ? i : 0, by_slot ? 1 : instr->operand_count});
    }
    return MAX(instr->result_count, 1);
}

static void put_graph(struct page_writer *writer)
{
    int nodes = 0;
    put_raw(writer->out, "nodes", "[");
    EACH (instr, writer->plan->graph->instrs) {
        writer->first_node[(*instr)->id] = nodes;
        if ((*instr)->op != OP_RESHARD)
            nodes += put_nodes(writer, *instr);
    }
    text_put(writer->out, "]");
    put_raw(writer->out, "strings", "[");
    EACH (string, writer->strings)
        put_string(writer->out, NULL, *string);
    text_put(writer->out, "]");
}

/* [bytes, node] at the highest point of each stretch of the schedule. */
static void put_memory(struct page_writer *writer)
{
    const struct evaluation *evaluation = &writer->outcome->evaluation;
    int duration = evaluation->liveness.duration, stride = (duration + MEMORY_POINTS - 1) / MEMORY_POINTS;
    put_raw(writer->out, "memory", "[");
    for (int start = 0; start < duration; start += stride) {
        int highest = start;
        for (int time = start; time < MIN(start + stride, duration); time++)
            highest = evaluation->memory[time] > evaluation->memory[highest] ? time : highest;
        put_raw(writer->out, NULL, "[");
        put_integer(writer->out, NULL, evaluation->memory[highest]);
        put_integer(writer->out, NULL, node_at(writer, evaluation->schedule.entries[highest].instr));
        text_put(writer->out, "]");
    }
    text_put(writer->out, "]");
    const int64_t *bytes = peak_breakdown(writer->arena, writer->outcome);
    put_raw(writer->out, "peak", "{");
    for (int kind = 0; kind < MEMORY_COUNT; kind++)
        put_integer(writer->out, memory_kind_name(kind), bytes[kind]);
    text_put(writer->out, "}");
}

/* [compute, hidden, exposed, the op's node, the collective's node, its words], with times in nanoseconds. */
static void put_timeline(struct page_writer *writer)
{
    const struct schedule_entry *entries = writer->outcome->evaluation.schedule.entries;
    const struct timeline_slice *slices = timeline_slices(writer->arena, writer->outcome, TIMELINE_SLICES);
    struct text *out = writer->out;
    put_raw(out, "timeline", "[");
    for (const struct timeline_slice *slice = slices; slice < slices + TIMELINE_SLICES; slice++) {
        const struct schedule_entry *collective = slice->collective < 0 ? NULL : &entries[slice->collective];
        put_raw(out, NULL,
                arena_printf(writer->arena, "[%.6g, %.6g, %.6g", 1e9 * slice->compute, 1e9 * slice->hidden,
                             1e9 * slice->exposed));
        put_integer(out, NULL, slice->work < 0 ? -1 : node_at(writer, entries[slice->work].instr));
        put_integer(out, NULL, collective ? node_at(writer, collective->instr) : -1);
        put_string(out, NULL,
                   collective ? steps_text(writer->arena, writer->plan->setup->mesh,
                                           (struct steps){collective->step, 1})
                              : "");
        text_put(out, "]");
    }
    text_put(out, "]");
}

/* [node, nanoseconds] for each step that overlap shortens. */
static void put_savings(struct page_writer *writer)
{
    put_raw(writer->out, "savings", "[");
    EACH (instr, writer->plan->graph->instrs) {
        double saved = writer->outcome->evaluation.instrs[(*instr)->id].saved_seconds *
                       (double)report_trips(writer->outcome, *instr);
        if (saved > 0)
            put_raw(writer->out, NULL,
                    arena_printf(writer->arena, "[%d, %.0f]", node_at(writer, *instr), 1e9 * saved));
    }
    text_put(writer->out, "]");
}

/* Each of the next three writes a table, and the nodes that its rows stand for. */

static void put_live(struct page_writer *writer)
{
    struct arena *arena = writer->arena;
    struct buffer_groups groups = peak_groups(arena, writer->outcome);
    struct table table = {.arena = arena, .alignment = "rrllll"};
    TABLE_ROW(&table, TONE_FAINT, "per device", "count", "kind", "shape", "spec", "value");
    int64_t rest = writer->outcome->evaluation.peak_bytes;
    groups.count = MIN(groups.count, LARGEST_SHOWN);
    put_raw(writer->out, "live_nodes", "[");
    EACH (group, groups) {
        const struct value *first = group->members.at[0];
        TABLE_ROW(&table, TONE_PLAIN, bytes_text(arena, (double)group->bytes),
                  arena_printf(arena, "%d", group->members.count),
                  memory_kind_name(memory_kind_of(writer->plan, first)), shape_text(arena, first->shape),
                  spec_of(writer, first), group->pattern);
        rest -= group->bytes;
        put_raw(writer->out, NULL, "[");
        EACH (member, group->members)
            put_integer(writer->out, NULL, node_of(writer, *member));
        text_put(writer->out, "]");
    }
    text_put(writer->out, "]");
    put_integer(writer->out, "live_rest", rest);
    put_table(writer->out, "live", table);
}

static void put_parameters(struct page_writer *writer, const struct report *report)
{
    struct parameter_groups groups = parameter_groups(writer->arena, writer->outcome, report);
    put_raw(writer->out, "parameters_nodes", "[");
    EACH (group, groups) {
        put_raw(writer->out, NULL, "[");
        for (int i = 0; i < group->count; i++)
            put_integer(writer->out, NULL,
                        node_of(writer, region_parameter(writer->plan->graph->entry, group->members[i])));
        text_put(writer->out, "]");
    }
    text_put(writer->out, "]");
    put_table(writer->out, "parameters", parameter_table(writer->arena, writer->outcome, report));
}

static void put_collectives(struct page_writer *writer)
{
    struct collective_groups groups = collective_groups(writer->arena, writer->outcome);
    groups.count = MIN(groups.count, COSTLIEST_SHOWN);
    put_raw(writer->out, "collectives_nodes", "[");
    EACH (group, groups) {
        put_raw(writer->out, NULL, "[");
        EACH (member, group->members)
            put_integer(writer->out, NULL, node_at(writer, *member));
        text_put(writer->out, "]");
    }
    text_put(writer->out, "]");
    put_table(writer->out, "collectives",
              collective_table(writer->arena, writer->outcome, COSTLIEST_SHOWN, LONGEST_NAME));
}

static void put_overview(struct text *out, const struct outcome *outcome, const struct report *report)
{
    struct arena *arena = out->arena;
    put_string(out, "name", report->graph_name);
    put_string(out, "machine", machine_text(arena, report->mesh));
    put_string(out, "quality", quality_text(arena, &report->solver));
    put_string(out, "peak_text", peak_text(arena, report));
    struct mesh of_one_stage = *report->mesh;
    of_one_stage.stages = (struct stage_axis){0};
    put_mesh(out, &of_one_stage);
    put_raw(out, "device_ids", "[");
    for (int i = 0; report->mesh->device_ids && i < mesh_devices(report->mesh); i++)
        put_integer(out, NULL, report->mesh->device_ids[i]);
    text_put(out, "]");
    put_bool(out, "is_grid", report->mesh->shares_dram);
    put_integer(out, "budget", report->options->budget);
    put_cost(out, "cost", &report->cost);
    put_table(out, "axes", axis_table(arena, outcome));
    put_string(out, "rewrite", rewrite_text(arena, report->options, &report->cost));
    put_table(out, "recomputed", recomputed_table(arena, outcome, COSTLIEST_SHOWN, LONGEST_NAME));
    put_raw(out, "warnings", "[");
    EACH (warning, report->warnings)
        put_string(out, NULL, warning->message);
    text_put(out, "]");
}

void write_plan_html(struct text *out, const struct outcome *outcome, const struct report *report)
{
    struct arena *arena = out->arena;
    struct text json = {.arena = arena};
    const struct report *whole = report;
    if (whole->stages) {
        outcome = &whole->stage_outcomes[whole->planned->cost.fullest];
        report = &whole->stages[whole->planned->cost.fullest].report;
    }
    struct page_writer writer = {.out = &json,
                                 .arena = arena,
                                 .outcome = outcome,
                                 .plan = outcome->plan,
                                 .numbers = {.arena = arena},
                                 .first_node = NEW(arena, int, outcome->plan->graph->instrs.count)};
    text_put(&json, "{");
    put_overview(&json, outcome, whole);
    put_integer(&json, "inputs", report->inputs.count);
    if (whole->stages)
        put_pipeline_page(&json, whole);
    put_graph(&writer);
    put_memory(&writer);
    put_timeline(&writer);
    put_savings(&writer);
    put_live(&writer);
    put_parameters(&writer, report);
    put_collectives(&writer);
    text_put(&json, "}\n");
    write_page(out, "plan_body",
               (const char *const[]){"graph", "view", "search", "tiles", "detail", "tree", "memory", "plan",
                                     "pipeline", "timeline", NULL},
               &json);
}
