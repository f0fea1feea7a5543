/* Writes the results of explain and sweep. */
#ifndef SHARDPLAN_WRITE_TRIALS_H
#define SHARDPLAN_WRITE_TRIALS_H

#include "shardplan/base/text.h"
#include "shardplan/search/explain.h"
#include "shardplan/search/sweep.h"

void write_explanation_text(struct text *out, const struct explanation *explanation, bool colour);
void write_explanation_json(struct text *out, const struct explanation *explanation);

void write_sweep_text(struct text *out, const struct sweep *sweep, bool colour);
void write_sweep_json(struct text *out, const struct sweep *sweep);
/* It shows the warnings that `diag` has so far. */
void write_sweep_html(struct text *out, const struct sweep *sweep, const struct diag *diag);

/* The members "solver" and "cost", or else "ruled_out". */
void put_trial(struct text *out, const struct trial *trial);
/* Why it has no plan, in one line. */
const char *trial_failure(struct arena *arena, const struct trial *trial);

#endif
