/* Schedules the stages. Work goes in fixed batches, a task to each worker, merged in the workers' order. */
#include "shardplan/solve/minimise.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "shardplan/solve/heap.h"
#include "shardplan/solve/ilp.h"
#include "shardplan/solve/parallel.h"
#include "shardplan/solve/tree.h"

enum { ROOT_ROUNDS = 40, ROOT_SWEEPS = 20, DEEP_SWEEPS = 60, FIRST_SWEEPS = 10, SQUEEZE_ROUNDS = 6 };
enum { SMALL_ILP = 2000, SMALL_ILP_NODES = 200, LARGEST_ILP = 5000000 };
#define SMALL_ILP_WORK 50000000
/* A batch of less work than this is not worth starting threads for. */
#define THREAD_WORK 1000000

enum stage { STAGE_NEIGHBOURHOOD, STAGE_DIVE, STAGE_TREE, STAGE_COUNT };

struct task {
    int64_t work;
    struct branch branch, children[2];
    int child_count;
};

struct campaign {
    struct arena *arena;
    const struct model *model;
    const struct solve_settings *settings;
    struct worker *workers[MOST_TASKS], *lead;
    struct root root;
    int64_t bound;
    VEC(struct branch) branches;
    struct heap open;
    enum stage stage;
    struct task tasks[MOST_TASKS];
    struct {
        double spent; /* work, counted dearer while the stage gains nothing */
        int failures;
        int64_t last_work;
    } stages[STAGE_COUNT];
};

static bool is_over(struct campaign *campaign)
{
    const struct solve_settings *settings = campaign->settings;
    const struct worker *lead = campaign->lead;
    if (settings->progress)
        settings->progress(settings->context,
                           (double)(labeling_fits(&lead->best) ? lead->best.cost : COST_FORBIDDEN),
                           (double)MIN(campaign->bound, worker_cutoff(lead)));
    return campaign->bound >= worker_target(lead) || meter_spent(&lead->meter);
}

static void price_root(struct campaign *campaign, int rounds, int sweeps)
{
    struct price_search search = {campaign->bound, rounds, sweeps, true};
    campaign->bound = find_prices(campaign->lead, campaign->root.prices, search);
}

static void find_any_fit(struct campaign *campaign)
{
    struct worker *lead = campaign->lead;
    if (squeeze(lead, SQUEEZE_ROUNDS, 0) > 0)
        campaign->bound = worker_cutoff(lead);
    master_add(&lead->master, lead->best.labels, &lead->meter);
}

static void recombine_mix(struct campaign *campaign)
{
    const int *mixed[MOST_PARENTS];
    int count = master_mixed(&campaign->lead->master, mixed, MOST_PARENTS - 1);
    if (!is_over(campaign))
        recombine(campaign->lead, mixed, count);
}

/* Prices again with longer sweeps for as long as that closes a fair share of the gap. */
static void solve_root(struct campaign *campaign)
{
    struct meter *meter = &campaign->lead->meter;
    int64_t limit = meter->limit;
    price_root(campaign, ROOT_ROUNDS, ROOT_SWEEPS);
    recombine_mix(campaign);
    meter->limit = MAX(meter->work, limit / 2);
    while (!is_over(campaign)) {
        int64_t open = worker_cutoff(campaign->lead) - campaign->bound;
        price_root(campaign, 3, DEEP_SWEEPS);
        if (worker_cutoff(campaign->lead) - campaign->bound > open - open / 5 - 1)
            break;
    }
    meter->limit = limit;
}

/* Keeps the lead's state at the root's prices for the other stages to start from. */
static void save_root(struct campaign *campaign, int sweeps)
{
    struct worker *lead = campaign->lead;
    struct relaxation *relaxation = &lead->relaxation;
    const struct model *model = campaign->model;
    struct root *root = &campaign->root;
    relaxation_set_prices(relaxation, root->prices, &lead->meter);
    double bound = relaxation_sweep(relaxation, &lead->domains, (struct sweep_limits){sweeps, INFINITY, 0},
                                    &lead->meter);
    campaign->bound = MAX(campaign->bound, relaxation_proven(relaxation, bound));
    root->messages = COPY(campaign->arena, double, relaxation->messages, model->backward_total);
    root->beliefs = COPY(campaign->arena, double, relaxation->beliefs, model->label_total);
    root->priced = COPY(campaign->arena, double, relaxation->priced, model->label_total);
    root->domains = domains_save(campaign->arena, &lead->domains);
}

