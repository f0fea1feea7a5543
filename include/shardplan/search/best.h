/* The best plan that a search has seen, by the evaluator's figures. */
#ifndef SHARDPLAN_SEARCH_BEST_H
#define SHARDPLAN_SEARCH_BEST_H

#include "shardplan/plan/lower.h"
#include "shardplan/search/outcome.h"

/* Start one as `{.setup = setup}`. The best is the cheapest that fits, or while none does the smallest. */
struct best {
    const struct setup *setup;
    double most_seconds;    /* if not 0: no plan is of use that costs more, or that does not fit */
    struct outcome outcome; /* its plan is NULL until one is offered */
    struct arena *arena;    /* holds that outcome */
    int64_t last_peak;      /* of the latest plan offered */
    double last_seconds;
    bool proved_none; /* that no plan meets the budget or, if there is no plan at all, the pins */
};

/* Lowers and evaluates it. One with a reshard that has no route is passed over; an invalid one is our bug. */
bool best_offer(struct best *best, const struct assignment *assignment, struct diag *diag);
bool best_offer_plan(struct best *best, const struct plan *plan, struct diag *diag);
bool best_fits(const struct best *best);

/* Ends the search, failed or not. Hands the outcome to `arena`, or fails with STATUS_NO_PLAN. */
bool best_close(struct arena *arena, struct best *best, struct outcome *outcome, struct diag *diag);

#endif
