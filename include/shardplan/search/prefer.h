/* Among the plans within the gap of the bound, the one that people expect. */
#ifndef SHARDPLAN_SEARCH_PREFER_H
#define SHARDPLAN_SEARCH_PREFER_H

#include "shardplan/search/search.h"

/* After a search: gives equal layers equal specs, and splits the batch's inputs as the products split the
 * batch. Each is left undone if the plan would then miss the budget or the gap. Fails if the options demand
 * equal layers of a solver that does not give them. */
bool search_prefer(struct arena *arena, const struct search_settings *settings, struct outcome *outcome,
                   struct diag *diag);

/* Stages are planned apart, so under --uniform-layers this warns if their arguments differ. */
void warn_if_stages_differ(struct arena *arena, const struct setup *whole, const struct outcome *outcome,
                           struct diag *diag);

#endif
