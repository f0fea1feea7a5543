/* Pieces of the plan JSON that the results of other commands repeat. */
#ifndef SHARDPLAN_WRITE_PLAN_PARTS_H
#define SHARDPLAN_WRITE_PLAN_PARTS_H

#include "shardplan/report/report.h"
#include "shardplan/write/json.h"

/* [["x"], []] */
void put_spec(struct text *out, const char *key, const struct mesh *mesh, struct report_spec s);
void put_mesh(struct text *out, const struct mesh *mesh);
void put_solver(struct text *out, const struct solver_figures *solver);
void put_cost(struct text *out, const char *key, const struct cost_figures *cost);
/* The members that a stage's own plan has. Its values and reshards are listed with the pipeline's. */
void put_stage_plan(struct text *out, const struct report *report);

#endif
