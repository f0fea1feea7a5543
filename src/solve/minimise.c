/* The order of the stages, from a first labeling to the last exact polish. */
#include "shardplan/solve/minimise.h"

#include <limits.h>
#include <math.h>

#include "shardplan/solve/campaign.h"
#include "shardplan/solve/ilp.h"

enum { SHORT_SWEEPS = 10, ROOT_SWEEPS = 20, DEEP_SWEEPS = 60 };
enum { ROOT_ROUNDS = 40, FURTHER_ROUNDS = 4, SQUEEZE_ROUNDS = 6 };
enum { MOMENT = 30000000 }; /* of work */
enum { SMALL_ILP = 2000, SMALL_ILP_NODES = 200, SMALL_ILP_WORK = 50000000, LARGEST_ILP = 5000000 };

static void price_root(struct campaign *campaign, struct price_search search)
{
    search.bound = campaign->bound;
    search.thorough = true;
    campaign->bound = find_prices(campaign->lead, campaign->root.prices, search);
}

/* A start may be forbidden here and there, and polishing mends that. */
static void take_start(struct worker *lead, const int *start)
{
    int *labels = COPY(lead->arena, int, start, lead->model->group_count);
    if (model_cost(lead->model, labels) >= COST_FORBIDDEN) {
        relaxation_set_prices(&lead->relaxation, NEW(lead->arena, double, lead->model->row_count),
                              &lead->meter);
        polish_labels(
            lead,
            &(struct polish){.scores = lead->relaxation.priced, .reach = ANY_SCORE, .width = MOST_CHOICES},
            labels);
    }
    worker_offer(lead, labels);
    master_add(&lead->master, labels, &lead->meter);
}

static void find_first_labels(struct campaign *campaign)
{
    struct worker *lead = campaign->lead;
    price_root(campaign, (struct price_search){.rounds = 1, .sweeps = SHORT_SWEEPS});
    if (labeling_fits(&lead->best) || campaign->bound >= worker_cutoff(lead))
        return;
    if (squeeze(lead, SQUEEZE_ROUNDS, 0) > 0)
        campaign->bound = worker_cutoff(lead);
    master_add(&lead->master, lead->best.labels, &lead->meter);
}

static void recombine_mix(struct campaign *campaign)
{
    const int *mixed[MOST_PARENTS];
    int count = master_mixed(&campaign->lead->master, mixed, MOST_PARENTS - 1);
    if (!campaign_is_over(campaign))
        recombine(campaign->lead, mixed, count);
}

/* After the first prices come longer sweeps, for as long as they close a fifth of the gap. */
static void solve_root(struct campaign *campaign)
{
    struct worker *lead = campaign->lead;
    price_root(campaign, (struct price_search){.rounds = ROOT_ROUNDS, .sweeps = ROOT_SWEEPS, .resume = true});
    recombine_mix(campaign);
    if (master_is_crowded(&lead->master) && !campaign_is_over(campaign)) {
        int64_t bound = ascend_prices(lead, campaign->root.prices);
        campaign->bound = MAX(campaign->bound, bound);
        return;
    }
    while (!campaign_is_over(campaign) && lead->meter.work < lead->meter.limit / 2) {
        int64_t open = worker_cutoff(lead) - campaign->bound;
        price_root(campaign, (struct price_search){.rounds = FURTHER_ROUNDS, .sweeps = DEEP_SWEEPS});
        if (worker_cutoff(lead) - campaign->bound >= open - open / 5)
            break;
    }
}

/* Keeps the lead's state at the root's prices, for the other stages to start from. */
static void save_root(struct campaign *campaign)
{
    struct worker *lead = campaign->lead;
    struct relaxation *relaxation = &lead->relaxation;
    const struct model *model = lead->model;
    struct root *root = &campaign->root;
    struct sweep_limits limits = {campaign_is_over(campaign) ? 1 : SHORT_SWEEPS, INFINITY, 0};
    relaxation_set_prices(relaxation, root->prices, &lead->meter);
    double bound = relaxation_sweep(relaxation, &lead->domains, limits, &lead->meter);
    root->bound = campaign->bound = MAX(campaign->bound, relaxation_proven(relaxation, bound));
    root->messages = COPY(lead->arena, double, relaxation->messages, model->backward_total);
    root->beliefs = COPY(lead->arena, double, relaxation->beliefs, model->label_total);
    root->priced = COPY(lead->arena, double, relaxation->priced, model->label_total);
    root->domains = domains_save(lead->arena, &lead->domains);
}

static bool is_settled(const struct campaign *campaign)
{
    return campaign->bound >= worker_cutoff(campaign->lead) || meter_halted(&campaign->lead->meter);
}

/* Where the relaxation is loose, rounding makes poor columns and so poor prices. Dives make better ones. */
static void dive_and_price_again(struct campaign *campaign)
{
    struct worker *lead = campaign->lead;
    if (lead->best.cost >= COST_FORBIDDEN)
        return;
    bool is_loose = campaign_is_loose(campaign);
    campaign_run_batch(campaign, STAGE_DIVE);
    if (!is_loose || campaign_is_over(campaign))
        return;
    worker_restart(lead, &campaign->root, campaign->root.domains, campaign->root.prices);
    master_restrict(&lead->master, NULL);
    price_root(campaign,
               (struct price_search){.rounds = FURTHER_ROUNDS, .sweeps = ROOT_SWEEPS, .resume = true});
    recombine_mix(campaign);
    if (!is_settled(campaign))
        save_root(campaign);
}

