/* Reads a stored plan into a report. */
#include "shardplan/read/plan.h"

#include <limits.h>
#include <string.h>

#include "shardplan/base/choice.h"
#include "shardplan/read/plan_fields.h"
#include "shardplan/read/settings.h"
#include "shardplan/report/pipeline.h"

/* These read a member of `members`, which must be there. */
#define STRING(key) field_string(reader, member(reader, &members, key))
#define NUMBER(key) field_number(reader, member(reader, &members, key))
#define INTEGER(key) field_integer(reader, member(reader, &members, key))
#define SPEC(key) field_spec(reader, member(reader, &members, key))
#define ARRAY(key) field_array(reader, member(reader, &members, key))

static const char *optional_string(struct plan_reader *reader, const struct members *members, const char *key)
{
    const char *value = member_optional(reader, members, key);
    return value ? field_string(reader, value) : NULL;
}

static int read_stage_number(struct plan_reader *reader, const struct members *members)
{
    int64_t stage = reader->mesh->stages.size ? field_integer(reader, member(reader, members, "stage")) : 0;
    return (int)MIN(stage, INT_MAX);
}

static enum collective read_collective(struct plan_reader *reader, const char *value)
{
    const char *names[COLLECTIVE_COUNT];
    for (int kind = 0; kind < COLLECTIVE_COUNT; kind++)
        names[kind] = collective_name(kind);
    const char *name = field_string(reader, value);
    int kind = choice_find(name, names, COLLECTIVE_COUNT);
    if (kind < 0 && !reader->failed) {
        reader_fail(reader, STATUS_BAD_INPUT, value, "a step of '%s' is the unknown collective '%s'",
                    reader->subject, name);
        choice_hint(name, names, COLLECTIVE_COUNT, reader->diag);
    }
    return (enum collective)MAX(kind, 0);
}

static struct steps read_steps(struct plan_reader *reader, const char *array, int rank)
{
    VEC(struct step) steps = {0};
    EACH_ELEMENT (element, field_array(reader, array)) {
        struct members members;
        read_members(reader, element, &members);
        struct step step = {.collective = read_collective(reader, member(reader, &members, "collective"))};
        step.axes = field_ordered_axes(reader, member(reader, &members, "axes"));
        struct report_spec to = SPEC("to");
        if (to.rank != rank)
            reader_fail(reader, STATUS_NO, element, "'%s' has a spec of %d dimensions, and a step of %d",
                        reader->subject, rank, to.rank);
        step.to = to.spec;
        step.payload = INTEGER("payload_bytes");
        step.seconds = NUMBER("seconds");
        PUSH(reader->arena, steps, step);
    }
    return (struct steps){steps.at, steps.count};
}

static struct placement read_placement(struct plan_reader *reader, const struct members *members)
{
    const char *layout = optional_string(reader, members, "layout"),
               *array = member_optional(reader, members, "grid");
    const char *rows = first_element(field_array(reader, array));
    int64_t size[] = {field_integer(reader, rows), field_integer(reader, rows ? next_element(rows) : NULL)};
    return (struct placement){layout, (int)MIN(size[0], INT_MAX), (int)MIN(size[1], INT_MAX)};
}

static void read_array(struct plan_reader *reader, const struct members *members, struct report_value *value)
{
    value->shape = field_string(reader, member(reader, members, "shape"));
    value->spec = field_spec(reader, member(reader, members, "spec"));
    value->placement = read_placement(reader, members);
    unsigned partial = field_axes(reader, member_optional(reader, members, "partial"));
    if (partial & spec_used(value->spec.spec))
        reader_fail(reader, STATUS_NO, members->object,
                    "'%s' uses an axis twice: it is split and partial on it", value->name);
    else if (partial)
        value->spec.spec = spec_with_partial(value->spec.spec, partial);
}

static int count_elements(const char *array)
{
    int count = 0;
    EACH_ELEMENT (element, array)
        count++;
    return count;
}

