/* Build, solve, evaluate, tighten. */
#ifndef SHARDPLAN_SEARCH_OPTIMISE_H
#define SHARDPLAN_SEARCH_OPTIMISE_H

#include "shardplan/search/best.h"
#include "shardplan/search/search.h"

/* For the solvers that work on the space's problem: auto, glpk, decompose and random. */
bool search_optimise(struct best *best, const struct search_settings *settings, struct diag *diag);

#endif
