/* The problem's usages. They come from the analyses that the evaluator runs, here on the input graph, and at
 * no time add up to more than it finds in the plan of the same labels. */
#ifndef SHARDPLAN_FORMULATE_ROWS_H
#define SHARDPLAN_FORMULATE_ROWS_H

#include "shardplan/formulate/hub.h"

/* Adds the hubs of the space's trees too, since which of them count memory is decided here. */
void add_hubs_and_rows(struct hub_builder *builder, const struct demands *demands);

#endif