static struct ilp_answer solve_whole(struct campaign *campaign, int node_limit, int64_t work)
{
    struct worker *lead = campaign->lead;
    struct meter meter = lead->meter;
    meter.limit = MIN(meter.limit - meter.work, work) + meter.work;
    struct ilp_request request = {labeling_fits(&lead->best) ? lead->best.labels : NULL, 0.99 * lead->gap,
                                  node_limit, false};
    struct ilp_answer answer = ilp_solve(campaign->arena, campaign->model, &request, &meter);
    lead->meter.work = meter.work;
    if (answer.labels)
        worker_offer(lead, answer.labels);
    campaign->bound = MAX(campaign->bound, answer.bound);
    return answer;
}

static void add_branch(struct campaign *campaign, struct branch branch)
{
    /* Among equal bounds the newest comes first, which leads to a leaf. */
    heap_push(campaign->arena, &campaign->open, (double)branch.bound, -campaign->branches.count);
    PUSH(campaign->arena, campaign->branches, branch);
}

static void run_task(void *context, int index)
{
    struct campaign *campaign = context;
    struct worker *worker = campaign->workers[index];
    struct task *task = &campaign->tasks[index];
    if (campaign->stage == STAGE_TREE)
        task->child_count = branch_expand(worker, &campaign->root, &task->branch, task->children);
    else if (campaign->stage == STAGE_DIVE)
        dive(worker, &campaign->root);
    else
        search_neighbourhood(worker, &campaign->root);
}

static int take_branches(struct campaign *campaign)
{
    int count = 0;
    while (count < MOST_TASKS && campaign->open.entries.count) {
        struct branch branch = campaign->branches.at[-campaign->open.entries.at->item];
        if (count && branch.bound >= worker_target(campaign->lead))
            break;
        heap_pop(&campaign->open);
        campaign->tasks[count++] = (struct task){.branch = branch};
    }
    return count;
}

static void return_branches(struct campaign *campaign, int count)
{
    for (const struct task *task = campaign->tasks; task < campaign->tasks + count; task++)
        for (int child = 0; child < task->child_count; child++)
            add_branch(campaign, task->children[child]);
    int64_t least = COST_FORBIDDEN;
    if (campaign->open.entries.count) {
        /* Bounds that one double stands for are in no order. */
        least = campaign->branches.at[-campaign->open.entries.at->item].bound;
        least -= least >> 52;
    }
    campaign->bound = MAX(campaign->bound, least);
}

static void prepare_helper(struct campaign *campaign, int index)
{
    const struct worker *lead = campaign->lead;
    if (!campaign->workers[index]) {
        struct worker *helper = campaign->workers[index] =
            worker_new(campaign->model, lead->gap, campaign->settings->seed * MOST_TASKS + (uint64_t)index);
        for (int c = 0; c < lead->master.column_count; c++)
            master_add(&helper->master, lead->master.columns[c].labels, &helper->meter);
    }
    worker_offer(campaign->workers[index], lead->best.labels);
}

static void run_batch(struct campaign *campaign, enum stage stage)
{
    struct worker *lead = campaign->lead;
    struct meter whole = lead->meter;
    struct labeling before = lead->best;
    int64_t bound_before = campaign->bound;
    int count = stage == STAGE_TREE ? take_branches(campaign) : MOST_TASKS;
    for (int i = 0; i < count; i++) {
        if (i > 0)
            prepare_helper(campaign, i);
        campaign->workers[i]->meter =
            (struct meter){0, (whole.limit - whole.work) / count + 1, whole.deadline};
    }
    campaign->stage = stage;
    bool worth_threads =
        campaign->stages[stage].last_work > THREAD_WORK || sweep_work(campaign->model) > THREAD_WORK / 50;
    run_parallel(worth_threads ? campaign->settings->threads : 1, count, run_task, campaign);
    for (int i = 1; i < count; i++) {
        const struct worker *helper = campaign->workers[i];
        if (helper->best.cost != before.cost || helper->best.overflow != before.overflow)
            adopt_changes(lead, helper->best.labels);
        lead->meter.work += helper->meter.work;
    }
    if (stage == STAGE_TREE)
        return_branches(campaign, count);
    int64_t work = lead->meter.work + 1000;
    lead->meter = (struct meter){whole.work + work, whole.limit, whole.deadline};

    double open = (double)(before.cost - bound_before);
    double gain = (double)(before.cost - lead->best.cost) + (double)(campaign->bound - bound_before);
    bool gained = lead->best.overflow < before.overflow || gain > 0.002 * open;
    int failures = campaign->stages[stage].failures = gained ? 0 : campaign->stages[stage].failures + 1;
    campaign->stages[stage].spent += (double)work * (1 + MIN(failures, stage == STAGE_TREE ? 1 : 12));
    campaign->stages[stage].last_work = work;
}

