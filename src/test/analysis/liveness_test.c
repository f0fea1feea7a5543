/* Peaks against ones worked out by hand, and against a simulator that asks of each buffer at each time. */
#include "shardplan/base/text.h"
#include "shardplan/test/graphs.h"
#include "shardplan/test/plans.h"
#include "shardplan/test/random_graph.h"

/* Each M is 1,024 bytes. */
#define M "f32[16,16]"
#define DOT(a, b) M " dot(" a ", " b "), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
#define ROW "z = s32[] constant(0)\n r = f32[1,16] slice(p), slice={[0:1], [0:16]}\n"
#define UPDATE(a) M " dynamic-update-slice(" a ", r, z, z)\n"
#define ENTRY "ENTRY e {\n p = " M " parameter(0)\n"

static const struct {
    const char *hlo;
    int matrices;
} peaks[] = {
    /* p, and two dots at a time. */
    {ENTRY "a = " DOT("p", "p") "b = " DOT("a", "p") "ROOT c = " DOT("b", "p") "}", 3},
    /* A chain of views adds nothing, but keeps a until d reads it: p, a, b and c. */
    {ENTRY "a = " DOT("p", "p") "v = f32[256] reshape(a)\n w = f32[256] opt-barrier(v)\n u = " M
                                " reshape(w)\n"
                                "b = " DOT("p", "p") "c = " DOT("b", "p") "ROOT d = " DOT("c", "u") "}",
     4},
    /* A tuple's round trip keeps only the leaf that comes out of it. */
    {ENTRY "a = " DOT("p", "p") "b = " DOT("a", "p") "t = (" M ", " M ") tuple(a, b)\n g = " M
                                                     " get-tuple-element(t), index=1\n"
                                                     "ROOT c = " DOT("g", "p") "}",
     3},
    /* The result is written into a donated parameter, and otherwise beside it. */
    {"HloModule m, input_output_alias={ {}: (0, {}, may-alias) }\n" ENTRY "ROOT a = " M " tanh(p) }", 1},
    {ENTRY "ROOT a = " M " tanh(p) }", 2},
    /* A returned view keeps its owner to the end: p, a, b and c. */
    {ENTRY "a = " DOT("p", "p") "v = f32[256] reshape(a)\n b = " DOT("p", "p") "c = " DOT(
         "b", "p") "ROOT t = (f32[256], " M ") tuple(v, c) }",
     4},
    /* An unknown call may return its operand, and has a result of its own too: p, a, u and b. */
    {ENTRY "a = " DOT("p", "p") "u = " M " custom-call(a), custom_call_target=\"opaque\"\n ROOT b = " DOT(
         "u", "p") "}",
     4},
    /* An elementwise chain is fused, and its end takes over the dying a. */
    {ENTRY "a = " DOT("p", "p") "b = " M " tanh(a)\n ROOT c = " M " add(b, p) }", 2},
    /* An update of the caller's array needs a copy, but a second update does not. */
    {ENTRY "z = s32[] constant(0)\n r = f32[1,16] slice(p), slice={[0:1], [0:16]}\n a = " M
           " dynamic-update-slice(p, r, z, z)\n"
           "ROOT b = " M " dynamic-update-slice(a, r, z, z) }",
     2},
    /* Two updates of one array cannot both be in place, nor can one whose old contents are returned. */
    {ENTRY ROW "a = " DOT("p", "p") "b = " UPDATE("a") "c = " UPDATE("a") "ROOT t = tuple(b, c) }", 3},
    {ENTRY ROW "a = " DOT("p", "p") "b = " UPDATE("a") "ROOT t = tuple(a, b) }", 3},
};

START_TEST(peak_is_as_worked_out)
{
    struct outcome outcome = test_search(test_setup(test_graph(peaks[_i].hlo), "1", SLOW_DEVICE, NULL));
    ck_assert_int_eq(outcome.evaluation.peak_bytes / 1024, peaks[_i].matrices);
}
END_TEST

