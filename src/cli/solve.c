/* shardplan solve: a bare problem in the IOPDDL format. */
#include "shardplan/solve/solve.h"

#include <inttypes.h>

#include "shardplan/base/clock.h"
#include "shardplan/cli/command.h"
#include "shardplan/cli/load.h"
#include "shardplan/read/problem.h"
#include "shardplan/search/outcome.h"
#include "shardplan/write/json.h"
#include "shardplan/write/problem.h"

/* Of the time that reading took, what is kept for checking and writing the answer. */
#define WRITING_SHARE 0.1

enum { EMIT_JSON, EMIT_LP, EMIT_PROBLEM };
static const char *const formats[] = {"json", "lp", "problem"};
static const char *const methods[] = {
    [METHOD_AUTO] = "auto", [METHOD_GLPK] = "glpk", [METHOD_DECOMPOSE] = "decompose"};

static void show_progress(void *context, double cost, double bound)
{
    struct run *run = context;
    double elapsed = clock_seconds() - run->started;
    if (cost < (double)COST_FORBIDDEN)
        run_progress(run, "%.1f s: cost %.0f, bound %.0f, gap %.3f%%", elapsed, cost, bound,
                     100 * gap_between(cost, bound));
    else
        run_progress(run, "%.1f s: nothing fits yet, bound %.0f", elapsed, bound);
}

static bool report_no_solution(struct run *run, const struct problem *problem,
                               const struct solution *solution)
{
    bool proved = solution->status == SOLVE_INFEASIBLE;
    diag_fail(run->diag, STATUS_NO_PLAN, (struct place){.file = problem->name}, "%s %s (%s)",
              proved ? "no solution" : "no solution was found that",
              solution->labels ? "meets usage_limit" : "avoids every forbidden cost",
              proved ? "proved" : "not proved");
    if (solution->labels)
        return diag_hint(
            run->diag, "the least peak found is %" PRId64 ", and the limit is %" PRId64 "; raise the limit%s",
            solution->peak, problem->limit, proved ? "" : ", or --effort or --time-limit");
    return diag_hint(run->diag, proved ? "a cost, or a total, of 10^18 or more is forbidden"
                                       : "raise --effort or --time-limit");
}

static void write_solution(struct run *run, struct text *out, const struct problem *problem,
                           const struct solution *solution)
{
    double gap = gap_between((double)solution->cost, (double)solution->lower_bound);
    const char *status = gap_status(gap);
    text_put(out, "{");
    put_string(out, "status", status);
    put_integer(out, "cost", solution->cost);
    put_integer(out, "lower_bound", solution->lower_bound);
    put_real(out, "gap", gap);
    put_integer(out, "peak_usage", solution->peak);
    if (solution->interrupted)
        put_bool(out, "interrupted", true);
    put_line(out, 1);
    put_raw(out, "solution", "[");
    for (int n = 0; n < problem->nodes.count; n++)
        put_integer(out, NULL, solution->labels[n]);
    text_put(out, "]}\n");
    run->summary =
        arena_printf(run->arena, "cost %" PRId64 "; %s, gap %.3f%%; took %s", solution->cost, status,
                     100 * gap, quantity_text(run->arena, QUANTITY_SECONDS, clock_seconds() - run->started));
}

bool command_solve(struct run *run)
{
    struct search_settings search;
    struct problem problem;
    int method = flag_choice(run, "solver", "solver for a bare problem", methods, COUNT(methods));
    int format = flag_choice(run, "emit", "format for a bare problem", formats, COUNT(formats));
    const struct options *options = method >= 0 && format >= 0 ? load_options(run, NULL, NULL) : NULL;
    if (!options || !load_search_settings(run, &search) ||
        !read_problem(run->arena, run->operands.at[0], &problem, run->diag))
        return false;
    struct text out = {.arena = run->arena};
    if (format != EMIT_JSON) {
        (format == EMIT_LP ? write_lp : write_problem)(&out, &problem);
        return run_output(run, &out);
    }
    double time_to_write = WRITING_SHARE * (clock_seconds() - run->started);
    struct solve_settings settings = {
        .method = (enum solve_method)method,
        .gap = options->gap,
        .effort = options->effort,
        .deadline = options->time_limit > 0 ? run->started + options->time_limit - time_to_write : 0,
        .seed = options->seed,
        .threads = search.threads,
        .progress = show_progress,
        .context = run,
    };
    struct solution solution;
    if (!solve(run->arena, &problem, &settings, &solution, run->diag))
        return false;
    if (solution.status != SOLVE_FOUND)
        return report_no_solution(run, &problem, &solution);
    write_solution(run, &out, &problem, &solution);
    return run_output(run, &out);
}
