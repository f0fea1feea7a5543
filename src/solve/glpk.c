/* Runs GLPK silently, within a meter, and survives its faults. Each call has GLPK's thread state to itself.
 */
#include "shardplan/solve/glpk.h"

#include <glpk.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

/* The simplex method runs in slices of about this much work, between which it can be stopped. */
#define SLICE_WORK 100000000
enum { SMALL_PROGRAM_ITERATIONS = 2000, LEAST_SLICE = 50 };

struct session {
    struct lp *lp;
    const struct lp_search *search;
    struct meter *meter;
    struct lp_result result;
    glp_prob *problem;
    int rows_loaded, iterations_counted, nodes;
    bool start_given;
    int *indices;   /* from 1, as GLPK counts */
    double *values; /* likewise */
};

int lp_add_column(struct lp *lp, double cost, bool binary)
{
    PUSH(lp->arena, lp->columns, (struct lp_column){cost, binary});
    return lp->columns.count - 1;
}

void lp_add_row(struct lp *lp, bool equal, double bound)
{
    PUSH(lp->arena, lp->rows, (struct lp_row){equal, bound, lp->terms.count, 0});
}

void lp_add_term(struct lp *lp, int column, double factor)
{
    PUSH(lp->arena, lp->terms, (struct lp_term){column, factor});
    lp->rows.at[lp->rows.count - 1].count++;
}

/* With its output off, GLPK prints only as it fails, and the first line says why. */
static int keep_first_line(void *context, const char *text)
{
    char *fault = ((struct session *)context)->result.fault;
    if (!fault[0])
        sscanf(text, "%127[^\n]", fault);
    return 1;
}

/* GLPK aborts if this returns, so it leaves by the same way as a failed allocation. */
static void escape(void *context)
{
    (void)context;
    out_of_memory();
}

static bool load_new_rows(struct session *session)
{
    const struct lp *lp = session->lp;
    if (session->rows_loaded == lp->rows.count)
        return false;
    int number = glp_add_rows(session->problem, lp->rows.count - session->rows_loaded);
    for (; session->rows_loaded < lp->rows.count; session->rows_loaded++, number++) {
        const struct lp_row *row = &lp->rows.at[session->rows_loaded];
        for (int t = 0; t < row->count; t++) {
            session->indices[t + 1] = lp->terms.at[row->first + t].column + 1;
            session->values[t + 1] = lp->terms.at[row->first + t].factor;
        }
        glp_set_row_bnds(session->problem, number, row->equal ? GLP_FX : GLP_UP, row->bound, row->bound);
        glp_set_mat_row(session->problem, number, row->count, session->indices, session->values);
        session->meter->work += 300 + 100 * (int64_t)row->count;
    }
    return true;
}

static void load(struct session *session)
{
    const struct lp *lp = session->lp;
    glp_term_hook(keep_first_line, session);
    glp_error_hook(escape, NULL);
    glp_term_out(GLP_OFF);
    if (session->search)
        glp_mem_limit(session->search->megabytes);
    session->indices = NEW(lp->arena, int, lp->columns.count + 1);
    session->values = NEW(lp->arena, double, lp->columns.count + 1);
    session->problem = glp_create_prob();
    glp_set_obj_coef(session->problem, 0, lp->base_cost);
    glp_add_cols(session->problem, lp->columns.count);
    for (int c = 0; c < lp->columns.count; c++) {
        glp_set_obj_coef(session->problem, c + 1, lp->columns.at[c].cost);
        if (lp->columns.at[c].binary)
            glp_set_col_kind(session->problem, c + 1, GLP_BV);
        else
            glp_set_col_bnds(session->problem, c + 1, GLP_LO, 0, 0);
    }
    session->meter->work += 20000 + 200 * (int64_t)lp->columns.count;
    load_new_rows(session);
}

static int64_t iteration_work(const struct session *session)
{
    return 1000 + 30 * (int64_t)glp_get_num_rows(session->problem) +
           2 * (int64_t)glp_get_num_nz(session->problem);
}

static void count_iterations(struct session *session)
{
    int iterations = glp_get_it_cnt(session->problem);
    session->meter->work += (iterations - session->iterations_counted) * iteration_work(session);
    session->iterations_counted = iterations;
}

static int milliseconds_left(const struct meter *meter)
{
    return meter->deadline > 0 ? (int)fmin(fmax(1, 1000 * (meter->deadline - clock_seconds())), INT_MAX)
                               : INT_MAX;
}

static int run_simplex(struct session *session, int method, int iterations)
{
    glp_smcp settings;
    glp_init_smcp(&settings);
    settings.msg_lev = GLP_MSG_OFF;
    settings.meth = method;
    settings.it_lim = iterations;
    settings.tm_lim = milliseconds_left(session->meter);
    int code = glp_simplex(session->problem, &settings);
    count_iterations(session);
    return code;
}

