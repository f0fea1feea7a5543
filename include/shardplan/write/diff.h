/* Writes what changed between two plans. As text, no change is no output. */
#ifndef SHARDPLAN_WRITE_DIFF_H
#define SHARDPLAN_WRITE_DIFF_H

#include "shardplan/base/text.h"
#include "shardplan/report/diff.h"

void write_diff_text(struct text *out, const struct difference *difference, bool colour);
void write_diff_markdown(struct text *out, const struct difference *difference);
void write_diff_json(struct text *out, const struct difference *difference);

#endif