static void read_op(struct plan_reader *reader, const struct members *members, struct report_value *value)
{
    value->op = field_string(reader, member(reader, members, "op"));
    const char *names = field_array(reader, member(reader, members, "operands"));
    const char *next_spec = first_element(field_array(reader, member(reader, members, "operand_specs")));
    struct report_operand *operands = NEW(reader->arena, struct report_operand, count_elements(names));
    bool too_few = false;
    EACH_ELEMENT (name, names) {
        struct report_operand *operand = &operands[value->operands.count++];
        operand->name = field_string(reader, name);
        operand->spec = field_spec(reader, next_spec);
        too_few |= !next_spec;
        next_spec = next_spec ? next_element(next_spec) : NULL;
    }
    value->operands.at = operands;
    if (too_few || next_spec)
        reader_fail(reader, STATUS_NO, members->object,
                    "'%s' does not have one of operand_specs for each of its operands", value->name);
    value->steps = read_steps(reader, member_optional(reader, members, "steps"), value->spec.rank);
    value->trips = field_integer(reader, member_optional(reader, members, "trips"));
}

static void read_sharding(struct plan_reader *reader, const struct members *members,
                          struct report_value *value)
{
    value->clone_of = optional_string(reader, members, "clone_of");
    read_array(reader, members, value);
    const char *array = field_array(reader, member(reader, members, "shard_shape"));
    int64_t *sizes = NEW(reader->arena, int64_t, count_elements(array));
    EACH_ELEMENT (size, array)
        sizes[value->shard_shape.count++] = field_integer(reader, size);
    value->shard_shape.at = sizes;
    read_op(reader, members, value);
}

static struct report_values read_values(struct plan_reader *reader, const char *array,
                                        void (*read_rest)(struct plan_reader *, const struct members *,
                                                          struct report_value *))
{
    struct report_values values = {0};
    struct members members;
    for (const char *element = first_element(array); element && !reader->failed;
         element = element_after(members.end)) {
        read_members(reader, element, &members);
        struct report_value value = {.name = STRING("name"), .line = reader_line(reader, element)};
        reader->subject = value.name;
        value.label = optional_string(reader, &members, "label");
        value.stage = read_stage_number(reader, &members);
        read_rest(reader, &members, &value);
        PUSH(reader->arena, values, value);
    }
    return values;
}

static struct report_user read_user(struct plan_reader *reader, const char *object)
{
    struct members members;
    read_members(reader, object, &members);
    const char *name = STRING("name");
    int64_t operand = INTEGER("operand");
    return (struct report_user){name, (int)MIN(operand, INT_MAX)};
}

static struct report_reshard read_reshard(struct plan_reader *reader, const char *object)
{
    struct members members;
    read_members(reader, object, &members);
    struct report_reshard reshard = {.value = STRING("value"), .line = reader_line(reader, object)};
    reader->subject = reshard.value;
    EACH_ELEMENT (user, ARRAY("users"))
        if (!reader->failed)
            PUSH(reader->arena, reshard.users, read_user(reader, user));
    reshard.stage = read_stage_number(reader, &members);
    reshard.computation = STRING("computation");
    reshard.trips = INTEGER("trips");
    reshard.from = SPEC("from");
    reshard.to = SPEC("to");
    reshard.seconds = NUMBER("seconds");
    reshard.steps = read_steps(reader, member(reader, &members, "steps"), reshard.to.rank);
    return reshard;
}

static struct warning read_warning(struct plan_reader *reader, const char *object)
{
    struct members members;
    read_members(reader, object, &members);
    struct warning warning = {.code = STRING("code")};
    warning.message = STRING("message");
    warning.value = optional_string(reader, &members, "value");
    return warning;
}

static void read_solver(struct plan_reader *reader, const char *object, struct solver_figures *solver)
{
    struct members members;
    read_members(reader, object, &members);
    solver->name = STRING("name");
    solver->status = STRING("status");
    solver->objective_seconds = NUMBER("objective_seconds");
    const char *bound = member_optional(reader, &members, "lower_bound_seconds");
    solver->has_bound = bound != NULL;
    solver->lower_bound_seconds = field_number(reader, bound);
    solver->gap = field_number(reader, member_optional(reader, &members, "gap"));
    solver->interrupted = field_bool(reader, member_optional(reader, &members, "interrupted"));
}

static struct collective_total read_total(struct plan_reader *reader, const char *object)
{
    struct members members;
    read_members(reader, object, &members);
    struct collective_total total = {.count = INTEGER("count")};
    total.payload_bytes = NUMBER("payload_bytes");
    total.seconds = NUMBER("seconds");
    return total;
}

