/* What to tell someone whose step does not fit. */
#ifndef SHARDPLAN_SEARCH_ADVICE_H
#define SHARDPLAN_SEARCH_ADVICE_H

#include "shardplan/search/search.h"

/* After a search that found no plan within the budget: if it finds one with --remat auto, --accumulate auto
 * or both, the error's hint begins with those flags. */
void advise_flags(const struct setup *setup, const struct search_settings *settings, struct diag *diag);

#endif