static double *read_columns(struct session *session, double (*get)(glp_prob *, int), double *values)
{
    for (int c = 0; c < session->lp->columns.count; c++)
        values[c] = get(session->problem, c + 1);
    return values;
}

static void solve_small(void *context)
{
    struct session *session = context;
    const struct lp *lp = session->lp;
    load(session);
    if (run_simplex(session, GLP_PRIMAL, SMALL_PROGRAM_ITERATIONS) ||
        glp_get_status(session->problem) != GLP_OPT)
        return;
    session->result.duals = NEW(lp->arena, double, lp->rows.count);
    for (int row = 0; row < lp->rows.count; row++)
        session->result.duals[row] = glp_get_row_dual(session->problem, row + 1);
    session->result.values =
        read_columns(session, glp_get_col_prim, NEW(lp->arena, double, lp->columns.count));
    session->result.bound = glp_get_obj_val(session->problem);
    session->result.status = LP_FINISHED;
}

static bool add_lazy_rows(struct session *session)
{
    session->search->separate(session->search->context,
                              read_columns(session, glp_get_col_prim, session->values));
    return load_new_rows(session);
}

/* True once the relaxation is solved with every lazy row that it needs. */
static bool solve_root(struct session *session)
{
    while (!meter_spent(session->meter)) {
        int code =
            run_simplex(session, GLP_DUALP, (int)MAX(LEAST_SLICE, SLICE_WORK / iteration_work(session)));
        if (code == GLP_EITLIM)
            continue;
        if (!code && glp_get_status(session->problem) == GLP_NOFEAS) {
            session->result.status = LP_FINISHED;
            session->result.bound = INFINITY;
        }
        if (code || glp_get_status(session->problem) != GLP_OPT)
            return false;
        session->result.bound = glp_get_obj_val(session->problem);
        if (!add_lazy_rows(session))
            return true;
    }
    return false;
}

static void on_event(glp_tree *tree, void *context)
{
    struct session *session = context;
    const struct lp_search *search = session->search;
    int reason = glp_ios_reason(tree);
    count_iterations(session);
    if (reason == GLP_IROWGEN) {
        session->meter->work += 30 * iteration_work(session);
        add_lazy_rows(session);
    } else if (reason == GLP_IHEUR && search->start && !session->start_given) {
        for (int c = 0; c < session->lp->columns.count; c++)
            session->values[c + 1] = search->start[c];
        glp_ios_heur_sol(tree, session->values);
        session->start_given = true;
    } else if (reason == GLP_ISELECT) {
        double bound = glp_ios_node_bound(tree, glp_ios_best_node(tree));
        session->result.bound = MAX(session->result.bound, bound);
        if (++session->nodes > search->node_limit)
            glp_ios_terminate(tree);
    }
    if (meter_spent(session->meter))
        glp_ios_terminate(tree);
}

static void branch_and_cut(void *context)
{
    struct session *session = context;
    struct lp_result *result = &session->result;
    load(session);
    if (!solve_root(session))
        return;
    glp_iocp settings;
    glp_init_iocp(&settings);
    settings.msg_lev = GLP_MSG_OFF;
    settings.cb_func = on_event;
    settings.cb_info = session;
    settings.mip_gap = session->search->gap;
    settings.tol_obj = 1e-9;
    settings.tol_int = 1e-7;
    settings.sr_heur = GLP_OFF; /* it would pass over the lazy rows */
    settings.tm_lim = milliseconds_left(session->meter);
    int code = glp_intopt(session->problem, &settings), status = glp_mip_status(session->problem);
    double cost = INFINITY;
    if (status == GLP_OPT || status == GLP_FEAS) {
        result->values = read_columns(session, glp_mip_col_val, session->values);
        cost = glp_mip_obj_val(session->problem);
    }
    if (code == GLP_EMIPGAP)
        result->bound = MAX(result->bound, cost * (1 - settings.mip_gap));
    result->bound = code ? MIN(result->bound, cost) : cost;
    result->status = !code || code == GLP_EMIPGAP ? LP_FINISHED : LP_STOPPED;
}

static struct lp_result run(void (*work)(void *), struct lp *lp, const struct lp_search *search,
                            struct meter *meter)
{
    struct session session = {.lp = lp, .search = search, .meter = meter, .result = {.status = LP_STOPPED}};
    if (!memory_guard(work, &session)) {
        session.result.status = LP_FAULT;
        session.result.values = NULL;
        session.result.bound = 0;
        keep_first_line(&session, "out of memory");
    }
    glp_free_env();
    return session.result;
}

struct lp_result lp_solve(struct lp *lp, struct meter *meter)
{
    return run(solve_small, lp, NULL, meter);
}

struct lp_result lp_branch_and_cut(struct lp *lp, const struct lp_search *search, struct meter *meter)
{
    return run(branch_and_cut, lp, search, meter);
}