static void read_cost(struct plan_reader *reader, const char *object, struct cost_figures *cost)
{
    struct members members, collectives;
    read_members(reader, object, &members);
    cost->total_seconds = NUMBER("total_seconds");
    cost->compute_seconds = NUMBER("compute_seconds");
    cost->communication_seconds = NUMBER("communication_seconds");
    const char *exposed = member_optional(reader, &members, "exposed_communication_seconds");
    cost->exposed_seconds = exposed ? field_number(reader, exposed) : cost->communication_seconds;
    cost->bubble_seconds = field_number(reader, member_optional(reader, &members, "bubble_seconds"));
    cost->recomputed_seconds = field_number(reader, member_optional(reader, &members, "recomputed_seconds"));
    cost->flops = NUMBER("flops_per_device");
    cost->has_mfu = member_optional(reader, &members, "mfu") != NULL;
    cost->mfu = cost->has_mfu ? NUMBER("mfu") : 0;
    if (member_optional(reader, &members, "tokens_per_second"))
        cost->tokens_per_second = NUMBER("tokens_per_second");
    cost->peak_bytes = INTEGER("peak_memory_bytes");
    cost->fits = field_bool(reader, member(reader, &members, "fits"));
    cost->is_estimate = field_bool(reader, member_optional(reader, &members, "estimate"));
    read_members(reader, member(reader, &members, "collectives"), &collectives);
    for (int kind = 0; kind < COLLECTIVE_SLICE; kind++) {
        const char *total = member_optional(reader, &collectives, collective_name(kind));
        if (total)
            cost->collectives[kind] = read_total(reader, total);
    }
}

/* The mesh, the profile and the options have readers of their own, which take a tree. */
static bool read_stored_settings(struct plan_reader *reader, const struct members *members,
                                 const struct members *with_options, struct report *report)
{
    static const char *const keys[] = {"mesh", "profile", "options"};
    json_t *settings = json_object();
    for (int i = 0; i < COUNT(keys) && !reader->failed; i++) {
        const char *value = member(reader, i + 1 < COUNT(keys) ? members : with_options, keys[i]);
        json_error_t error;
        if (value && json_object_set_new(settings, keys[i],
                                         json_loadb(value, (size_t)(value_end(value) - value),
                                                    JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &error)))
            reader_fail(reader, STATUS_BAD_INPUT, value + error.position, "%s", error.text);
    }
    struct mesh *mesh = NEW(reader->arena, struct mesh, 1);
    struct options *options = NEW(reader->arena, struct options, 1);
    bool read = !reader->failed &&
                read_settings(reader->arena, settings, reader->source->name, mesh, options, reader->diag);
    json_decref(settings);
    reader->mesh = report->mesh = mesh;
    report->options = options;
    return read;
}

/* What a plan and the plan of a stage both have. */
static void read_outline(struct plan_reader *reader, struct members members, struct report *report)
{
    read_solver(reader, member(reader, &members, "solver"), &report->solver);
    read_cost(reader, member(reader, &members, "cost"), &report->cost);
    report->inputs = read_values(reader, ARRAY("inputs"), read_array);
    report->outputs = read_values(reader, ARRAY("outputs"), read_array);
    EACH_ELEMENT (name, ARRAY("computations"))
        PUSH(reader->arena, report->computations, field_string(reader, name));
}

static void read_stage(struct plan_reader *reader, const struct members *root, const char *object,
                       struct report_stage *stage)
{
    struct members members, plan;
    read_members(reader, object, &members);
    stage->seconds = NUMBER("seconds");
    stage->peak_bytes = INTEGER("peak_memory_bytes");
    EACH_ELEMENT (name, ARRAY("parameters"))
        PUSH(reader->arena, stage->parameters, field_string(reader, name));
    read_members(reader, member(reader, &members, "plan"), &plan);
    const struct mesh *mesh = reader->mesh;
    reader->failed |= !read_stored_settings(reader, root, &plan, &stage->report);
    reader->mesh = stage->report.mesh = mesh;
    read_outline(reader, plan, &stage->report);
}

