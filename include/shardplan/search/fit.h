/* The driver that every command uses: it chooses what to recompute and how many micro-batches to run, as far
 * as the options leave that open, together with the sharding. */
#ifndef SHARDPLAN_SEARCH_FIT_H
#define SHARDPLAN_SEARCH_FIT_H

#include "shardplan/search/search.h"

/* As search_plan, for a setup of the user's graph. The outcome's plan has a setup of its own, with the
 * rewritten graph and with the choices in its options. */
bool search_fit(struct arena *arena, const struct setup *setup, const struct search_settings *settings,
                struct outcome *outcome, struct diag *diag);
/* For options that leave a choice open: the first plan that fits on search_fit's way. False if there is none.
 */
bool search_any_fit(struct arena *arena, const struct setup *setup, const struct search_settings *settings,
                    struct outcome *outcome);

#endif
