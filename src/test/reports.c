/* Plans, checks the plan and reads it back. */
#include "shardplan/test/reports.h"

#include <string.h>

#include "shardplan/base/token.h"
#include "shardplan/read/plan.h"
#include "shardplan/sharding/pins.h"

const struct report *checked_plan(const char *graph, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *options = arena_vprintf(test_arena, format, arguments);
    va_end(arguments);
    const char *path = scratch_path("checked.json");
    command_output("%s %s -o %s", graph, options, path);
    command_output("check %s %s --strict", graph, path);

    struct diag diag = {.arena = test_arena};
    struct source source;
    ck_assert(file_read(test_arena, path, &source, &diag));
    const struct report *plan = read_plan(test_arena, &source, &diag);
    ck_assert_msg(plan, "%s", diag.message);
    return plan;
}

struct report_values values_named(struct report_values values, const char *glob)
{
    struct report_values found = {0};
    EACH (value, values)
        if (glob_matches(glob, value->name))
            PUSH(test_arena, found, *value);
    ck_assert_msg(found.count > 0, "nothing is named %s", glob);
    return found;
}

const char *value_spec_text(const struct report *plan, const struct report_value *value)
{
    return spec_text(test_arena, plan->mesh, value->spec.spec, value->spec.rank);
}

void assert_input_specs(const struct report *plan, const char *wanted)
{
    char *words = arena_printf(test_arena, "%s", wanted), *rest = NULL;
    for (char *glob; (glob = strtok_r(words, "= ", &rest)); words = NULL) {
        const char *text = strtok_r(NULL, " ", &rest);
        struct report_values inputs = values_named(plan->inputs, glob);
        EACH (input, inputs)
            ck_assert_msg(strcmp(value_spec_text(plan, input), text) == 0, "%s is %s, not %s", input->name,
                          value_spec_text(plan, input), text);
    }
}

struct steps plan_collectives(const struct report *plan)
{
    VEC(struct steps) lists = {0};
    EACH (value, plan->values)
        PUSH(test_arena, lists, value->steps);
    EACH (reshard, plan->reshards)
        PUSH(test_arena, lists, reshard->steps);
    VEC(struct step) all = {0};
    EACH (list, lists)
        EACH (step, *list)
            if (step->collective != COLLECTIVE_SLICE)
                PUSH(test_arena, all, *step);
    return (struct steps){all.at, all.count};
}

unsigned plan_axes_of(const struct report *plan, enum collective collective)
{
    struct steps steps = plan_collectives(plan);
    unsigned axes = 0;
    EACH (step, steps)
        axes |= step->collective == collective ? step->axes : 0;
    return axes;
}
