/* The parts of each format that only a pipeline's plan has. A `report` is the one that report_new made. */
#ifndef SHARDPLAN_WRITE_PIPELINE_H
#define SHARDPLAN_WRITE_PIPELINE_H

#include "shardplan/report/pipeline.h"
#include "shardplan/write/table.h"

/* The members `stages` and `pipeline` of the plan JSON. */
void put_pipeline(struct text *out, const struct report *report);

/* "4 stages, 1f1b, 16 micro-batches" */
const char *pipeline_text(struct arena *arena, const struct pipeline *pipeline);
/* Each stage's layers, time and peak. */
struct table stage_table(struct arena *arena, const struct report *report);
/* The member `pipeline` of the page's data. */
void put_pipeline_page(struct text *out, const struct report *report);

/* A function for each pass of each stage: in StableHLO all in one module, and in HLO a module each. */
bool write_pipeline_program(struct text *out, const struct pipeline_outcome *planned, struct diag *diag);

#endif