static struct ilp_answer solve_whole(struct campaign *campaign, int node_limit, int64_t work)
{
    struct worker *lead = campaign->lead;
    struct meter meter = lead->meter;
    meter.limit = MIN(meter.limit - meter.work, work) + meter.work;
    struct ilp_request request = {.start = labeling_fits(&lead->best) ? lead->best.labels : NULL,
                                  .gap = 0.99 * lead->gap,
                                  .node_limit = node_limit};
    struct ilp_answer answer = ilp_solve(lead->arena, lead->model, &request, &meter);
    lead->meter.work = meter.work;
    if (answer.labels)
        worker_offer(lead, answer.labels);
    campaign->bound = MAX(campaign->bound, answer.bound);
    return answer;
}

/* Stopping anywhere inside the gap lets a small edit move unrelated choices, so a search that met it in a
 * moment spends a moment more on the optimum. */
static void aim_higher(struct campaign *campaign)
{
    struct worker *lead = campaign->lead;
    if (lead->meter.work >= MOMENT || campaign->bound < worker_target(lead) || is_settled(campaign))
        return;
    lead->gap = 0;
    lead->meter.limit = MIN(lead->meter.limit, MOMENT);
    if (!campaign_is_over(campaign))
        price_root(campaign, (struct price_search){.rounds = FURTHER_ROUNDS, .sweeps = DEEP_SWEEPS});
}

/* Returns why METHOD_GLPK failed, or NULL. After GLPK, the stages take only what its tolerances leave open.
 */
static const char *run_campaign(struct campaign *campaign)
{
    struct worker *lead = campaign->lead;
    enum solve_method method = campaign->settings->method;
    long long columns = ilp_size(lead->model);
    if (method == METHOD_GLPK && columns > LARGEST_ILP)
        return arena_printf(lead->arena, "it has %lld columns, and the limit is %d", columns, LARGEST_ILP);
    find_first_labels(campaign);
    if (method == METHOD_GLPK) {
        struct ilp_answer answer = solve_whole(campaign, INT_MAX, INT64_MAX);
        if (answer.status == LP_FAULT)
            return answer.fault;
    } else if (!campaign_is_over(campaign)) {
        solve_root(campaign);
    }
    if (method == METHOD_AUTO && columns <= SMALL_ILP && !campaign_is_over(campaign))
        solve_whole(campaign, SMALL_ILP_NODES, SMALL_ILP_WORK);
    aim_higher(campaign);
    if (is_settled(campaign))
        return NULL;
    save_root(campaign);
    if (!campaign_is_over(campaign))
        dive_and_price_again(campaign);
    campaign_run_stages(campaign);
    if (labeling_fits(&lead->best) && !is_settled(campaign))
        settle(lead, &campaign->root);
    return NULL;
}

static struct minimum conclude(const struct campaign *campaign, const struct reduction *reduction,
                               const char *fault)
{
    struct arena *arena = reduction->store->arena;
    const struct labeling *best = &campaign->lead->best;
    int64_t cutoff = worker_cutoff(campaign->lead);
    int *labels = best->cost < COST_FORBIDDEN ? reduction_expand(arena, reduction, best->labels) : NULL;
    return (struct minimum){
        .best = {labels, best->cost, best->overflow},
        .bound =
            labeling_fits(best) || campaign->bound < cutoff ? MIN(campaign->bound, cutoff) : COST_FORBIDDEN,
        .fault = fault ? arena_printf(arena, "%s", fault) : NULL,
    };
}

struct minimum minimise(struct reduction *reduction, const struct solve_settings *settings,
                        struct meter *meter)
{
    if (!presolve(reduction, KEEP_LEAST_COST, meter))
        return (struct minimum){.best = {.cost = COST_FORBIDDEN}, .bound = COST_FORBIDDEN};
    const struct model *model = reduction->model;
    struct campaign campaign = {.settings = settings, .bound = model->base_cost};
    struct worker *lead = campaign.lead = campaign_worker(&campaign, model, 0);
    campaign.root.prices = NEW(lead->arena, double, model->row_count);
    lead->meter = *meter;
    if (reduction->start)
        take_start(lead, reduction->start);
    const char *fault = NULL;
    if (!domains_propagate_rows(&lead->domains))
        campaign.bound = COST_FORBIDDEN;
    else if (!model->group_count)
        worker_offer(lead, lead->best.labels);
    else
        fault = run_campaign(&campaign);
    struct minimum minimum = conclude(&campaign, reduction, fault);
    meter->work = lead->meter.work;
    for (int i = 0; i < MOST_TASKS; i++)
        arena_free(campaign.workers[i] ? campaign.workers[i]->arena : NULL);
    return minimum;
}