static void run_stages(struct campaign *campaign)
{
    add_branch(campaign, (struct branch){campaign->bound, campaign->root.domains, campaign->root.prices});
    while (!is_over(campaign)) {
        enum stage next = STAGE_TREE;
        for (int stage = STAGE_TREE - 1; stage >= 0 && campaign->lead->best.cost < COST_FORBIDDEN; stage--)
            if (campaign->stages[stage].spent <= campaign->stages[next].spent)
                next = (enum stage)stage;
        run_batch(campaign, next);
    }
}

/* Returns why METHOD_GLPK failed, or NULL. */
static const char *run_campaign(struct campaign *campaign)
{
    struct worker *lead = campaign->lead;
    const struct model *model = campaign->model;
    enum solve_method method = campaign->settings->method;
    if (method == METHOD_GLPK && ilp_size(model) > LARGEST_ILP)
        return arena_printf(campaign->arena, "the integer program has %lld columns, and the limit is %d",
                            (long long)ilp_size(model), LARGEST_ILP);
    price_root(campaign, 1, FIRST_SWEEPS);
    if (!labeling_fits(&lead->best) && campaign->bound < worker_target(lead))
        find_any_fit(campaign);
    if (method == METHOD_GLPK) {
        struct ilp_answer answer = solve_whole(campaign, INT_MAX, INT64_MAX);
        if (answer.status == LP_FAULT)
            return answer.fault;
    } else if (!is_over(campaign)) {
        solve_root(campaign);
    }
    if (method == METHOD_AUTO && ilp_size(model) <= SMALL_ILP && !is_over(campaign))
        solve_whole(campaign, SMALL_ILP_NODES, SMALL_ILP_WORK);
    /* After GLPK, the stages settle only what its tolerances leave open. */
    if (campaign->bound >= worker_cutoff(lead) || meter_halted(&lead->meter))
        return NULL;
    save_root(campaign, is_over(campaign) ? 1 : FIRST_SWEEPS);
    run_stages(campaign);
    if (labeling_fits(&lead->best) && campaign->bound < lead->best.cost)
        settle(lead, &campaign->root);
    return NULL;
}

struct minimum minimise(struct reduction *reduction, const struct solve_settings *settings,
                        struct meter *meter)
{
    struct minimum minimum = {.best = {.cost = COST_FORBIDDEN}, .bound = COST_FORBIDDEN};
    if (!presolve(reduction, KEEP_LEAST_COST, meter))
        return minimum;
    const struct model *model = reduction->model;
    struct worker *lead = worker_new(model, settings->gap, settings->seed * MOST_TASKS);
    struct campaign campaign = {
        .arena = lead->arena,
        .model = model,
        .settings = settings,
        .workers = {lead},
        .lead = lead,
        .root = {.prices = NEW(lead->arena, double, model->row_count)},
        .bound = model->base_cost,
    };
    lead->meter = *meter;
    if (reduction->start) {
        worker_offer(lead, reduction->start);
        master_add(&lead->master, reduction->start, &lead->meter);
    }
    const char *fault = NULL;
    if (!domains_propagate_rows(&lead->domains))
        campaign.bound = COST_FORBIDDEN;
    else if (!model->group_count)
        worker_offer(lead, lead->best.labels);
    else
        fault = run_campaign(&campaign);

    struct arena *arena = reduction->store->arena;
    minimum.fault = fault ? arena_printf(arena, "%s", fault) : NULL;
    minimum.best = lead->best;
    minimum.best.labels =
        lead->best.cost < COST_FORBIDDEN ? reduction_expand(arena, reduction, lead->best.labels) : NULL;
    if (labeling_fits(&lead->best) || campaign.bound < worker_cutoff(lead))
        minimum.bound = MIN(campaign.bound, worker_cutoff(lead));
    meter->work = lead->meter.work;
    for (int i = 0; i < MOST_TASKS; i++)
        arena_free(campaign.workers[i] ? campaign.workers[i]->arena : NULL);
    return minimum;
}
