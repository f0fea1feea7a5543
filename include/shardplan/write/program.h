/* Writes a program. */
#ifndef SHARDPLAN_WRITE_PROGRAM_H
#define SHARDPLAN_WRITE_PROGRAM_H

#include "shardplan/base/text.h"
#include "shardplan/plan/plan.h"

/* Any graph as the JSON graph. */
void write_json_graph(struct text *out, const struct graph *graph);

/* The program with a plan's shardings. These fail on a graph that the format cannot express. */
bool write_hlo(struct text *out, const struct plan *plan, struct diag *diag);
bool write_stablehlo(struct text *out, const struct plan *plan, struct diag *diag);

/* Plans that are exported already, each as a function with its graph's name: a module each, or all in one
 * that has the mesh and the definitions of `whole`. */
bool write_hlo_functions(struct text *out, const struct plan *const *functions, int count, struct diag *diag);
bool write_stablehlo_functions(struct text *out, const struct plan *whole,
                               const struct plan *const *functions, int count, struct diag *diag);

#endif