static void read_stages(struct plan_reader *reader, struct members members, struct report *report)
{
    struct members pipeline;
    const char *stages = ARRAY("stages");
    int count = 0;
    if (count_elements(stages) != report->mesh->stages.size)
        reader_fail(reader, STATUS_NO, members.object, "the plan does not list the %d stages of its mesh",
                    report->mesh->stages.size);
    report->stages = NEW(reader->arena, struct report_stage, count_elements(stages));
    for (const char *stage = first_element(stages); stage && !reader->failed; stage = next_element(stage)) {
        report->stages[count].report = (struct report){
            .file = report->file, .graph_name = report->graph_name, .fingerprint = report->fingerprint};
        read_stage(reader, &members, stage, &report->stages[count++]);
    }
    read_members(reader, member(reader, &members, "pipeline"), &pipeline);
    int64_t layers = field_integer(reader, member(reader, &pipeline, "layers"));
    report->layers = (int)MIN(layers, INT_MAX);
}

static void read_body(struct plan_reader *reader, struct members members, struct report *report)
{
    struct members graph;
    read_members(reader, member(reader, &members, "graph"), &graph);
    report->graph_name = field_string(reader, member(reader, &graph, "name"));
    report->fingerprint = field_string(reader, member(reader, &graph, "fingerprint"));
    read_outline(reader, members, report);
    if (report->mesh->stages.size)
        read_stages(reader, members, report);
    report->values = read_values(reader, ARRAY("shardings"), read_sharding);
    report->sinks = read_values(reader, ARRAY("sinks"), read_op);
    EACH_ELEMENT (reshard, ARRAY("reshards"))
        if (!reader->failed)
            PUSH(reader->arena, report->reshards, read_reshard(reader, reshard));
    EACH_ELEMENT (warning, field_array(reader, member_optional(reader, &members, "warnings")))
        if (!reader->failed)
            PUSH(reader->arena, report->warnings, read_warning(reader, warning));
}

static bool not_a_plan(const struct source *source, struct diag *diag)
{
    return diag_error(diag, (struct place){.file = source->name, .line = 1, .column = 1},
                      "this is not a plan, which is a JSON object with \"format\": \"" PLAN_FORMAT "\"") ||
           diag_hint(diag, "make one with 'shardplan GRAPH --mesh 2x4 -o plan.json'; check and apply take "
                           "the graph first");
}

static bool scan_plan(const struct source *source, struct members *root, struct diag *diag)
{
    char first = source->text[strspn(source->text, " \t\r\n")];
    if (first == '[' || (first != '{' && !strstr(source->text, PLAN_FORMAT)))
        return not_a_plan(source, diag);
    struct scanner scanner = {
        .diag = diag,
        .hint = "a plan is strict JSON, with no comment and nothing around it; is this one cut short?"};
    scanner_start_text(&scanner, source);
    return scanner_value(&scanner, root) && scanner_expect_end(&scanner);
}

static bool check_version(struct plan_reader *reader, const struct members *members)
{
    const char *format = member_optional(reader, members, "format");
    if (!format || !value_is(format, PLAN_FORMAT))
        return not_a_plan(reader->source, reader->diag);
    const char *value = member(reader, members, "version");
    int64_t version = field_integer(reader, value);
    if ((version < 1 || version > PLAN_VERSION) && !reader->failed) {
        reader_fail(reader, STATUS_BAD_INPUT, value,
                    "this plan is of version %lld, and this shardplan reads versions up to %d",
                    (long long)version, PLAN_VERSION);
        diag_hint(reader->diag, "use a later shardplan, or make the plan again with this one");
    }
    return !reader->failed;
}

struct report *read_plan(struct arena *arena, const struct source *source, struct diag *diag)
{
    struct members members;
    if (!scan_plan(source, &members, diag))
        return NULL;
    struct plan_reader reader = {.arena = arena, .source = source, .diag = diag, .specs = {.arena = arena}};
    struct report *report = NEW(arena, struct report, 1);
    report->file = source->name;
    if (!check_version(&reader, &members) || !read_stored_settings(&reader, &members, &members, report))
        return NULL;
    read_body(&reader, members, report);
    return reader.failed || (report->stages && !report_share_out(arena, report, diag)) ? NULL : report;
}