START_TEST(a_peak_that_could_overflow_is_refused)
{
    struct text hlo = {.arena = test_arena};
    text_put(&hlo, "ENTRY e {\n");
    for (int i = 0; i < 9000; i++)
        text_printf(&hlo, "p%d = u8[1048576,1073741824] parameter(%d)\n", i, i);
    text_put(&hlo, "}");
    assert_contains(test_graph_error(text_string(&hlo)).message, "512 PiB");
}
END_TEST

/* The simulator. Its graphs have no loop and no elementwise op. */

static bool is_view(const struct instr *instr)
{
    return instr->op == OP_RESHAPE || instr->op == OP_OPT_BARRIER;
}

static bool is_fusible(const struct plan *plan, const struct instr *instr)
{
    return instr->op == OP_TRANSPOSE ||
           (instr->op == OP_RESHARD &&
            spec_extends(plan->specs[instr->results[0].id], plan->specs[instr->operands[0]->id]));
}

static bool must_be_in_memory(const struct plan *plan, const struct value *value)
{
    EACH (use, value->uses)
        if (use->instr->op == OP_RESHAPE ? must_be_in_memory(plan, use->instr->results)
                                         : !is_fusible(plan, use->instr))
            return true;
    return false;
}

static bool has_buffer(const struct plan *plan, const struct value *value)
{
    return !is_view(value->instr) && (!is_fusible(plan, value->instr) || must_be_in_memory(plan, value));
}

static bool is_needed_at(const struct plan *plan, const struct value *value, int time)
{
    EACH (use, value->uses) {
        const struct instr *user = use->instr;
        if (user->id >= time || ((user->op == OP_CUSTOM_CALL || !has_buffer(plan, user->results)) &&
                                 is_needed_at(plan, user->results, time)))
            return true;
    }
    return false;
}

static bool is_written_into_parameter(const struct plan *plan, const struct value *value)
{
    const struct value *output = region_return(plan->graph->entry)->operands[0];
    while (is_view(output->instr))
        output = output->instr->operands[0];
    return plan->graph->outputs[0].tied >= 0 && output == value && value->instr->op != OP_PARAMETER;
}

static int64_t simulate(const struct outcome *outcome, int time)
{
    const struct plan *plan = outcome->plan;
    int64_t bytes = 0;
    EACH (step, outcome->evaluation.instrs[time].steps)
        if (step->collective == COLLECTIVE_REDUCE_SCATTER)
            bytes = MAX(bytes, step->payload);
    EACH (at, plan->graph->values) {
        const struct value *value = *at;
        bool live =
            value->instr->op == OP_PARAMETER || (value->instr->id <= time && is_needed_at(plan, value, time));
        if (live && has_buffer(plan, value) && !is_written_into_parameter(plan, value))
            bytes += shard_bytes(plan->setup->mesh, value->shape, plan->specs[value->id]);
    }
    return bytes;
}

START_TEST(memory_is_as_simulated)
{
    for (int seed = 40 * _i; seed < 40 * (_i + 1); seed++) {
        struct options options = options_default();
        options.solver = SOLVER_RANDOM;
        options.seed = (uint64_t)seed;
        struct graph *graph = test_graph(random_graph_text(options.seed, GRAPH_ALIASES, 4 + seed % 12));
        struct outcome outcome =
            test_search(test_setup(graph, seed % 3 ? "2x2" : "1", SLOW_DEVICE, &options));
        int64_t peak = 0;
        for (int time = 0; time < outcome.evaluation.schedule.duration; time++) {
            int64_t bytes = simulate(&outcome, outcome.evaluation.schedule.entries[time].instr->id);
            ck_assert_msg(outcome.evaluation.memory[time] == bytes, "seed %d, time %d", seed, time);
            peak = MAX(peak, bytes);
        }
        ck_assert_int_eq(outcome.evaluation.peak_bytes, peak);
    }
}
END_TEST

SUITE(liveness)
{
    tcase_add_loop_test(tc, peak_is_as_worked_out, 0, COUNT(peaks));
    tcase_add_test(tc, a_peak_that_could_overflow_is_refused);
    tcase_add_loop_test(tc, memory_is_as_simulated, 0, 5);
}
